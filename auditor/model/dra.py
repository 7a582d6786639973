"""The objects of Dynamic Resource Allocation."""

from msgspec import Struct


class Devices(Struct, frozen=True, eq=False):
    pass
