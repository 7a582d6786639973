"""Plans for workloads: what a prediction launches, and what it would launch if held to another GPU type."""

import math
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from auditor.model.instance import InstanceType
from auditor.model.region import Region
from auditor.planning.options import option_of, shape_of, thrift
from auditor.results.check import CheckResult, NodeResult
from auditor.results.plan import Option, RegionPlan, Status

Predict = Callable[[Region], CheckResult]

_MOST_ALTERNATIVES = 5


def plan_for_workloads(region: Region, predict: Predict) -> tuple[RegionPlan, CheckResult]:
    """The plan, and the prediction behind its first option."""
    # With its quotas a prediction stops at the limit, and a plan is to say how far past it the need goes.
    unlimited = replace(region, quotas={})
    result = predict(unlimited)
    first = _option(region, result)
    status, message = _status(result, first)
    options = [first] if result.nodes or status == "available" else []
    if status in ("available", "needs-quota"):
        others = {
            _option(region, other, (f"if held to {name}",))
            for name, other in _alternatives(unlimited, result, predict)
            if all(workload.verdict == "schedulable" for workload in other.workloads)
        }
        ranked = sorted(others, key=lambda option: (thrift(option), option.notes))
        options += [option for option in ranked if option.shapes != first.shapes]
    plan = RegionPlan(
        region=region.name, status=status, message=message, currency=region.currency, options=tuple(options)
    )
    return plan, result


def _status(result: CheckResult, option: Option) -> tuple[Status, str]:
    stuck = [workload for workload in result.workloads if workload.verdict in ("pending", "partial")]
    troubled = stuck or [workload for workload in result.workloads if workload.verdict == "unknown"]
    if not troubled:
        return "needs-quota" if option.needs_quota else "available", ""
    first = troubled[0]
    message = f"{first.id} is {first.verdict}" + (f" [{first.reasons[0].rule}]" if first.reasons else "")
    message += f", and {len(troubled) - 1:,} more cannot be counted on." if troubled[1:] else "."
    if not stuck:
        return "unknown", message
    return "partial" if any(workload.scheduled for workload in result.workloads) else "unavailable", message


def _option(region: Region, result: CheckResult, notes: tuple[str, ...] = ()) -> Option:
    types = {instance.name: instance for instance in region.types}
    groups: dict[tuple[str, str], list[NodeResult]] = {}
    for node in result.nodes:
        groups.setdefault((node.instance_type, node.capacity_type), []).append(node)
    shapes = []
    for (name, capacity_type), nodes in groups.items():
        prices = [node.hourly_price for node in nodes if node.hourly_price is not None]
        shape = shape_of(
            region,
            types.get(name) or InstanceType(name),
            capacity_type,
            zones=(node.zone for node in nodes),
            nodes=len(nodes),
            gpus=sum(node.gpus for node in nodes),
            idle_gpus=sum(node.idle_gpus for node in nodes),
            hourly_cost=math.fsum(prices) if len(prices) == len(nodes) else None,
        )
        shapes.append(shape)
    shapes.sort(key=lambda shape: (-shape.gpus, shape.instance_type, shape.capacity_type))
    return option_of(region, shapes, notes)


def _alternatives(region: Region, result: CheckResult, predict: Predict) -> Iterator[tuple[str, CheckResult]]:
    """For a few accelerator types, the prediction in which every workload that can use that type has no other."""
    accelerated = {instance.name: instance for instance in region.types if instance.has_accelerator}
    used: dict[str, set[str]] = {}
    for node in result.nodes:
        for workload_id in node.pods if node.instance_type in accelerated else ():
            used.setdefault(workload_id, set()).add(node.instance_type)
    # A workload that an ordinary machine could take is on a GPU node only because there was room.
    usable = {
        workload.id: set(workload.instance_types)
        for workload in result.workloads
        if workload.id in used and accelerated.keys() >= set(workload.instance_types)
    }
    for name in _candidates(region, [accelerated[name] for name in set().union(*usable.values())]):
        kept = {name}.union(*(used[workload_id] for workload_id, names in usable.items() if name not in names))
        if kept != set().union(*used.values()):
            types = tuple(each for each in region.types if each.name in kept or each.name not in accelerated)
            yield name, predict(replace(region, types=types))


def _candidates(region: Region, usable: list[InstanceType]) -> list[str]:
    """The cheapest type of each device and number of devices; of those, the few that cost least a device."""

    def devices(instance: InstanceType) -> tuple[str, int]:
        listed = next(iter(instance.accelerators.values())).devices
        return " ".join(device.name for device in listed), sum(device.count or 1 for device in listed) or 1

    def cost(instance: InstanceType) -> tuple[bool, float, float, str]:
        count = devices(instance)[1]
        price = region.prices.get(instance.name, math.inf)
        return instance.architecture == "arm64", price / count, instance.vcpus / count, instance.name

    cheapest: dict[tuple[str, int], str] = {}
    for instance in sorted(usable, key=cost):
        cheapest.setdefault(devices(instance), instance.name)
    return list(cheapest.values())[:_MOST_ALTERNATIVES]
