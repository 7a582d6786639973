"""`load_catalog`: read a catalog once, to pass to several calls."""

import os
from collections.abc import Iterable

from auditor.catalog.catalog import Catalog
from auditor.catalog.load import open_catalog


def load_catalog(
    path: str | os.PathLike[str] | None = None,
    *,
    regions: Iterable[str] = (),
    prices: str | os.PathLike[str] | None = None,
) -> Catalog:
    """Read a snapshot or AWS CLI output, or with no path the bundled catalog.

    `regions` narrows it, and `prices` names a CSV of hourly on-demand prices to lay over it.
    """
    return open_catalog(path, regions=regions, prices=prices)
