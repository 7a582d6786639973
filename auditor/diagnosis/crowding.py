"""Why a NodePool that could run a pod alone launches nothing more for it: limits, quotas, and the other pods."""

from collections.abc import Iterator

from auditor.model import keys
from auditor.model.bits import lowest, union
from auditor.model.fact import Fact
from auditor.model.pod import PodTerm, Spread
from auditor.model.quantity import Amount, Resources
from auditor.model.requirements import Requirement
from auditor.nodes.pools import PoolView
from auditor.prediction.simulation import Simulation
from auditor.prediction.state import Demand
from auditor.scheduling.domains import HostGroup, LabelGroup
from auditor.scheduling.stages import Relaxer
from auditor.scheduling.templates import Profile
from auditor.scheduling.topology import Topology

_AFFINITY = "affinity-unsatisfiable"


def over_limit(view: PoolView, types: int, remaining: Resources) -> Fact | None:
    """The limit that shuts out the last of these types, if one does."""
    pool = view.pool
    for resource, left in remaining.items():
        within = types & view.within({resource: left})
        if within:
            types = within
            continue
        limit, capacity = pool.limits[resource], view.capacity(resource)
        size = capacity.smallest(types)
        amounts = {"limit": limit, "used": limit - left, "size": size}
        details: dict[str, object] = {name: Amount(resource, amount) for name, amount in amounts.items()}
        details |= {"resource": resource, "type": view.table.types[lowest(types & capacity.at_most(size))].name}
        case = "nodes" if resource == "nodes" else "whole" if left == limit else ""
        return Fact("limit-reached", details, pool.origin.at("spec", "limits", resource), pool.id, case)
    return None


def over_quota(simulation: Simulation, demand: Demand, profile: Profile, types: int) -> Fact | None:
    """The quota or reservation that has run out, if EC2 would refuse every one of these types."""
    stock, view = simulation.stock, profile.template.view
    if union(slot.types & ~stock.sold_out(slot) for slot in profile.slots) & types:
        return None
    for slot in profile.slots:
        if slot.types & types and not slot.reservation:
            index = lowest(slot.types & types)
            room = {name: profile.template.room(name).largest(1 << index) for name in demand.pod.requests}
            per_node = max(1, min(room[name] // amount for name, amount in demand.pod.requests.items()))
            nodes = -(-demand.waiting // per_node)
            return stock.refusal(view.table.types[index], slot.capacity_type, nodes, view.pool.id, view.pool.origin)
    return Fact("quota-exceeded", {}, view.pool.origin, view.pool.id, "reservation")


class Crowd:
    """The topology rules of one pod in its most relaxed form, against the pods that are bound in the end."""

    def __init__(self, simulation: Simulation, demand: Demand) -> None:
        fleet = simulation.world.fleet
        # A relaxer of its own, since a shared one may hold an equal pod's rules, with that pod's lines.
        stages = Relaxer(simulation.settings, soft_taints=True).stages(demand.pod)
        self.stage = stages[-1]
        topology, standing = Topology(fleet, simulation.planner.domains), fleet.census.standing(demand.pod)
        # Only a rule on a label needs its holder: on the hostname, a Pending pod keeps nobody out.
        for other in simulation.binding.waiting if any(key != keys.HOSTNAME for _, key in standing.kept_from) else ():
            if other.pod.anti_affinity and other.pending and simulation.planner.considers(other.pod):
                topology.announce(other.pod, fleet.census.standing(other.pod))
        # An affinity keeps the domains that it was first given, whatever the pod comes to tolerate.
        topology.rules(stages[0], standing)
        self._rules = topology.rules(self.stage, standing)
        self._domains = simulation.planner.domains
        self._origin = demand.pod.origin
        self._new = 1 << len(fleet.hosts)

    def facts(self, profile: Profile, types: int) -> Iterator[Fact]:
        """Each rule that keeps a new node of these types from the pod."""
        pool = profile.template.pool
        for host_group, selects_itself in self._rules.on_hosts:
            if not host_group.allowed(selects_itself) & self._new:
                case = "host" if host_group.allowed(False) else "nobody"
                yield self._fact(host_group, _AFFINITY, case, pool.id, key=keys.HOSTNAME)
        for group, of_pod, selects_itself in self._rules.on_labels:
            choices = group.choices(*group.open_domains(of_pod, selects_itself), profile)
            working = [each for values in choices if (each := profile.pinned(group.key, values)) and each.types & types]
            if working:
                profile = working[0]
            elif group.spread:
                yield self._spread(group, group.spread, of_pod, pool.id)
            else:
                yield self._affinity(group, pool.id)
                return

    def _fact(self, group: HostGroup | LabelGroup, rule: str, case: str, subject: str, **details: object) -> Fact:
        source: Spread | PodTerm | None = self._rules.sources[group]
        return Fact(rule, {"key": group.key, **details}, source.origin if source else self._origin, subject, case)

    def _spread(self, group: LabelGroup, spread: Spread, of_pod: Requirement, subject: str) -> Fact:
        eligible = {domain: count for domain, count in group.counts.items() if of_pod.allows(domain)}
        least = min(eligible.values(), default=0)
        too_few = len(eligible) < (spread.min_domains or 0) and least >= spread.max_skew
        return self._fact(
            group,
            "spread-unsatisfiable",
            "no-domain" if not eligible else "min-domains" if too_few else "",
            subject,
            skew=spread.max_skew,
            counts=[f"{count} in {domain}" for domain, count in eligible.items() if count],
            emptiest=[domain for domain, count in eligible.items() if count == least],
            least=spread.min_domains,
            found=len(eligible),
        )

    def _affinity(self, group: LabelGroup, subject: str) -> Fact:
        occupied = [domain for domain, count in group.counts.items() if count]
        added = {view.pool.id: domains for view, domains in self._domains.by_pool(group.key)}.get(subject, set())
        if added - group.counts.keys() and (group.kind != "affinity" or not group.counts):
            origin = group.holder.origin if group.holder else self._origin
            return Fact(_AFFINITY, {"key": group.key, "kind": group.kind}, origin, subject, "tainted")
        if group.kind == "affinity":
            case = "" if occupied else "nobody" if group.counts else "no-domain"
        else:
            case = "no-domain" if not occupied else "anti" if self._rules.sources[group] else "repelled"
        return self._fact(group, _AFFINITY, case, subject, domains=occupied, kind=group.kind)


def static_pool(simulation: Simulation, view: PoolView) -> Fact:
    """That a static NodePool has all the nodes that it ever will."""
    pool = view.pool
    details = {"nodes": simulation.world.node_count(view), "replicas": pool.replicas}
    return Fact("limit-reached", details, pool.origin.at("spec", "replicas"), pool.id, "static")
