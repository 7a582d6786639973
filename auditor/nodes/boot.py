"""The booted view: what a node really advertises, given its hardware, its image and the DaemonSets that reach it."""

from collections.abc import Hashable, Iterable, Iterator

from auditor.model import keys
from auditor.model.cluster import Cluster
from auditor.model.fact import Doubts, Fact
from auditor.model.gpu_stack import DEPLOY, OPERANDS
from auditor.model.instance import InstanceType
from auditor.model.karpenter import NodeClass
from auditor.model.node import Node
from auditor.model.node_group import NodeGroup
from auditor.model.origin import Origin
from auditor.model.pod import Pod
from auditor.model.quantity import ONE
from auditor.model.selectors import Expression
from auditor.model.settings import DEFAULT_KUBERNETES, Settings, format_version
from auditor.nodes import drivers, existing, groups, kubelet, stack_findings
from auditor.nodes.cards import gpus_by
from auditor.nodes.discovery import ALL_OPERANDS, CARD_LABELS, is_open, label_setter, satisfying
from auditor.nodes.images import Image, image_for, never_built, no_image
from auditor.nodes.machine import Booted, Doubting, Machine, doubt
from auditor.nodes.nvidia import NvidiaBoot
from auditor.nodes.plugins import PluginSearch
from auditor.nodes.sharing import CONFIG_LABEL, LAYOUT_LABEL, renamed
from auditor.nodes.stack import Site, Stack, daemon_runs_on
from auditor.nodes.user_data import HostSettings, host_settings
from auditor.nodes.vendors import AMD, EFA, GAUDI, NEURON, NVIDIA, Vendor, vendor_of

__all__ = ["Booted", "Booter", "Machine"]


def _distinct(facts: Iterable[Fact]) -> tuple[Fact, ...]:
    found: dict[Hashable, Fact] = {}
    for fact in facts:
        found.setdefault(fact.identity, fact)
    return tuple(found.values())


def _late_conditions(pods: Iterable[Pod]) -> Iterator[Expression]:
    """What the pods require of labels that appear only after boot."""
    for placement in dict.fromkeys(pod.placement for pod in pods):
        written = (*placement.selector, *(each for term in placement.required for each in term.expressions))
        yield from (each for each in written if label_setter(each.key))


class _Outcome:
    """A boot in progress."""

    def __init__(self, machine: Machine, image: Image, host: HostSettings) -> None:
        self.machine = machine
        self.image = image
        self.host = host
        self.labels = {**host.labels, **machine.labels}
        self.site = Site(self.labels, machine.taints, machine.owner, machine.origin)
        self.auto_mode = isinstance(machine.source, NodeClass) and machine.source.auto_mode
        self.resources: dict[str, int] = {}
        self.faults: dict[str, tuple[Fact, ...]] = {}
        self.notes: dict[str, tuple[Fact, ...]] = {}
        self.one_per_container: dict[str, Origin] = {}
        self.dra_driver = False
        self.has_gfd = False

    def record(self, resources: Iterable[str], log: Doubting) -> None:
        for resource in resources:
            if log.faults:
                self.faults[resource] = _distinct(log.faults)
            if log.notes:
                self.notes[resource] = tuple(log.notes)


