"""`auditor.export` and `auditor.capability_table`."""

from typing import TYPE_CHECKING, TypedDict, Unpack

from auditor.anomalies.scan import rules_by_subject, scan
from auditor.api.arguments import Names, as_names
from auditor.api.regional import refuse_misspellings, regions_of
from auditor.catalog.catalog import Catalog
from auditor.catalog.load import open_catalog
from auditor.files import FilePath
from auditor.results.capabilities import ExportResult
from auditor.tables.capabilities import capabilities
from auditor.tables.filters import TypeFilter

if TYPE_CHECKING:
    import pandas as pd


def export(
    catalog: Catalog | FilePath | None = None,
    *,
    regions: Names = (),
    prices: FilePath | None = None,
    per_zone: bool = False,
    gpu_only: bool = False,
    gpu_names: Names = (),
    min_gpus: int | None = None,
    min_gpu_memory: float | str | None = None,
    families: Names = (),
    architecture: str | None = None,
) -> ExportResult:
    """The capability table as records: one for each region and instance type, or with `per_zone` for each zone.

    `min_gpu_memory` is for one GPU: a number of GB as the card is sold, or text such as "22Gi".
    """
    wanted = TypeFilter.of(
        gpu_only=gpu_only,
        gpu_names=as_names(gpu_names),
        min_gpus=min_gpus,
        min_gpu_memory=min_gpu_memory,
        families=as_names(families),
        architecture=architecture,
    )
    opened = open_catalog(catalog, regions=as_names(regions), prices=prices)
    refuse_misspellings(wanted, opened)
    read = regions_of(opened)
    anomalies = {region: rules_by_subject(facts) for region, facts in scan(read).items()}
    rows = tuple(capabilities(read, anomalies, wanted, per_zone=per_zone))
    return ExportResult(catalog=opened.info, missing_regions=opened.missing_regions, rows=rows)


class _ExportOptions(TypedDict, total=False):
    regions: Names
    prices: FilePath | None
    per_zone: bool
    gpu_only: bool
    gpu_names: Names
    min_gpus: int | None
    min_gpu_memory: float | str | None
    families: Names
    architecture: str | None


def capability_table(catalog: Catalog | FilePath | None = None, **options: Unpack[_ExportOptions]) -> "pd.DataFrame":
    """What `export` returns, as a DataFrame with nullable types. Its `attrs` name the catalog."""
    from auditor.tables.frame import to_frame

    return to_frame(export(catalog, **options))
