"""What a rule is."""

from typing import Literal

from msgspec import Struct

Severity = Literal["error", "warning", "info"]


class Rule(Struct, frozen=True):
    """A rule's id, severity and words. Help text, the docs and SARIF all derive from it."""

    id: str
    severity: Severity
    title: str
    """One line that says what is wrong."""
    explanation: str
    """Why it happens, and its effect under Karpenter."""
    remedy: str
    message: str
    """A `str.format` template over a fact's details. A list there reads as "a, b and 4 more"."""
    cases: dict[str, str] = {}
    """Further templates, chosen by a fact's `case`."""
