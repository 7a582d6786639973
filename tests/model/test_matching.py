"""The corners of matching: contradictions, undefined and older keys, empty selectors, and tolerations."""

import pytest

from auditor.model import keys
from auditor.model.requirements import clash, merge
from auditor.model.selectors import Expression, NodeTerm, selects
from auditor.model.taints import Taint, Toleration, untolerated


def test_a_contradiction_reads_as_does_not_exist():
    merged = merge([Expression("key", "In", ("a",)), Expression("key", "In", ("b",))])["key"]
    assert (str(merged), merged.allows(None)) == ("DoesNotExist", True)


@pytest.mark.parametrize(
    ("key", "operator", "compatible"),
    [("team", "In", False), ("team", "Exists", False), ("team", "NotIn", True), (keys.ZONE, "In", True)],
)
def test_a_key_that_is_not_offered_passes_if_it_is_well_known_or_negative(key, operator, compatible):
    assert (clash({}, merge([Expression(key, operator, ("a",))]), keys.WELL_KNOWN) is None) == compatible


def test_an_older_key_merges_with_its_successor():
    older = Expression("beta.kubernetes.io/arch", "NotIn", ("arm64",))
    merged = merge([older, Expression(keys.ARCH, "In", ("amd64", "arm64"))])
    assert {key: str(each) for key, each in merged.items()} == {keys.ARCH: "In [amd64]"}


def test_karpenters_domains_are_restricted_but_for_the_well_known_keys():
    restricted = [keys.HOSTNAME, keys.NODE_CLASS, "team.karpenter.sh/x"]
    assert (
        list(filter(keys.is_restricted, [*restricted, "notkarpenter.sh/x", "karpenter.sh", keys.NODEPOOL]))
        == restricted
    )


def test_an_empty_selector_matches_all_and_an_empty_term_or_an_absent_selector_nothing():
    assert (selects((), {}), NodeTerm().matches({}), selects(None, {})) == (True, False, False)


@pytest.mark.parametrize(
    ("toleration", "tolerates"),
    [
        (Toleration("team", value="ml"), True),
        (Toleration("team"), False),
        (Toleration("team", "Exists"), True),
        (Toleration("team", "Exists", effect="NoExecute"), False),
        (Toleration(operator="Exists"), True),
        (Toleration("other", "Exists"), False),
    ],
)
def test_a_toleration_must_match_key_value_and_effect(toleration, tolerates):
    soft = Taint("spare", effect="PreferNoSchedule")
    assert untolerated([Taint("team", "ml"), soft], [toleration]) == [Taint("team", "ml")] * (not tolerates)
