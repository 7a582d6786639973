"""Node groups: their desired nodes, and the ones that Cluster Autoscaler adds."""

from collections.abc import Sequence

from msgspec import Struct

from auditor.model import keys
from auditor.model.cluster import Cluster
from auditor.model.fact import Fact
from auditor.model.node import Node
from auditor.model.node_group import NodeGroup
from auditor.model.pod import Pod
from auditor.model.quantity import Resources, total
from auditor.model.region import Region
from auditor.model.selectors import Labels
from auditor.model.settings import Settings
from auditor.model.taints import Taint, untolerated
from auditor.nodes.boot import Booter
from auditor.nodes.groups import autoscaler_template, existing_size, group_machine, is_member
from auditor.prediction.builds import group_build
from auditor.prediction.state import Demand, Started
from auditor.prediction.stock import Stock
from auditor.prediction.world import World
from auditor.scheduling.fleet import Host


class Belief(Struct, frozen=True):
    """What Cluster Autoscaler takes a group's next node to be."""

    labels: Labels
    taints: tuple[Taint, ...]
    room: Resources
    copied: bool
    """Whether it is a copy of one of the group's nodes, rather than worked out from EC2's figures."""

    def takes(self, pod: Pod) -> bool:
        placement = pod.placement
        return (
            placement.matches(self.labels)
            and not untolerated(self.taints, placement.tolerations)
            and all(amount <= self.room.get(name, 0) for name, amount in pod.requests.items())
            and all(any(term.matches(self.labels) for term in each.terms) for each in placement.volumes if each.terms)
        )


class NodeGroups:
    def __init__(
        self, cluster: Cluster, region: Region, settings: Settings, world: World, booter: Booter, stock: Stock
    ) -> None:
        self._cluster = cluster
        self._region = region
        self._settings = settings
        self._world = world
        self._booter = booter
        self._stock = stock
        self.hosts: dict[NodeGroup, list[Host]] = {}
        self.sizes: dict[NodeGroup, int] = {}
        self.faults: dict[NodeGroup, Fact] = {}
        self._in_vain: set[tuple[NodeGroup, Demand]] = set()
        self._last: tuple[NodeGroup, Demand, int] | None = None
        for group in cluster.node_groups:
            self.hosts[group] = [
                host for host, node in world.background.items() if isinstance(node, Node) and is_member(node, group)
            ]
            self.sizes[group] = len(self.hosts[group])
            for _ in range(existing_size(group, cluster)):
                self._start(group, new=False)

    def belief(self, group: NodeGroup) -> Belief:
        if self.hosts[group]:
            host = self.hosts[group][0]
            labels, taints, room = host.labels, host.taints, host.allocatable
        else:
            labels, taints, room = autoscaler_template(group, self._region, self._settings)
        labels = {**labels, keys.HOSTNAME: "template"}
        taken = total(
            daemon.pod.requests
            for daemon in self._cluster.daemon_sets
            if daemon.reach.matches(labels) and not untolerated(taints, daemon.reach.tolerations)
        )
        left = {name: amount - taken.get(name, 0) for name, amount in room.items()}
        return Belief(labels, taints, left, bool(self.hosts[group]))

    def grow(self, waiting: Sequence[Demand]) -> bool:
        """Add one node to the first group that is believed to suit a Pending pod. False if there is none."""
        if self._last and self._last[1].waiting >= self._last[2]:
            self._in_vain.add(self._last[:2])
        self._last = None
        for group in self._cluster.node_groups if self._cluster.cluster_autoscaler else ():
            if self.sizes[group] >= group.max_size or group in self.faults:
                continue
            belief = self.belief(group)
            for demand in waiting:
                if demand.pending and (group, demand) not in self._in_vain and belief.takes(demand.pod):
                    if started := self._start(group, new=True):
                        demand.wasted.append(started)
                        self._last = group, demand, demand.waiting
                        return True
                    break
        return False

    def _start(self, group: NodeGroup, *, new: bool) -> Started | None:
        made = group_machine(group, self._region, self.sizes[group], self._settings)
        if isinstance(made, Fact):
            self.faults[group] = made
            return None
        machine, base = made
        capacity_type = {"SPOT": "spot", "CAPACITY_BLOCK": "reserved"}.get(group.capacity_type, "on-demand")
        if new:
            if refusal := self._stock.refusal(machine.instance, capacity_type, 1, group.id, group.origin):
                self.faults[group] = refusal
                return None
            self._stock.take(machine.instance, capacity_type)
        build = group_build(machine, base, self._booter)
        started = Started(build, None, group, machine.labels[keys.ZONE], capacity_type, new)
        self._world.start(started)
        self.sizes[group] += 1
        self.hosts[group] += [started.host] if started.host else []
        return started
