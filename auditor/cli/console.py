"""What a command prints, and how it ends. Results go to standard output, and all else to standard error."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from auditor.cli.exit_codes import Exit
from auditor.errors import AuditorError
from auditor.files import write_atomically
from auditor.output.escape import one_line

_CLEAR_LINE = "\r\x1b[K"


def show(content: str | bytes, path: str | None = None) -> None:
    """Write a result to `--output`, or else to standard output. Text keeps its colours only on a terminal."""
    on_terminal = path is None and sys.stdout is not None and sys.stdout.isatty()
    if isinstance(content, str) and (not on_terminal or os.environ.get("NO_COLOR")):
        content = click.unstyle(content)
    data = content.encode(errors="replace") if isinstance(content, str) else content
    if path is not None:
        write_atomically(path, data)
    elif sys.stdout is None:
        raise AuditorError("standard output is closed")
    else:
        click.echo(content if on_terminal else data, nl=False)


def note(line: str) -> None:
    """Say something beside the result."""
    click.echo(one_line(line), err=True)


def warn(line: str) -> None:
    note(f"warning: {line}")


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A function that shows a line in place of the last, on a terminal only. Nothing of it is left at the end."""
    shown = False

    def tell(line: str) -> None:
        nonlocal shown
        if sys.stderr is not None and sys.stderr.isatty():
            shown = True
            click.echo(_CLEAR_LINE + one_line(line), err=True, nl=False)

    try:
        yield tell
    finally:
        if shown:
            click.echo(_CLEAR_LINE, err=True, nl=False)


def finish(severities: Iterable[str], threshold: str, *, missing_regions: bool = False) -> NoReturn:
    """Exit 1 if something is at or above the threshold, 3 if regions are missing, and 0 otherwise."""
    failing = {"error": {"error"}, "warning": {"error", "warning"}, "never": set()}[threshold]
    if failing.intersection(severities):
        sys.exit(Exit.FINDINGS)
    sys.exit(Exit.MISSING_REGIONS if missing_regions else Exit.CLEAN)
