"""Selectors as they are written, and how Kubernetes matches them against real labels."""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct

from auditor.model.origin import NOWHERE, Origin

Labels = Mapping[str, str]

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def as_integer(text: str) -> int | None:
    """The label value as a number, if Kubernetes would read it as one."""
    return int(text) if _INTEGER.fullmatch(text) else None


class Expression(Struct, frozen=True):
    """One condition on one key. A `nodeSelector` entry or a `matchLabels` entry is `In` with one value."""

    key: str
    operator: str
    values: tuple[str, ...] = ()
    min_values: int | None = None
    origin: Origin = NOWHERE
    """The list item, or the map entry."""

    def matches(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number = as_integer(value or "")
        bound = as_integer(self.values[0]) if len(self.values) == 1 else None
        if number is None or bound is None:
            return False
        return {"Gt": number > bound, "Lt": number < bound, "Gte": number >= bound, "Lte": number <= bound}[
            self.operator
        ]

    def __str__(self) -> str:
        values = ", ".join(self.values[:6]) + (", ..." if len(self.values) > 6 else "")
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator} [{values}]"
        return f"{self.key} {self.operator} {values}".rstrip()


Selector = tuple[Expression, ...]
"""Matches where every expression does, so the empty selector matches everything."""


def selects(selector: Iterable[Expression] | None, labels: Labels) -> bool:
    """Whether the labels pass. As in Kubernetes, an absent selector matches nothing."""
    return selector is not None and all(expression.matches(labels) for expression in selector)


class NodeTerm(Struct, frozen=True):
    """One alternative of a node affinity."""

    expressions: Selector = ()
    fields: Selector = ()
    weight: int = 0
    """Set on preferred terms."""
    origin: Origin = NOWHERE

    def matches(self, labels: Labels, name: str = "") -> bool:
        """kube-scheduler's reading, in which an empty term matches no node."""
        return (
            bool(self.expressions or self.fields)
            and selects(self.expressions, labels)
            and selects(self.fields, {"metadata.name": name})
        )
