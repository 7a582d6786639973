"""What to do where no edit to the input has been shown to help."""

import shlex

from auditor.diagnosis.cause import Cause
from auditor.model.fact import Fact
from auditor.results.check import Fix
from auditor.rules.registry import all_rules


def advice(cause: Cause) -> list[Fix]:
    """For the cause's main obstacle, and for any other that one command removes. None of it has been simulated."""
    main = cause.facts[0]
    on_nodes = main.rule == "insufficient-resource" and main.case in ("nodes", "absent")
    general = (
        "Add nodes or a NodePool that have room, or run fewer pods." if on_nodes else all_rules()[main.rule].remedy
    )
    commands = [command for fact in cause.facts if (command := _command(fact))]
    return [Fix(message=f"Run: {command}") for command in dict.fromkeys(commands)][:2] or [Fix(message=general)]


def _command(fact: Fact) -> str | None:
    """A Node's manifest only records what is there, so a Node is changed by a command and not by a patch."""
    owner = str(fact.details.get("owner", fact.subject))
    if not owner.startswith("Node/"):
        return None
    node, expression = owner.removeprefix("Node/"), fact.details.get("expression")
    if fact.case == "cordon":
        return shlex.join(["kubectl", "uncordon", node])
    if fact.rule == "plugin-kept-off" and expression and expression.operator == "In":
        return shlex.join(["kubectl", "label", "node", node, f"{expression.key}={expression.values[0]}"])
    return None
