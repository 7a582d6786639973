"""What is worth saying of pods that do get a node."""

from collections.abc import Iterator

from msgspec.structs import replace

from auditor.diagnosis.wasted import boot_faults
from auditor.model import keys
from auditor.model.fact import Fact
from auditor.model.node import Node
from auditor.model.pod import Workload
from auditor.model.quantity import ONE
from auditor.model.selectors import Expression
from auditor.nodes.boot import Booted
from auditor.prediction.outcome import Run
from auditor.prediction.state import Demand


def placed_findings(run: Run, demand: Demand) -> Iterator[Fact]:
    """The assumptions behind its nodes, what will go wrong once it runs, and other picks that would not work."""
    simulation, pod = run.simulation, demand.pod
    if not pod.claims and not any("/" in resource for resource in pod.requests):
        return
    backgrounds = [simulation.world.background[host] for host in demand.hosts] + demand.wasted
    nodes = [each for each in backgrounds if isinstance(each, Node)]
    boots = {id(each.build.booted): each.build.booted for each in backgrounds if not isinstance(each, Node)}
    for booted in boots.values():
        for resource in pod.requests:
            yield from booted.notes.get(resource, ())
    used: list[Node | Booted] = [*dict.fromkeys(nodes), *boots.values()]
    for node in used if demand.hosts else ():
        yield from simulation.booter.runtime_warnings(pod, node, demand.id)
    if keys.POD_ENI in pod.requests and boots:
        yield Fact("capacity-assumed", {}, pod.request_origins.get(keys.POD_ENI, pod.origin), demand.id, "pod-eni")


def other_picks(run: Run, demand: Demand, pools: set[str]) -> Iterator[Fact]:
    """For each NodePool that runs the pod, the types that it may launch instead and that would not."""
    for reach in run.candidates.reach(demand.pod):
        pool = reach.template.pool
        if pool.name in pools and reach.failed and reach.launched & ~reach.serving:
            types = reach.template.view.table.names(reach.launched & ~reach.serving)
            why = next(iter(boot_faults(demand.pod, reach.failed)), "")
            details = {"pool": pool.id, "types": types, "why": why}
            yield Fact("some-types-fail", details, demand.workload.origin, demand.id)


def idle_gang(run: Run, workload: Workload) -> Fact | None:
    """That the pods which did start hold GPUs for nothing."""
    scheduled = run.scheduled(workload)
    if not workload.gang or scheduled in (0, workload.replicas):
        return None
    gpus = sum(
        len(demand.hosts) * amount // ONE
        for demand in run.demands[workload.id]
        for resource, amount in demand.pod.requests.items()
        if keys.is_accelerator(resource)
    )
    details = {"replicas": workload.replicas, "scheduled": scheduled, "gpus": gpus}
    return Fact("gang-incomplete", details, workload.origin, workload.id)


def zone_left_to_chance(run: Run, demand: Demand) -> Fact | None:
    """The doubt about a volume that is made before its pod is placed, perhaps in a zone where it cannot run."""
    pod, simulation = demand.pod, run.simulation
    volume = next((each for each in pod.placement.volumes if each.immediate), None)
    if volume is None or not demand.hosts:
        return None
    fleet = simulation.world.fleet
    # The driver chooses among the zones of nodes, which may be any zone that the cluster can have one in.
    zones = {zone for zone, _ in fleet.domains(keys.ZONE)}
    zones |= {zone for view in simulation.supply.views.values() for zone in view.zones(view.types)}
    working: list[str] = []
    failing: list[str] = []
    for zone in sorted(zones):
        labels = {key: zone for key in (keys.ZONE, *keys.RENAMED) if key.endswith("zone")}
        rules = [[each for each in term.expressions if each.key in labels] for term in volume.terms]
        if rules and not any(all(each.matches(labels) for each in rule) for rule in rules):
            continue
        selector = (*pod.placement.selector, Expression(keys.ZONE, "In", (zone,)))
        there = replace(pod, placement=replace(pod.placement, selector=selector))
        runs = any(host.labels.get(keys.ZONE) == zone for host in demand.hosts)
        (working if runs or any(each.serving for each in run.candidates.reach(there)) else failing).append(zone)
    details = {"working": working, "failing": failing}
    return Fact("volume-unreachable", details, volume.origin, demand.id, "immediate") if failing else None
