"""A check as GitHub Actions annotations."""

import os

from auditor.output.escape import one_line
from auditor.output.problems import Problem, anchor, basis, problems, summary
from auditor.results.runs import CheckRuns

_COMMANDS = {"error": "error", "warning": "warning", "info": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def check_github(runs: CheckRuns) -> str:
    """A workflow command for each problem that is not suppressed, then the counts."""
    lines = []
    for run in runs.runs:
        scope = f"{run.name}: " if run.name else ""
        if run.result is None:
            lines.append(_command("error", {"title": f"{scope}not checked"}, [run.error or ""]))
            continue
        lines += [_annotation(problem, scope) for problem in problems(run.result) if not problem.suppressed]
        # The runner obeys `::` at the start of a line, and `##[` anywhere in a line that is not a command.
        lines.append(one_line(f"auditor: {scope}{summary(run.result)} {basis(run.result)}").replace("##[", "## ["))
    return "\n".join(lines) + "\n"


def repository_path(file: str) -> str:
    """The name as a code host knows it, given that the check runs at the root of the checkout."""
    relative = os.path.relpath(file)
    return (file if os.path.isabs(file) and relative.startswith(os.pardir) else relative).replace(os.sep, "/")


def _annotation(problem: Problem, scope: str) -> str:
    file, line, place = anchor(problem)
    properties: dict[str, object] = {"file": file and repository_path(file), "line": line}
    if place:
        properties |= {"col": place.column, "endColumn": place.end_column - 1}
    properties["title"] = f"{scope}{problem.headline} [{problem.rule}]"
    return _command(_COMMANDS[problem.severity], properties, problem.details())


def _command(name: str, properties: dict[str, object], lines: list[str]) -> str:
    pairs = (f"{key}={one_line(str(value)).translate(_IN_PROPERTY)}" for key, value in properties.items() if value)
    message = "\n".join(map(one_line, lines)).translate(_IN_MESSAGE)
    return f"::{name} {','.join(pairs)}::{message}"
