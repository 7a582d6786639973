import pytest
from msgspec.structs import replace

import auditor
from auditor.model.instance import MemoryInfo
from auditor.model.region import Zone
from auditor.output.diff import diff_text
from tests.made_up import TOKYO, catalog, edited, projected, region, with_gpu, withdrawn


def changes(old, new):
    return [(each.kind, each.severity, each.subject) for each in auditor.diff(catalog(old), catalog(new)).changes]


def test_a_catalog_does_not_differ_from_itself():
    result = auditor.diff(auditor.load_catalog(), auditor.load_catalog())
    assert result.changes == ()
    assert diff_text(result).startswith("Nothing changed in 30 regions.")


def test_losing_an_accelerator_is_a_warning_and_losing_an_ordinary_type_is_not():
    assert changes(region("g4dn.xlarge", "g5.xlarge", "m5.large"), region("g4dn.xlarge", "c5.large")) == [
        ("type-removed", "warning", "g5.xlarge"),
        ("type-removed", "info", "m5.large"),
        ("type-added", "info", "c5.large"),
    ]


def test_the_day_that_ec2_counts_g6f_is_news():
    old = region("g6f.large")
    result = auditor.diff(catalog(old), catalog(edited(old, "*", lambda each: with_gpu(each, count=1))))
    assert [(each.kind, each.severity, each.rule) for each in result.changes] == [
        ("gpu-changed", "warning", None),
        ("anomaly-gone", "warning", "gpu-count-zero"),
    ]
    assert result.changes[0].message == "EC2 changed Count from 0 to 1."


def test_a_new_type_brings_its_anomalies_as_news():
    assert changes(region("g4dn.xlarge"), region("g4dn.xlarge", "g6f.large")) == [
        ("anomaly-new", "error", "g6f.large"),
        ("type-added", "info", "g6f.large"),
    ]


def test_a_type_that_loses_its_description_or_some_memory_has_changed():
    old = region("g4dn.xlarge", "g4dn.2xlarge")
    new = edited(old, "g4dn.xlarge", lambda each: replace(each, gpu_info=None))
    new = edited(new, "g4dn.2xlarge", lambda each: with_gpu(each, memory_info=MemoryInfo(15360)))
    found = auditor.diff(catalog(old), catalog(new)).changes
    assert [each.message for each in found if each.kind == "gpu-changed"] == [
        "EC2 changed SizeInMiB from 16384 to 15360.",
        "EC2 changed the kind of accelerator from gpu to none.",
    ]


def test_a_lost_zone_is_named_by_id_and_by_name():
    old = region("g4dn.xlarge", "g4dn.2xlarge")
    [change] = auditor.diff(catalog(old), catalog(withdrawn(old, "g4dn.xlarge", f"{TOKYO}c"))).changes
    assert (change.kind, change.zones) == ("zone-removed", ("apne1-az1",))
    assert f"{TOKYO}c (apne1-az1)" in change.message


def test_another_accounts_zone_names_are_no_change():
    old = region("g6.*")
    swap = {f"{TOKYO}a": f"{TOKYO}d", f"{TOKYO}d": f"{TOKYO}a"}
    new = replace(
        old,
        zones=tuple(replace(zone, name=swap.get(zone.name, zone.name)) for zone in old.zones),
        offerings={name: tuple(swap.get(zone, zone) for zone in zones) for name, zones in old.offerings.items()},
    )
    assert new.offerings != old.offerings
    assert changes(old, new) == []


def test_zones_go_by_name_when_one_side_has_no_ids():
    old = region("g6.*")
    assert changes(old, replace(old, zones=tuple(Zone(zone.name) for zone in old.zones))) == []


def test_what_one_side_does_not_know_has_not_changed():
    whole = region("g*", "trn*", "inf*", "m5.*", name="us-east-2", prices={"g6.xlarge": 0.8})
    bare = replace(edited(whole, "*", projected), offerings=None, zones=(), prices={})
    assert changes(whole, bare) == changes(bare, whole) == []


def test_a_region_that_was_not_collected_is_not_removed():
    both = catalog(region("g6.*"), region("g6.*", name="us-east-1"), region("g6.*", name="us-west-2"))
    result = auditor.diff(both, catalog(region("g6.*"), missing={"us-east-1": "denied"}))
    assert result.changes == ()
    assert (result.not_compared, result.missing_regions) == (("us-east-1", "us-west-2"), ("us-east-1",))
    assert "Not compared" in diff_text(result)


def test_catalogs_with_no_region_in_common_are_refused():
    with pytest.raises(auditor.AuditorError, match="no region to compare"):
        auditor.diff(catalog(region("g6.*")), catalog(region("g6.*", name="us-east-1")))


def test_a_region_that_neither_catalog_has_is_refused():
    with pytest.raises(auditor.AuditorError, match="no data for region 'mars-1'"):
        auditor.diff(catalog(region("g6.*")), catalog(region("g6.*")), regions=[TOKYO, "mars-1"])


def test_the_same_change_in_two_regions_is_one():
    names = (TOKYO, "us-east-1")
    old = catalog(*(region("g4dn.xlarge", "m5.large", name=name) for name in names))
    [change] = auditor.diff(old, catalog(*(region("g4dn.xlarge", name=name) for name in names))).changes
    assert change.regions == names


def test_prices_move_and_spot_drift_does_not():
    def priced(on_demand, spot, **more):
        return region("g6.xlarge", prices={"g6.xlarge": on_demand}, spot_prices={"g6.xlarge": {"a": spot}}, **more)

    [change] = auditor.diff(catalog(priced(1.0, 0.5)), catalog(priced(0.9, 0.55))).changes
    assert (change.message, change.before, change.after) == ("On-demand price fell 10.0%.", 1.0, 0.9)
    assert changes(priced(1.0, 0.5), priced(1.0, 0.75)) == [("price-changed", "info", "g6.xlarge")]
    assert changes(priced(1.0, 0.5), priced(7.0, 3.5, currency="CNY")) == []


def test_many_moved_prices_are_one_line_unless_all_are_asked_for():
    old = region("m5.*")
    old, new = (replace(old, prices={each.name: price for each in old.types}) for price in (1.0, 1.1))
    result = auditor.diff(catalog(old), catalog(new))
    assert f"{len(old.types)} prices moved by +10.0%." in diff_text(result)
    assert diff_text(result, verbose=True).count("It was 1.0 an hour and is 1.1.") == len(old.types)


def test_snapshots_given_the_wrong_way_round_are_pointed_out():
    earlier, later = catalog(region("g6.xlarge")), catalog(region("g6.xlarge"))
    later.info = replace(later.info, collected_at="2026-12-21T06:00:00Z")
    assert "reversed" in diff_text(auditor.diff(later, earlier))
    assert "reversed" not in diff_text(auditor.diff(earlier, later))


def test_one_incomplete_record_does_not_hide_news_of_the_others():
    old = edited(region("g4dn.xlarge", "g5.xlarge", "m5.large"), "m5.large", projected)
    assert ("anomaly-new", "warning", "g5.xlarge") in changes(old, withdrawn(old, "g5.xlarge", f"{TOKYO}c"))
