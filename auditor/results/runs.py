"""What `check --each` and `check --candidate` return: several predictions side by side."""

from typing import Literal

from msgspec import Struct

from auditor.results.check import CheckResult
from auditor.results.common import SCHEMA_VERSION


class Run(Struct, frozen=True, kw_only=True):
    name: str
    """The path of the cluster or of the candidate, as it was given."""
    result: CheckResult | None
    error: str | None = None
    """Why there is no result."""


class CheckRuns(Struct, frozen=True, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    mode: Literal["each", "candidates"]
    runs: tuple[Run, ...]
