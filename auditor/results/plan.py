"""What `plan` returns. The JSON output is these records, field for field."""

from typing import Literal

from msgspec import Struct

from auditor.results.common import SCHEMA_VERSION, CatalogInfo, Severity

Status = Literal["available", "needs-quota", "unknown", "partial", "unavailable"]
"""From best to worst. `available` means that EC2 sells it there, not that there is capacity at this moment."""

STATUS_SEVERITY: dict[Status, Severity] = {
    "available": "info",
    "needs-quota": "warning",
    "unknown": "warning",
    "partial": "error",
    "unavailable": "error",
}


class Shape(Struct, frozen=True, kw_only=True):
    """Nodes of one instance type and capacity type."""

    instance_type: str
    capacity_type: str
    nodes: int
    zones: tuple[str, ...]
    """The zones that offer it."""
    placed_zones: tuple[str, ...]
    """For manifests, the zones to which the prediction sent the nodes."""
    gpu_name: str | None
    gpus: int
    idle_gpus: int
    vcpus: int
    hourly_cost: float | None
    monthly_cost: float | None
    quota_code: str | None


class QuotaNeed(Struct, frozen=True, kw_only=True):
    """What an option takes of one vCPU quota."""

    code: str
    name: str
    vcpus: int
    limit: int | None
    used: int | None
    request: int | None
    """The limit to ask for. None if the present one is enough, or is not known."""


class Option(Struct, frozen=True, kw_only=True):
    """One way to run everything."""

    shapes: tuple[Shape, ...]
    hourly_cost: float | None
    """None unless every node has a price."""
    monthly_cost: float | None
    """For 730 hours."""
    quotas: tuple[QuotaNeed, ...]
    notes: tuple[str, ...] = ()

    @property
    def needs_quota(self) -> bool:
        return any(quota.request is not None for quota in self.quotas)


class RegionPlan(Struct, frozen=True, kw_only=True):
    """The answer for one region."""

    region: str
    status: Status
    message: str = ""
    """Why not everything can run, or why that is not known."""
    currency: str
    options: tuple[Option, ...] = ()
    """The best comes first, unless there are NodePools: then Karpenter's likeliest choice does."""


class PlanResult(Struct, frozen=True, kw_only=True):
    """The regions from best to worst."""

    schema_version: int = SCHEMA_VERSION
    catalog: CatalogInfo
    missing_regions: tuple[str, ...] = ()
    need: str
    """What was asked for, in words."""
    notes: tuple[str, ...] = ()
    """What was assumed or left out."""
    regions: tuple[RegionPlan, ...]
