"""What `explain` returns."""

from msgspec import Struct

from auditor.results.common import SCHEMA_VERSION, Severity


class RuleInfo(Struct, frozen=True, kw_only=True):
    """What a rule means, and what to do about it."""

    id: str
    severity: Severity
    area: str
    title: str
    explanation: str
    remedy: str


class ExplainResult(Struct, frozen=True, kw_only=True):
    """Rules, by area."""

    schema_version: int = SCHEMA_VERSION
    rules: tuple[RuleInfo, ...]
