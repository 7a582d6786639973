"""The half of `auditor.plan` that predicts."""

import json

from msgspec.structs import replace

from auditor.api.manifests import Manifests
from auditor.api.regional import regions_of
from auditor.catalog.catalog import Catalog
from auditor.errors import AuditorError
from auditor.manifests.read import read_cluster
from auditor.model.region import Region
from auditor.model.settings import Settings
from auditor.planning.assumed_pools import assumed_objects
from auditor.planning.options import best_first
from auditor.planning.workloads import plan_for_workloads
from auditor.results.check import CheckResult
from auditor.results.plan import PlanResult
from auditor.sources.inputs import inputs_from_text
from auditor.tables.filters import TypeFilter
from auditor.words import enumerate_briefly


def plan_manifests(manifests: Manifests, catalog: Catalog, wanted: TypeFilter, capacity_type: str | None) -> PlanResult:
    """The plan in each region, with open NodePools assumed if the manifests have no way to launch a node."""
    cluster = read_cluster(manifests.inputs.documents, Settings())
    refused = {fact.subject for fact in cluster.refused}
    if not cluster.workloads and not any(pool.replicas for pool in cluster.node_pools):
        hint = f"; `auditor check` says why {min(refused)} is refused" if refused else ""
        raise AuditorError(f"nothing to plan for: the manifests hold no workload{hint}")
    notes = [f"Left out because refused: {enumerate_briefly(refused)}."] if refused else []
    poolless = not (cluster.node_pools or cluster.node_groups or any(name.startswith("NodePool/") for name in refused))
    if capacity_type and not poolless:
        raise AuditorError("--capacity-type does not apply: the manifests' NodePools choose the capacity type")
    if poolless:
        objects = assumed_objects(cluster, capacity_type or "on-demand", wanted.architecture)
        assumed = inputs_from_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}), "assumed")
        manifests = replace(manifests, inputs=manifests.inputs + assumed)
        notes.append(
            f"The manifests have no NodePool, so open ones are assumed: {wanted.architecture or 'amd64'} and "
            f"{capacity_type or 'on-demand'} unless a pod asks otherwise, with the pods' own labels and disk enough."
        )

    def predict(region: Region) -> CheckResult:
        return manifests.predict(Catalog.of([region], catalog.info), region.name)

    plans = []
    regions = {region.name: region for region in regions_of(catalog)}
    for name in manifests.in_turn(catalog.regions):
        region = regions[name]
        types = tuple(each for each in region.types if not each.has_accelerator or wanted.admits(each))
        plan, result = plan_for_workloads(replace(region, types=types), predict, free_choice=poolless)
        plans.append(plan)
    if result.skipped:
        notes.append(f"Not read: {enumerate_briefly([each.subject for each in result.skipped])}.")
    return PlanResult(
        catalog=catalog.info,
        missing_regions=catalog.missing_regions,
        need=enumerate_briefly([f"{each.replicas:,} x {each.id}" for each in result.workloads] or ["static NodePools"]),
        notes=tuple(notes),
        regions=best_first(plans),
    )
