"""The rules, for a terminal and as the manual's page."""

from itertools import groupby

from auditor.output.layout import paragraph, severity_label
from auditor.results.rules import ExplainResult, RuleInfo


def rule_text(rule: RuleInfo) -> str:
    """One rule in full."""
    heading = f"{severity_label(rule.severity)}[{rule.id}]: {rule.title}"
    return f"{heading}\n\n{paragraph(rule.explanation, '  ')}\n\n{paragraph('Remedy: ' + rule.remedy, '  ')}\n"


def rules_text(result: ExplainResult) -> str:
    """A line for each rule, by area."""
    width = max(len(rule.id) for rule in result.rules)
    blocks = [
        "\n".join([f"{area}:", *(f"  {severity_label(r.severity, 7)}  {r.id:{width}}  {r.title}" for r in rules)])
        for area, rules in groupby(result.rules, lambda rule: rule.area)
    ]
    return "\n\n".join([*blocks, "`auditor explain RULE` gives a rule's cause and remedy."]) + "\n"
