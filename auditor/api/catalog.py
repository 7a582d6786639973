"""`load_catalog`: read a catalog once, to pass to several calls."""

from auditor.api.arguments import Names, as_names
from auditor.catalog.catalog import Catalog
from auditor.catalog.load import open_catalog
from auditor.files import FilePath


def load_catalog(
    path: FilePath | None = None,
    *,
    regions: Names = (),
    prices: FilePath | None = None,
) -> Catalog:
    """Read a snapshot or AWS CLI output, or with no path the bundled catalog.

    `regions` narrows it, and `prices` names a CSV of hourly on-demand prices to lay over it.
    """
    return open_catalog(path, regions=as_names(regions), prices=prices)
