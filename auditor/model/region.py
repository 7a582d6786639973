"""What the catalog knows of one region."""

from msgspec import Struct

from auditor.model.instance import InstanceType


class Zone(Struct, frozen=True):
    name: str
    id: str | None = None
    kind: str = "availability-zone"
    """Or `local-zone`, `wavelength-zone`."""


class Quota(Struct, frozen=True):
    """A vCPU quota."""

    code: str
    vcpus: int
    used: int | None = None


class Region(Struct, frozen=True, eq=False):
    name: str
    types: tuple[InstanceType, ...]
    """Those both described and offered here, by name."""
    zones: tuple[Zone, ...] = ()
    offerings: dict[str, tuple[str, ...]] | None = None
    """Type to the names of the zones that offer it. None where the source holds no offerings."""
    prices: dict[str, float] = {}
    """Hourly on-demand price by type. A missing price is unknown."""
    spot_prices: dict[str, dict[str, float]] = {}
    """By type, then by zone name."""
    currency: str = "USD"
    quotas: dict[str, Quota] = {}
    """By code. A missing quota is unknown."""
    offered_not_described: tuple[str, ...] = ()
    described_not_offered: tuple[str, ...] = ()

    @property
    def availability_zones(self) -> tuple[str, ...]:
        """The names of the zones that count in "2 of 3 zones": neither Local nor Wavelength Zones."""
        return tuple(zone.name for zone in self.zones if zone.kind == "availability-zone")
