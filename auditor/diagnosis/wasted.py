"""Why a node that was launched for a pod does not take it."""

from auditor.diagnosis.shortages import by_importance
from auditor.model.fact import Fact
from auditor.model.node_group import NodeGroup
from auditor.model.pod import Pod
from auditor.model.quantity import Amount
from auditor.prediction.builds import Build

_RULE = "node-launched-for-nothing"


def boot_faults(pod: Pod, build: Build) -> tuple[Fact, ...]:
    """The cause on the booted node, followed by what Karpenter makes of it. Empty if the pod alone would bind."""
    machine = build.machine
    details: dict[str, object] = {"type": machine.instance.name}

    def outcome(case: str, **more: object) -> Fact:
        # The other wordings tell what Karpenter does next, and it has no hand in a node group.
        told = "other" if isinstance(machine.source, NodeGroup) and case != "joins" else case
        return Fact(_RULE, details | more, machine.origin, machine.owner, told)

    if not build.booted.joins:
        return *build.faults.get("", ()), outcome("joins")
    daemons = build.daemon_requests()
    for resource in by_importance(pod):
        real, causes = build.allocatable.get(resource, 0), build.faults.get(resource, ())
        if not real:
            return *causes, outcome("", resource=resource)
        room = real - daemons.get(resource, 0)
        if room < pod.requests[resource]:
            amounts = {"expected": build.expected.get(resource, 0), "asked": pod.requests[resource], "room": room}
            worded = {name: Amount(resource, max(0, amount)) for name, amount in amounts.items()}
            return *causes, outcome("fewer", resource=resource, **worded)
    placement = pod.placement
    if not placement.matches(build.labels):
        written = placement.selector + tuple(each for term in placement.required for each in term.expressions)
        failing = next((each for each in written if not each.matches(build.labels)), None)
        if failing is None:
            return Fact("requirements-conflict", {}, placement.required[0].origin, case="empty-term"), outcome("other")
        return *build.faults.get(failing.key, ()), outcome("labels", expression=failing)
    return ()


def unexplained(build: Build) -> Fact:
    """That the node is billed and does not get the pod, for a cause that is told beside this."""
    machine = build.machine
    return Fact(_RULE, {"type": machine.instance.name}, machine.origin, machine.owner, "other")
