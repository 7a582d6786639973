"""Where each GPU family is offered."""

from collections.abc import Iterator

from auditor.model.instance import InstanceType
from auditor.model.region import Region
from auditor.results.report import Availability


def availability(region: Region) -> Iterator[Availability]:
    """An entry for each GPU family that the region offers."""
    families: dict[str, list[InstanceType]] = {}
    for instance in region.types:
        if instance.gpu_info:
            families.setdefault(instance.family, []).append(instance)
    for family, sizes in families.items():
        offering = {zone for instance in sizes for zone in (region.offerings or {}).get(instance.name, ())}
        yield Availability(
            region=region.name,
            family=family,
            gpu_name=next((gpu.name for instance in sizes for gpu in instance.gpus if gpu.name), None),
            instance_types=tuple(instance.name for instance in sizes),
            zones=None if region.offerings is None else tuple(sorted(offering.intersection(region.availability_zones))),
            zones_in_region=len(region.availability_zones),
        )
