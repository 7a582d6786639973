"""Finds rules by id, and words facts."""

from functools import cache
from importlib import import_module

from auditor.model.fact import Fact
from auditor.rules.rule import Rule
from auditor.words import enumerate_briefly

AREAS = ("catalog", "scheduling", "pools", "inputs", "manifests", "boot")
"""The modules of this package that hold a tuple `RULES`."""


@cache
def all_rules() -> dict[str, Rule]:
    """Every rule by id, in the order of the areas."""
    found: dict[str, Rule] = {}
    for area in AREAS:
        for rule in import_module(f"auditor.rules.{area}").RULES:
            if found.setdefault(rule.id, rule) is not rule:
                raise ValueError(f"two rules have the id {rule.id}")
    return found


def word(fact: Fact) -> str:
    """The fact's message. Details may be lists, and other facts."""
    rule = all_rules()[fact.rule]
    template = rule.cases[fact.case] if fact.case else rule.message
    details = {name: _spell(value) for name, value in fact.details.items()}
    return template.format_map({"subject": fact.subject} | details)


def _spell(value: object) -> object:
    if isinstance(value, Fact):
        return word(value)
    if isinstance(value, list | tuple):
        return enumerate_briefly([_spell(item) for item in value])
    return enumerate_briefly(value) if isinstance(value, set | frozenset) else value
