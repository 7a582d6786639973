"""`collect`: ask AWS for a catalog, and keep it as a snapshot."""

import os
from collections.abc import Callable, Iterable

from auditor.catalog.catalog import Catalog
from auditor.errors import AuditorError
from auditor.files import write_atomically


def collect(
    regions: Iterable[str] = (),
    *,
    all_regions: bool = False,
    include: Iterable[str] = (),
    profile: str | None = None,
    output: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int, int], None] | None = None,
) -> Catalog:
    """Ask AWS about some regions, all enabled ones, or else the configured one.

    `include` takes "prices" and "quotas". The snapshot is written to `output`, compressed if that ends in `.gz`.
    `progress` is called, from any thread, with the regions finished, the regions in all and the answers received.
    A region that fails is in the result's `missing_regions`; if all fail, AuditorError is raised and nothing written.
    """
    from auditor.catalog import snapshot
    from auditor.catalog.aws.collector import collect_snapshot

    if output is not None and not os.path.isdir(os.path.dirname(output) or os.curdir):
        raise AuditorError("cannot write: its folder does not exist", os.fspath(output))
    collected = collect_snapshot(
        _names(regions), all_regions=all_regions, include=_names(include), profile=profile, progress=progress
    )
    catalog = snapshot.to_catalog(collected, "aws")
    if output is not None:
        write_atomically(output, snapshot.encode(collected, compress=os.fspath(output).endswith(".gz")))
    return catalog


def _names(values: Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)
