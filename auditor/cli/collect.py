"""`auditor collect`."""

import sys

import click

from auditor.api.collect import collect
from auditor.cli import options
from auditor.output.escape import one_line

_CLEAR_LINE = "\r\x1b[K"


@click.command("collect")
@click.option(
    "--output",
    required=True,
    type=click.Path(dir_okay=False),
    help="The snapshot to write; compressed if the name ends in .gz.",
)
@options.regions
@options.all_regions
@click.option("--include", multiple=True, metavar="prices,quotas", help="Also collect prices, vCPU quotas or both.")
@options.profile
def command(
    output: str, regions: tuple[str, ...], all_regions: bool, include: tuple[str, ...], profile: str | None
) -> None:
    """Ask AWS for its instance types and zones, and write a snapshot.

    Without --region or --all-regions, asks the region that AWS's configuration names.
    """
    on_terminal = sys.stderr.isatty()
    try:
        catalog = collect(
            regions,
            all_regions=all_regions,
            include=[name.strip() for names in include for name in names.split(",")],
            profile=profile,
            output=output,
            progress=_show_progress if on_terminal else None,
        )
    finally:
        if on_terminal:
            click.echo(_CLEAR_LINE, err=True, nl=False)
    for warning in catalog.warnings:
        click.echo(f"warning: {one_line(warning)}", err=True)
    types = {instance.name for name in catalog.regions for instance in catalog.region(name).types}
    where = catalog.regions[0] if len(catalog.regions) == 1 else f"{len(catalog.regions)} regions"
    click.echo(
        one_line(f"Wrote {output}: {len(types):,} instance types in {where}, {catalog.info.description}."), err=True
    )
    options.finish((), "never", missing_regions=bool(catalog.missing_regions))


def _show_progress(finished: int, regions: int, answers: int) -> None:
    click.echo(f"{_CLEAR_LINE}Collecting: {finished} of {regions} regions, {answers} answers", err=True, nl=False)
