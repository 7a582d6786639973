from datetime import UTC, datetime, timedelta

import pytest

from auditor.catalog.selectors import resolve_node_class
from auditor.model.karpenter import NodeClass, Reservation, SelectorTerm, Subnet

TOKYO = "ap-northeast-1"


def tags(**pairs):
    return [{"Key": key, "Value": value} for key, value in pairs.items()]


@pytest.fixture(autouse=True)
def resources(aws):
    aws.account.subnets = [
        {"SubnetId": f"subnet-{n}", "AvailabilityZone": TOKYO + letter, "AvailabilityZoneId": letter, "Tags": tagged}
        for n, (letter, tagged) in enumerate(
            [("a", tags(team="ml", tier="private")), ("a", tags(team="ml")), ("c", tags(team="ml")), ("d", tags(x="y"))]
        )
    ]
    common = {
        "InstanceType": "p5.48xlarge",
        "AvailabilityZone": f"{TOKYO}c",
        "AvailableInstanceCount": 2,
        "State": "active",
        "OwnerId": "1",
        "InstanceMatchCriteria": "targeted",
        "Tags": tags(team="ml"),
    }
    block = {"ReservationType": "capacity-block", "EndDate": datetime.now(UTC) + timedelta(minutes=30)}
    variations = [{}, block, {"State": "scheduled"}, {"OwnerId": "2", "InstanceMatchCriteria": "open"}]
    aws.account.reservations = [common | one | {"CapacityReservationId": f"cr-{n}"} for n, one in enumerate(variations)]


def resolve(warn=print, **fields):
    return resolve_node_class(NodeClass("EC2NodeClass/gpu", **fields), TOKYO, None, warn)


@pytest.mark.parametrize(
    ("terms", "letters"),
    [
        ([SelectorTerm(tags={"team": "ml"})], "ac"),
        ([SelectorTerm(tags={"team": "m*", "tier": "*"})], "a"),
        ([SelectorTerm(tags={"tier": "*"}), SelectorTerm(id="subnet-3")], "ad"),
        ([SelectorTerm(tags={"team": "web"})], ""),
    ],
)
def test_all_of_a_terms_tags_must_hold_and_any_term(terms, letters):
    assert resolve(subnet_terms=tuple(terms)).subnets == tuple(Subnet(TOKYO + letter, letter) for letter in letters)


@pytest.mark.parametrize(
    ("terms", "numbers"),
    [
        ([SelectorTerm(tags={"team": "ml"}), SelectorTerm(id="cr-0")], "013"),
        ([SelectorTerm(tags={"team": "ml"}, owner="2")], "3"),
        ([SelectorTerm(match_criteria="open")], "3"),
        ([SelectorTerm(id="cr-gone"), SelectorTerm(id="cr-2"), SelectorTerm(id="cr-0")], "0"),
    ],
)
def test_only_active_reservations_match(terms, numbers):
    assert [one.id for one in resolve(reservation_terms=tuple(terms)).reservations] == [f"cr-{n}" for n in numbers]


def test_a_block_in_its_last_forty_minutes_is_expiring():
    expected = Reservation("cr-1", "p5.48xlarge", f"{TOKYO}c", "capacity-block", expiring=True, available=2)
    assert resolve(reservation_terms=(SelectorTerm(id="cr-1"),)).reservations == (expected,)


def test_a_denial_keeps_the_status_and_warns(aws):
    aws.fail("UnauthorizedOperation", action="ec2:DescribeSubnets")
    warnings, status = [], (Subnet(f"{TOKYO}d"),)
    assert resolve(warnings.append, subnet_terms=(SelectorTerm(id="subnet-0"),), subnets=status).subnets == status
    assert warnings[0].startswith("the subnets of EC2NodeClass/gpu are unknown: ec2:DescribeSubnets is denied")


def test_a_placeholder_is_not_looked_up(aws):
    assert resolve(subnet_terms=(SelectorTerm(tags={"karpenter.sh/discovery": "${CLUSTER}"}),)).subnets is None
    assert aws.calls == []
