"""Edits to NodePools, node classes and node groups."""

from collections.abc import Iterator

from auditor.diagnosis.conflicts import about_types
from auditor.fixes.expressions import admitting, is_entry
from auditor.fixes.proposal import Intrusion, Proposal, Stuck
from auditor.model import keys
from auditor.model.fact import Fact
from auditor.model.karpenter import NodeClass, NodePool
from auditor.model.quantity import GIB, ONE, format_quantity
from auditor.model.requirements import merge
from auditor.model.selectors import Expression
from auditor.nodes.discovery import label_setter, well_known_equivalent
from auditor.sources.edits import Append, Edit, Remove, Set
from auditor.words import counted

_DISK_STEP = 10 * GIB
_BILLED = "The NodePool may then run more nodes, and cost more."


def pool_of(stuck: Stuck) -> NodePool | None:
    """The NodePool that the cause is in."""
    return next((each for each in stuck.simulation.cluster.node_pools if each.name == stuck.cause.nodepool), None)


def _class_of(stuck: Stuck) -> NodeClass | None:
    pool = pool_of(stuck)
    return stuck.simulation.cluster.node_classes.get(pool.node_class) if pool else None


def _nodes_needed(stuck: Stuck, room: dict[str, int]) -> int:
    per_node = min(room.get(name, 0) // amount for name, amount in stuck.pod.requests.items())
    return -(-stuck.demand.waiting // max(1, per_node))


def raise_limit(stuck: Stuck, fact: Fact) -> Iterator[Proposal]:
    """By as many of the smallest node that fits as the waiting pods fill."""
    template, details = stuck.cause.template, fact.details
    if fact.case in ("static", "group"):
        yield from add_nodes(stuck, fact)
    elif template:
        resource, bit = details["resource"], 1 << template.view.table.index[details["type"]]
        filled = _nodes_needed(stuck, {name: template.room(name).largest(bit) for name in stuck.pod.requests})
        size = ONE if resource == "nodes" else details["size"].thousandths
        # Rules between pods may keep each on a node of its own.
        for nodes in sorted(
            {filled, stuck.demand.waiting} if stuck.pod.anti_affinity or stuck.pod.spreads else {filled}
        ):
            limit = details["used"].thousandths + nodes * size
            limit = -(-limit // GIB) * GIB if resource in ("memory", keys.STORAGE) else limit
            text = format_quantity(resource, limit)
            value = int(text) if text.isdigit() and not isinstance(fact.origin.value, str) else text
            message = f"Raise the {resource} limit of {fact.subject} from {details['limit']} to {text}."
            yield Proposal(message, (Set(fact.origin, value),), Intrusion.WIDENING, (_BILLED,))


def add_nodes(stuck: Stuck, fact: Fact) -> Iterator[Proposal]:
    """Grows what never grows by itself: a static NodePool, or a node group."""
    simulation = stuck.simulation
    host = next(iter(stuck.demand.hosts), None)
    more = _nodes_needed(stuck, dict(host.allocatable)) if host else stuck.demand.waiting
    edits: list[Edit] = []
    if fact.case == "static":
        size = fact.details["nodes"] + more
        edits.append(Set(fact.origin, size))
        if (pool := pool_of(stuck)) and pool.limits.get("nodes", size * ONE) < size * ONE:
            edits.append(Set(pool.origin.at("spec", "limits", "nodes"), size))
    elif fact.case != "unsuited":
        group = next(each for each in simulation.cluster.node_groups if each.id == fact.subject)
        size = simulation.groups.sizes[group] + more
        described = group.eksctl_cluster is None
        sizes = group.origin.at("scalingConfig") if described else group.origin
        edits += [Set(sizes.at("maxSize"), size)] if group.max_size < size else []
        if not simulation.cluster.cluster_autoscaler:
            edits.append(Set(sizes.at("desiredSize" if described else "desiredCapacity"), size))
    if edits:
        effect = "The added nodes are billed whether or not pods need them." if fact.case != "group" else _BILLED
        yield Proposal(f"Let {fact.subject} have {counted(size, 'node')}.", tuple(edits), Intrusion.WIDENING, (effect,))


def lower_min_values(_: Stuck, fact: Fact) -> Iterator[Proposal]:
    """To as many values as there are."""
    if found := fact.details.get("found") or len(fact.details.get("values", ())):
        message = f"Lower minValues for {fact.details['key']} in {fact.subject} to {found}."
        effect = "Launches may then have fewer kinds of capacity to choose from."
        yield Proposal(message, (Set(fact.origin.at("minValues"), found),), Intrusion.WIDENING, (effect,))


def label_edit(pool: NodePool, expression: Expression) -> tuple[Edit, str] | None:
    """Gives the pool's nodes a label that meets the expression, with that label in words."""
    if expression.operator not in ("In", "Exists") or keys.is_restricted(expression.key):
        return None
    value = expression.values[0] if expression.values else "true"
    return Set(
        pool.origin.at("spec", "template", "metadata", "labels", expression.key), value
    ), f"{expression.key}: {value}"


def declare_label(stuck: Stuck, fact: Fact) -> Iterator[Proposal]:
    """Only where the label would be true of every node that the pool launches for the pod."""
    template, expression = stuck.cause.template, fact.details["expression"]
    change = label_edit(template.pool, expression) if template and fact.case in ("", "after-boot") else None
    if not template or not change:
        return
    view = template.view
    effects: tuple[str, ...] = ()
    if label_setter(expression.key):
        same = well_known_equivalent(expression.key, expression.values[:1])
        allowed = view.matching(merge(view.expressions + about_types(view, stuck.cause.expressions)))
        if same is None or allowed & ~view.classes.suiting(merge([Expression(same[0], "In", same[1])])):
            return
    else:
        effects = ("Every other pod that selects this label may then use the NodePool too.",)
    yield Proposal(f"Set the label {change[1]} on {view.pool.id}.", (change[0],), Intrusion.WIDENING, effects)


def allow_value(stuck: Stuck, fact: Fact) -> Iterator[Proposal]:
    """Adds the pod's value to the pool's list for a custom key."""
    offered, wanted = fact.details.get("offered", ()), fact.details.get("wanted", ())
    if len(offered) == 1 and not is_entry(offered[0]) and wanted[0].operator == "In":
        edit, words = admitting(offered[0], wanted[0].values[0])
        if offered[0].key not in keys.WELL_KNOWN:
            yield Proposal(f"Also allow {words} in {fact.subject}.", (edit,), Intrusion.WIDENING)


def enlarge_disk(stuck: Stuck, fact: Fact) -> Iterator[Proposal]:
    """The volume that holds pod storage in this AMI family, or the local disks in its place."""
    template, node_class = stuck.cause.template, _class_of(stuck)
    if fact.details.get("resource") != keys.STORAGE or not template or not node_class:
        return
    model, spec = template.view.classes.model, node_class.origin.at("spec")
    short = stuck.pod.requests[keys.STORAGE] - template.room(keys.STORAGE).largest(template.view.types)
    # The kubelet keeps a tenth of whatever is added.
    size = format_quantity(keys.STORAGE, -(-(model.volume_size + short * 10 // 9 + GIB) // _DISK_STEP) * _DISK_STEP)
    edits: list[Edit]
    if node_class.auto_mode:
        edits = [Set(spec.at("ephemeralStorage", "size"), size)]
    elif model.storage_mapping:
        edits = [Set(model.storage_mapping.origin.at("ebs", "volumeSize"), size)]
    else:
        volumes = {model.storage_device or "/dev/xvda": size}
        if node_class.family == "Bottlerocket" and not node_class.devices:
            # Any list of mappings replaces all the defaults, the volume of the operating system included.
            volumes = {"/dev/xvda": "4Gi", **volumes}
        edits = [
            Append(
                spec.at("blockDeviceMappings"),
                {"deviceName": device, "ebs": {"volumeSize": amount, "volumeType": "gp3", "encrypted": True}},
            )
            for device, amount in volumes.items()
        ]
    replaced = f"Karpenter replaces the nodes that use {node_class.id}, as drifted."
    message = f"Give {node_class.id} a {size} volume for pod storage."
    yield Proposal(message, tuple(edits), Intrusion.ADDITION, (replaced,))
    if not node_class.auto_mode and not node_class.raid0 and node_class.family in ("AL2023", "AL2", "Bottlerocket"):
        message = f"Put pod storage on the local disks, with instanceStorePolicy: RAID0 in {node_class.id}."
        yield Proposal(message, (Set(spec.at("instanceStorePolicy"), "RAID0"),), Intrusion.WIDENING, (replaced,))


def raise_max_pods(stuck: Stuck, fact: Fact) -> Iterator[Proposal]:
    """Just enough for the DaemonSets and the pod."""
    node_class = _class_of(stuck)
    if fact.case == "slots" and node_class and node_class.kubelet.max_pods is not None:
        count = fact.details["taken"] + 1
        message = f"Raise maxPods of {node_class.id} to {count}, which leaves one slot beside the DaemonSets."
        yield Proposal(message, (Set(fact.origin, count),), Intrusion.ADDITION)


def use_current_image(stuck: Stuck, _: Fact) -> Iterator[Proposal]:
    """An alias picks the variant with the right driver for each type."""
    node_class = _class_of(stuck)
    if not node_class or node_class.auto_mode or node_class.family.startswith("Windows"):
        return
    alias = "bottlerocket@latest" if node_class.family == "Bottlerocket" else "al2023@latest"
    spec = node_class.origin.at("spec")
    edits: list[Edit] = [Set(spec.at("amiSelectorTerms"), [{"alias": alias}])]
    edits += [Remove(spec.at("amiFamily"))] if spec.at("amiFamily").value else []
    effects = ["Nodes are then replaced whenever a new image is released; pin the version once it works."]
    effects += ["Its userData must suit AL2023."] * (
        bool(node_class.user_data) and node_class.family in ("AL2", "Custom")
    )
    yield Proposal(f"Use the alias {alias} in {node_class.id}.", tuple(edits), Intrusion.WIDENING, tuple(effects))
