"""Gives each replica of a StatefulSet the claims that exist for its ordinal."""

from collections.abc import Collection, Iterator
from itertools import groupby, islice

from msgspec.structs import replace

from auditor.manifests.kinds.blueprint import Part
from auditor.manifests.pods.template import Template
from auditor.manifests.pods.volumes import Storage


def runs_of_replicas(
    part: Part, count: int, identifier: str, existing: Collection[str], storage: Storage
) -> Iterator[tuple[Template, int]]:
    """A template and a number for each run of the `count` replicas that are not among the `existing` pod ids."""
    _, namespace, name = identifier.split("/", 2)

    def claims_of(ordinal: int) -> tuple[str, ...]:
        names = (f"{claim.name}-{name}-{ordinal}" for claim in part.claims)
        return tuple(each if f"PersistentVolumeClaim/{namespace}/{each}" in storage.claims else "" for each in names)

    if not count or not storage.claims:
        yield _with_claims(part, ("",) * len(part.claims)), count
        return
    ordinals = range(part.first_ordinal, part.first_ordinal + count + len(existing))
    missing = islice((each for each in ordinals if f"Pod/{namespace}/{name}-{each}" not in existing), count)
    for claims, run in groupby(missing, claims_of):
        yield _with_claims(part, claims), sum(1 for _ in run)


def _with_claims(part: Part, names: tuple[str, ...]) -> Template:
    own = [replace(use, claim=name, spec=None) if name else use for use, name in zip(part.claims, names, strict=True)]
    replaced = {use.name for use in own}
    return replace(part.template, volumes=(*(use for use in part.template.volumes if use.name not in replaced), *own))
