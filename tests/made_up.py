"""Small catalogs for the tests of audit, export, diff, plan and report: real records, changed as a test needs."""

from fnmatch import fnmatch

from click.testing import CliRunner
from msgspec.structs import replace

from auditor.catalog.catalog import Catalog
from auditor.catalog.load import open_catalog
from auditor.cli.main import main
from auditor.model.instance import Device, GpuInfo, InstanceType
from auditor.results.common import CatalogInfo

TOKYO = "ap-northeast-1"


def record(name, /, **changes):
    """A type as us-east-1 describes it."""
    found = next(each for each in open_catalog().region("us-east-1").types if each.name == name)
    return replace(found, **changes)


def with_gpu(instance, **changes):
    """The type with fields of its GPU changed."""
    gpu = replace(instance.gpus[0], **changes)
    return replace(instance, gpu_info=replace(instance.gpu_info, devices=(gpu,)))


def projected(instance):
    """What a `--query` for the name, GPU model, GPU count and total memory leaves of a type."""
    gpus = tuple(Device(name=gpu.name, count=gpu.count) for gpu in instance.gpus)
    return InstanceType(instance.name, gpu_info=GpuInfo(gpus, instance.gpu_info.total_mib) if gpus else None)


def region(*patterns, name=TOKYO, **changes):
    """A bundled region with only the types that match."""
    whole = open_catalog().region(name)
    types = tuple(each for each in whole.types if any(fnmatch(each.name, pattern) for pattern in patterns))
    offerings = {each.name: whole.offerings[each.name] for each in types}
    return replace(whole, **{"types": types, "offerings": offerings, **changes})


def edited(place, pattern, change):
    """The region with a change made to each type that matches."""
    return replace(place, types=tuple(change(each) if fnmatch(each.name, pattern) else each for each in place.types))


def withdrawn(place, pattern, zone):
    """The region with the types that match no longer offered in the zone."""
    offerings = {
        name: tuple(each for each in zones if each != zone or not fnmatch(name, pattern))
        for name, zones in place.offerings.items()
    }
    return replace(place, offerings=offerings)


def catalog(*regions, missing=None):
    return Catalog.of(regions, CatalogInfo("snapshot", "2026-12-14T06:00:00Z", "made up"), missing)


def cli(*arguments, exit_code=0, **options):
    """Run a command in this process, and return its standard output."""
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False, **options)
    assert result.exit_code == exit_code, result.output
    return result.stdout_bytes.decode() if exit_code != 2 else result.stderr
