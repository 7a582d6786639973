"""Objects that decide what a node advertises, beside its DaemonSets."""

from msgspec import Struct


class GpuStack(Struct, frozen=True, eq=False):
    pass
