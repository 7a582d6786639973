"""Flags that mean the same in every command, and the ways in which a command ends."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import click

from auditor.files import write_atomically

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

regions = click.option("--region", "regions", multiple=True, metavar="REGION", help="A region; repeat for more.")
all_regions = click.option("--all-regions", is_flag=True, help="Every region that the account has enabled.")
profile = click.option("--profile", metavar="NAME", help="The AWS profile to use.")
from_aws = click.option("--from-aws", is_flag=True, help="Ask AWS for the catalog now.")
catalog = click.option(
    "--catalog", type=click.Path(), help="A snapshot, or AWS CLI output, in place of the bundled catalog."
)
prices = click.option("--prices", type=click.Path(dir_okay=False), help="A CSV of hourly on-demand prices.")
output = click.option("--output", type=click.Path(dir_okay=False), help="Write to this file, not to standard output.")


def formats(*names: str) -> Decorator:
    """`--format`, with the first name as its default."""
    return click.option("--format", "format_", type=click.Choice(names), default=names[0], show_default=True)


def fail_on(default: str) -> Decorator:
    """`--fail-on`."""
    return click.option(
        "--fail-on",
        type=click.Choice(["error", "warning", "never"]),
        default=default,
        show_default=True,
        help="Exit 1 if anything is this severe.",
    )


def emit(content: str | bytes, path: str | None) -> None:
    """Write a result to `--output`, or else to standard output."""
    if path is not None:
        write_atomically(path, content.encode(errors="replace") if isinstance(content, str) else content)
    elif isinstance(content, bytes) or not sys.stdout.isatty():
        click.echo(content.encode(errors="replace") if isinstance(content, str) else content, nl=False)
    else:
        click.echo(content, nl=False)


def finish(severities: Iterable[str], threshold: str, *, missing_regions: bool = False) -> NoReturn:
    """Exit 1 if something is at or above the threshold, 3 if regions are missing, and 0 otherwise."""
    failing = {"error": {"error"}, "warning": {"error", "warning"}, "never": set()}[threshold]
    sys.exit(1 if failing.intersection(severities) else 3 if missing_regions else 0)
