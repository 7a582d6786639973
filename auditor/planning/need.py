"""Plans for a number of GPUs."""

from collections.abc import Iterator, Sequence

from auditor.model import keys
from auditor.model.instance import InstanceType
from auditor.model.karpenter import NodeClass
from auditor.model.quantity import ONE
from auditor.model.region import Region
from auditor.model.settings import Settings
from auditor.nodes.capacity import CapacityModel
from auditor.nodes.labels import is_discovered
from auditor.planning.options import option_of, shape_of, thrift
from auditor.results.plan import Option, RegionPlan, Status
from auditor.rules.registry import enumerate_briefly

_MODEL = CapacityModel(NodeClass("EC2NodeClass/default"), Settings())


def plan_for_gpus(region: Region, matching: Sequence[InstanceType], gpus: int, capacity_type: str) -> RegionPlan:
    """An option for each of the matching types that Karpenter would launch for a GPU pod, the best first."""
    whole = [instance for instance in matching if is_discovered(instance) and _gpus_on(instance)]
    sold = [instance for instance in whole if capacity_type in (instance.supported_usage_classes or ())]
    if not sold:
        message = _why_not(matching, whole, capacity_type)
        return RegionPlan(region=region.name, status="unavailable", message=message, currency=region.currency)
    # An arm64 type is often the cheapest, and most images crash on it, so it never displaces an amd64 one.
    ranked = sorted(
        ((instance.architecture == "arm64", _option(region, instance, gpus, capacity_type)) for instance in sold),
        key=lambda each: (each[0], each[1].needs_quota, thrift(each[1]), each[1].shapes[0].instance_type),
    )
    options = tuple(option for _, option in ranked)
    status: Status = "needs-quota" if options[0].needs_quota else "available"
    return RegionPlan(region=region.name, status=status, currency=region.currency, options=options)


def _gpus_on(instance: InstanceType) -> int:
    return sum(_MODEL.capacity(resource, instance) for resource in (keys.NVIDIA_GPU, keys.AMD_GPU, keys.GAUDI)) // ONE


def _why_not(matching: Sequence[InstanceType], whole: Sequence[InstanceType], capacity_type: str) -> str:
    if not matching:
        return "No such GPU is offered."
    families = enumerate_briefly({instance.family for instance in whole or matching})
    if whole:
        return f"EC2 does not sell {families} as {capacity_type}."
    return f"Only {families} would match, where Karpenter sees no GPU; `auditor audit` says why."


def _option(region: Region, instance: InstanceType, gpus: int, capacity_type: str) -> Option:
    each = _gpus_on(instance)
    nodes = -(-gpus // each)
    offering = (region.offerings or {}).get(instance.name, ())
    zones = [zone for zone in offering if zone in region.availability_zones] or offering
    price = region.prices.get(instance.name)
    if capacity_type == "spot":
        spot = {
            zone: price
            for zone, price in region.spot_prices.get(instance.name, {}).items()
            if zone in zones or not zones
        }
        # Karpenter takes a zone without a spot price as having no spot.
        zones, price = list(spot) or zones, min(spot.values(), default=None)
    shape = shape_of(
        region,
        instance,
        capacity_type,
        zones=zones,
        nodes=nodes,
        gpus=nodes * each,
        idle_gpus=nodes * each - gpus,
        hourly_cost=None if price is None else nodes * price,
    )
    return option_of(region, [shape], _cautions(region, instance, shape.zones, unpriced=price is None))


def _cautions(region: Region, instance: InstanceType, zones: tuple[str, ...], *, unpriced: bool) -> Iterator[str]:
    if instance.architecture == "arm64":
        yield "needs arm64 images"
    if zones and not set(zones).intersection(region.availability_zones):
        yield "outside the availability zones"
    if unpriced and "capacity-block" in (instance.supported_usage_classes or ()):
        yield "may need a Capacity Block"
