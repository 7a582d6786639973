"""`auditor explain`."""

import click

from auditor.api.explain import explain
from auditor.cli import console, options
from auditor.output.as_json import as_json
from auditor.output.rules import rule_text, rules_text


@click.command("explain")
@click.argument("rule", required=False)
@options.formats("text", "json")
def command(rule: str | None, format_: str) -> None:
    """List the rules, or explain one."""
    result = explain(rule)
    if format_ == "json":
        console.show(as_json(result))
    else:
        console.show(rules_text(result) if rule is None else rule_text(result.rules[0]))
