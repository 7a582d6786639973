"""The capability table as a pandas DataFrame."""

import pandas as pd

from auditor.results.capabilities import Capability, ExportResult
from auditor.results.columns import columns_of

# Nullable types, so that a gap neither reads as 0 nor turns a column of counts into floats.
_DTYPES = {"text": "string", "list": "string", "integer": "Int64", "number": "Float64"}


def to_frame(result: ExportResult) -> pd.DataFrame:
    """The rows with nullable types. A list is one string, parted by spaces as in the CSV."""
    series = {}
    for column in columns_of(Capability):
        values = [getattr(row, column.name) for row in result.rows]
        if column.kind == "list":
            values = [None if value is None else " ".join(value) for value in values]
        series[column.name] = pd.Series(values, dtype=_DTYPES[column.kind])
    frame = pd.DataFrame(series)
    frame.attrs = {
        "catalog": result.catalog.description,
        "collected_at": result.catalog.collected_at,
        "missing_regions": list(result.missing_regions),
    }
    return frame