class Booter:
    """Boots machines in one cluster, asking `doubts` whatever the input leaves open."""

    def __init__(self, cluster: Cluster, settings: Settings, doubts: Doubts) -> None:
        self._cluster = cluster
        self._settings = settings
        self._doubts = doubts
        self._stack = Stack(cluster, settings)
        self._hosts: dict[str, HostSettings] = {}
        pods = [group.pod for workload in cluster.workloads for group in workload.groups]
        self._uses_claims = any(pod.claims for pod in pods)
        self._requested = {resource for pod in pods for resource in pod.requests}
        self._zones_asked = groups.zones_asked_for(pods) if cluster.node_groups else []
        self._late_conditions = list(dict.fromkeys(_late_conditions(pods)))
        declared = {resource for overlay in cluster.overlays for resource in overlay.capacity}
        self._nvidia_names = sorted(
            name for name in {keys.NVIDIA_GPU, *self._requested, *declared} if vendor_of(name) is NVIDIA
        )
        self.label_keys = frozenset(self._label_keys())
        """Every label key whose value can change a boot."""

    def boot(self, machine: Machine) -> Booted:
        """What becomes of the machine."""
        image = image_for(machine.source, machine.instance, self._settings)
        if image is None:
            return Booted(False, faults={"": (no_image(machine.source, machine.instance),)})
        node = _Outcome(machine, image, self._host(machine.source))
        log = Doubting(self._doubts)
        if not all(log.passes(obstacle) for obstacle in self._join_obstacles(node)):
            return Booted(False, faults={"": tuple(log.faults)})
        if gpus_by(NVIDIA.name, machine.instance):
            self._start_nvidia(node)
        for vendor, counts in self._other_devices(machine):
            self._start_plugin(node, vendor, counts)
        self._start_kubelet(node)
        self._guess_labels(node)
        if isinstance(machine.source, NodeGroup) and not machine.source.zones:
            zone = groups.zone_in_doubt(machine, self._zones_asked, log)
            node.labels |= zone
            node.record(zone, log)
        added = {key: value for key, value in node.labels.items() if machine.labels.get(key) != value}
        for key in filter(label_setter, added.keys() & machine.labels.keys()):
            details = {"key": key, "declared": machine.labels[key], "real": added[key], "setter": label_setter(key)}
            node.faults[key] = (Fact("label-overwritten", details, machine.origin, machine.owner),)
        daemons = tuple(daemon for daemon in self._cluster.daemon_sets if daemon_runs_on(daemon, node.site))
        dra_driver = node.dra_driver or any(not each.part.for_nvidia for each in self._stack.running("dra", node.site))
        return Booted(True, added, node.resources, daemons, node.faults, node.notes, dra_driver, node.one_per_container)

    def class_fault(self, node_class: NodeClass) -> Fact | None:
        """Why the class never becomes ready."""
        fault = never_built(node_class, self._settings.kubernetes)
        if fault and not self._rests_on_default_version(fault):
            return fault
        host = self._host(node_class)
        return Fact("node-never-joins", {}, host.origin, node_class.id, "user-data") if host.malformed else None

    def image_fault(self, node_class: NodeClass, instance: InstanceType) -> Fact | None:
        """That the class has no AMI for the type, so that its launch fails."""
        return None if image_for(node_class, instance, self._settings) else no_image(node_class, instance)

    def explain_existing(self, node: Node, resource: str) -> tuple[Fact, ...]:
        """Why a Node of the input lacks or renames the resource. Empty if nothing suggests that it should have it."""
        return _distinct(existing.explain_existing(self._stack, node, resource))

    def runs_dra_driver(self, node: Node) -> bool:
        """Whether a DRA driver of the input reaches a Node of the input."""
        return bool(self._stack.running("dra", Site(node.labels, node.taints, "", node.origin, node.name)))

    def explain_request(self, resource: str) -> tuple[Fact, ...]:
        """What the sharing and MIG settings say of a resource that Karpenter does not know, or undercounts."""
        hosts = {name: self._host(node_class) for name, node_class in self._cluster.node_classes.items()}
        return _distinct(stack_findings.sharing_behind(self._stack, hosts, resource))

    def runtime_warnings(self, pod: Pod, node: Node | Booted, subject: str) -> tuple[Fact, ...]:
        """Why a pod that binds to the node will not work there."""
        requested = [resource for resource in pod.requests if vendor_of(resource) is NVIDIA]
        if not requested:
            return ()
        facts = []
        if isinstance(node, Booted):
            limited = node.one_per_container
        else:
            node_class = self._cluster.node_classes.get(f"EC2NodeClass/{node.labels.get(keys.NODE_CLASS)}")
            limited = existing.one_per_container(self._stack, node, self._host(node_class) if node_class else None)
            if existing.runs_without_gpu(self._stack, pod, node):
                facts.append(Fact("gpu-unusable", {}, pod.origin, subject, "runtime"))
        for resource in requested:
            if resource in limited and any(each.requests.get(resource, 0) > ONE for each in pod.containers):
                origin = pod.request_origins.get(resource, pod.origin)
                related = ((limited[resource], "allows one for each container"),)
                facts.append(Fact("gpu-unusable", {"resource": resource}, origin, subject, related=related))
        return tuple(facts)

    def findings(self) -> tuple[Fact, ...]:
        """On node classes and the stack as a whole. Clashes on particular nodes are among the notes of a boot."""
        facts: list[Fact] = []
        for node_class in self._cluster.node_classes.values():
            facts += stack_findings.class_findings(node_class, self._host(node_class))
            fault = never_built(node_class, self._settings.kubernetes)
            if fault and self._rests_on_default_version(fault):
                facts.append(Fact("ami-predates-kubernetes", fault.details, fault.origin, fault.subject))
        if self._stack.holds_all("DaemonSet"):
            facts += stack_findings.lasting_startup_taints(self._cluster)
        return tuple(facts)

    def _rests_on_default_version(self, fault: Fact) -> bool:
        """An old date in an alias more likely shows an older cluster than a class that has never worked."""
        if fault.case != "predates" or self._settings.kubernetes != DEFAULT_KUBERNETES:
            return False
        prefix = f"v{format_version(DEFAULT_KUBERNETES)}."
        return not any(node.kubelet_version.startswith(prefix) for node in self._cluster.nodes)

    def _label_keys(self) -> Iterator[str]:
        yield from (CONFIG_LABEL, LAYOUT_LABEL, ALL_OPERANDS, *CARD_LABELS)
        yield from (DEPLOY + name for name in OPERANDS.values())
        for daemon in self._cluster.daemon_sets:
            placement = daemon.pod.placement
            yield from (each.key for each in placement.selector)
            yield from (each.key for term in placement.required for each in term.expressions)

    def _host(self, source: NodeClass | NodeGroup) -> HostSettings:
        if source.id not in self._hosts:
            self._hosts[source.id] = host_settings(source)
        return self._hosts[source.id]

    def _kubernetes(self, source: NodeClass | NodeGroup) -> tuple[int, ...]:
        return (isinstance(source, NodeGroup) and source.kubernetes) or self._settings.kubernetes

    def _join_obstacles(self, node: _Outcome) -> Iterator[Fact | None]:
        source, image = node.machine.source, node.image
        if image.system != "Bottlerocket" or node.auto_mode:
            return
        yield drivers.join_obstacle(image, node.machine.instance, self._kubernetes(source), source.id)
        if (
            isinstance(source, NodeClass)
            and source.raid0
            and self._settings.karpenter >= (1, 1)
            and image.before(1, 22)
        ):
            yield Fact("node-never-joins", {"image": image.name}, image.origin, source.id, "raid0")
        if image.before(*node.host.needs):
            yield doubt("setting", image.origin, source.id, image=image.name, first=format_version(node.host.needs))

    def _start_nvidia(self, node: _Outcome) -> None:
        machine, log = node.machine, Doubting(self._doubts)
        boot = NvidiaBoot(self._stack, machine, node.image, node.host, node.labels, log)
        made = boot.run(self._kubernetes(machine.source))
        if not node.auto_mode:
            log.notes += stack_findings.conflicts(self._stack, node.site, node.image, node.host)
        node.has_gfd = boot.driver_runs and bool(self._stack.running("gfd", node.site))
        counts = made.counts if made else {}
        node.resources |= {resource: count * ONE for resource, count in counts.items()}
        node.record({*self._nvidia_names, *counts}, log)
        if made:
            for resource in self._nvidia_names:
                fewer = resource == keys.NVIDIA_GPU and counts.get(resource, 0) < gpus_by(NVIDIA.name, machine.instance)
                if fewer or (resource not in counts and boot.config_known):
                    node.faults[resource] = (*node.faults.get(resource, ()), renamed(made, resource, machine.owner))
            if made.sharing and made.sharing.one_per_container:
                node.one_per_container = {resource: made.origin for resource in counts if made.is_shared(resource)}
        if boot.driver_runs and self._uses_claims:
            search = PluginSearch(self._stack, node.site, node.image, Doubting(self._doubts))
            node.dra_driver = any(agent.runs_on(node.site) or search.might_run(agent) for agent in self._stack["dra"])

    def _guess_labels(self, node: _Outcome) -> None:
        """Doubts the labels that pods wait for and that a discovery agent on the node might set."""
        for condition in self._late_conditions:
            key, value = condition.key, satisfying(condition)
            if value is None or key in node.labels:
                continue
            if is_open(key, bool(self._stack.running("nfd", node.site)), node.has_gfd):
                log = Doubting(self._doubts)
                if log.grants(doubt("label", condition.origin, "", label=key, setter=label_setter(key))):
                    node.labels[key] = value
                node.record([key], log)

    def _other_devices(self, machine: Machine) -> Iterator[tuple[Vendor, dict[str, int]]]:
        instance, source = machine.instance, machine.source
        for vendor in (AMD, GAUDI):
            if count := gpus_by(vendor.name, instance):
                yield vendor, {vendor.resources[0]: count}
        if instance.neuron_info and (chips := instance.neuron_info.devices):
            cores = sum((chip.count or 0) * chip.core_info.count for chip in chips)
            yield NEURON, {keys.NEURON: sum(chip.count or 0 for chip in chips), keys.NEURON_CORE: cores}
        interfaces = instance.network_info.efa_info.maximum_efa_interfaces
        if isinstance(source, NodeClass) and source.interfaces:
            interfaces = sum(each.efa_only for each in source.interfaces)
        if interfaces:
            yield EFA, {keys.EFA: interfaces}

    def _hardware_obstacle(self, node: _Outcome, vendor: Vendor) -> Fact | None:
        machine, source = node.machine, node.machine.source
        if vendor is NEURON:
            return drivers.neuron_obstacle(node.image, machine.instance, source.id)
        if vendor is not EFA:
            return drivers.unlisted(node.image, machine.instance, source.id)
        if isinstance(source, NodeClass):
            attached = machine.efa_requested or source.interfaces
            return None if attached else Fact("efa-not-attached", {}, machine.origin, machine.owner)
        if source.efa is None:
            return doubt("efa", source.origin, source.id)
        return None if source.efa else Fact("efa-not-attached", {}, source.origin, source.id, "group")

    def _start_plugin(self, node: _Outcome, vendor: Vendor, counts: dict[str, int]) -> None:
        # Hundreds of types have EFA. A doubt on it costs a second prediction, so it is asked only for a pod's sake.
        wanted = vendor is not EFA or keys.EFA in self._requested
        log = Doubting(self._doubts if wanted else Doubts())
        if log.passes(self._hardware_obstacle(node, vendor)):
            built_in = node.auto_mode and vendor is NEURON
            if built_in or PluginSearch(self._stack, node.site, node.image, log).serving(vendor) is not None:
                node.resources |= {resource: count * ONE for resource, count in counts.items()}
        node.record(counts, log)
        if vendor is NEURON and keys.NEURON_CORE in self._requested and keys.NEURON_CORE in node.resources:
            question = drivers.paired_cores(node.machine.instance, counts[keys.NEURON_CORE], node.machine.origin)
            if not log.passes(question):
                node.resources[keys.NEURON_CORE] //= 2
                node.record([keys.NEURON_CORE], log)

    def _start_kubelet(self, node: _Outcome) -> None:
        machine, source = node.machine, node.machine.source
        if node.host.max_pods is not None:
            node.resources["pods"] = node.host.max_pods * ONE
            details = {"real": node.host.max_pods}
            node.faults["pods"] = (Fact("node-smaller-than-expected", details, node.host.origin, source.id),)
        if keys.STORAGE in self._requested and isinstance(source, NodeClass):
            log = Doubting(self._doubts)
            if (storage := kubelet.real_storage(source, machine.instance, self._settings, log)) is not None:
                node.resources[keys.STORAGE] = storage
            node.record([keys.STORAGE], log)
        if keys.POD_ENI in self._requested:
            log = Doubting(self._doubts)
            if not kubelet.has_pod_eni(self._stack, node.site, log, auto_mode=node.auto_mode):
                node.resources[keys.POD_ENI] = 0
            node.record([keys.POD_ENI], log)
