"""What `report` returns. report.json is these records, field for field."""

from msgspec import Struct

from auditor.results.audit import AuditResult
from auditor.results.capabilities import Capability
from auditor.results.common import Severity
from auditor.results.diff import DiffResult


class Availability(Struct, frozen=True, kw_only=True):
    """A GPU family in a region that offers it."""

    region: str
    family: str
    gpu_name: str | None
    instance_types: tuple[str, ...]
    zones: tuple[str, ...] | None
    """The availability zones that offer any of its sizes; None if the catalog holds no offerings."""
    zones_in_region: int


class ReportResult(AuditResult, frozen=True, kw_only=True):
    """An audit, with what changed, where each GPU family is offered, and the table of accelerators."""

    diff: DiffResult | None
    """None without a previous snapshot."""
    availability: tuple[Availability, ...]
    rows: tuple[Capability, ...]

    @property
    def severities(self) -> set[Severity]:
        """What `--fail-on` weighs. Given a previous snapshot, that is the news alone."""
        return {each.severity for each in self.diff.relevant} if self.diff else {f.severity for f in self.relevant}
