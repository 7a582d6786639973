"""Find what would keep GPU pods Pending on EKS with Karpenter, before it happens.

The names in `__all__` are the public API. Every sub-package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from auditor.errors import AuditorError
from auditor.version import __version__

if TYPE_CHECKING:
    from auditor.api.audit import audit
    from auditor.api.catalog import load_catalog
    from auditor.api.check import check
    from auditor.api.collect import collect
    from auditor.api.diff import diff
    from auditor.api.explain import explain
    from auditor.api.export import capability_table, export
    from auditor.api.plan import plan
    from auditor.api.report import report
    from auditor.api.runs import check_candidates, check_each
    from auditor.catalog.catalog import Catalog
    from auditor.results.audit import AuditResult
    from auditor.results.capabilities import ExportResult
    from auditor.results.check import CheckResult
    from auditor.results.diff import DiffResult
    from auditor.results.plan import PlanResult
    from auditor.results.report import ReportResult
    from auditor.results.rules import ExplainResult
    from auditor.results.runs import CheckRuns

# Loaded on first use, so that `auditor check` never pays for pandas or boto3.
_MODULE_OF = {
    "Catalog": "auditor.catalog.catalog",
    "collect": "auditor.api.collect",
    "load_catalog": "auditor.api.catalog",
    "check": "auditor.api.check",
    "check_candidates": "auditor.api.runs",
    "check_each": "auditor.api.runs",
    "CheckRuns": "auditor.results.runs",
    "CheckResult": "auditor.results.check",
    "audit": "auditor.api.audit",
    "AuditResult": "auditor.results.audit",
    "export": "auditor.api.export",
    "capability_table": "auditor.api.export",
    "ExportResult": "auditor.results.capabilities",
    "explain": "auditor.api.explain",
    "ExplainResult": "auditor.results.rules",
    "diff": "auditor.api.diff",
    "DiffResult": "auditor.results.diff",
    "plan": "auditor.api.plan",
    "PlanResult": "auditor.results.plan",
    "report": "auditor.api.report",
    "ReportResult": "auditor.results.report",
}

__all__ = [
    "AuditResult",
    "AuditorError",
    "Catalog",
    "CheckResult",
    "CheckRuns",
    "DiffResult",
    "ExplainResult",
    "ExportResult",
    "PlanResult",
    "ReportResult",
    "__version__",
    "audit",
    "capability_table",
    "check",
    "check_candidates",
    "check_each",
    "collect",
    "diff",
    "explain",
    "export",
    "load_catalog",
    "plan",
    "report",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'auditor' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)
