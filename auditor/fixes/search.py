"""Tries the proposed edits, and keeps those that help."""

from msgspec import Struct

from auditor.diagnosis.review import Remark, Review
from auditor.prediction.predictor import Predictor
from auditor.results.check import Fix
from auditor.sources.inputs import Inputs


class Remedies(Struct, frozen=True):
    of_workloads: dict[str, list[Fix]] = {}
    of_remarks: dict[Remark, list[Fix]] = {}
    patch: str | None = None


def find_remedies(review: Review, inputs: Inputs, predictor: Predictor) -> Remedies:
    return Remedies()
