"""Find what would keep GPU pods Pending on EKS with Karpenter, before it happens.

The names in `__all__` are the public API. Every sub-package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from auditor.errors import AuditorError
from auditor.version import __version__

if TYPE_CHECKING:
    from auditor.results.check import CheckResult

# Loaded on first use, so that `auditor check` never pays for pandas or boto3.
_MODULE_OF = {
    "CheckResult": "auditor.results.check",
}

__all__ = [
    "AuditorError",
    "CheckResult",
    "__version__",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'auditor' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)
