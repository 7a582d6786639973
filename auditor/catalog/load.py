"""Chooses where the catalog comes from."""

import os
from collections.abc import Iterable

from auditor.catalog.bundled import bundled_catalog
from auditor.catalog.catalog import Catalog
from auditor.errors import AuditorError

FilePath = str | os.PathLike[str]


def open_catalog(
    catalog: Catalog | FilePath | None = None,
    *,
    regions: Iterable[str] = (),
    all_regions: bool = False,
    from_aws: bool = False,
    profile: str | None = None,
    prices: FilePath | None = None,
    for_scheduling: bool = False,
) -> Catalog:
    """The catalog that the flags of the same names ask for, narrowed to `regions` if any are given."""
    if not isinstance(catalog, Catalog):
        if catalog is not None or from_aws or prices:
            raise AuditorError("only the bundled catalog can be read so far")
        catalog = bundled_catalog()
    names = tuple(regions)
    return catalog.only(names) if names else catalog
