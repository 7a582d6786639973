"""Predicts again with workloads at their autoscalers' maximum."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from auditor.model.cluster import Cluster
from auditor.model.fact import Doubts
from auditor.model.pod import Workload
from auditor.prediction.outcome import Outcome, Run

MOST_REPLICAS = 5000
"""A larger maximum stands for "no maximum", as Ray's default of 2147483647 does, and is not tried."""
_MOST_TRIED_ALONE = 8


def at_maximum(workload: Workload) -> Workload:
    """The workload with each template at the most replicas that it may have."""
    groups = tuple(replace(group, replicas=max(group.replicas, group.max_replicas or 0)) for group in workload.groups)
    return replace(workload, groups=groups)


def runs_at_maximum(outcome: Outcome, among: Collection[str]) -> Iterator[tuple[Workload, Run]]:
    """Each workload that can grow, at its maximum, with a run in which it is.

    All grow together first. One that then falls short is tried alone, since it may only have lost to another.
    """
    grown = {
        workload.id: larger
        for workload in outcome.cluster.workloads
        if workload.id in among
        and any(group.max_replicas for group in workload.groups)
        and outcome.verdict(workload) == "schedulable"
        and workload.replicas < (larger := at_maximum(workload)).replicas <= MOST_REPLICAS
    }
    if not grown:
        return

    def run(ids: Collection[str]) -> Run:
        workloads = tuple(grown[each.id] if each.id in ids else each for each in outcome.cluster.workloads)
        cluster: Cluster = replace(outcome.cluster, workloads=workloads)
        return Run(cluster, outcome.table, outcome.settings, Doubts())

    together, tries = run(grown), _MOST_TRIED_ALONE
    for workload in grown.values():
        if together.verdict(workload) != "schedulable" and len(grown) > 1 and tries:
            tries -= 1
            yield workload, run({workload.id})
        else:
            yield workload, together
