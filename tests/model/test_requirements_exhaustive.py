"""The requirement algebra against brute force, over every combination of up to three small expressions."""

from itertools import product

from auditor.model.requirements import allowed_members, merge, requirement_of
from auditor.model.selectors import Expression

LISTS = [("1",), ("3",), ("1", "2"), ("2", "a"), ("a",)]
EXPRESSIONS = [
    *(Expression("k", operator, values) for operator in ("In", "NotIn") for values in LISTS),
    *(Expression("k", operator) for operator in ("Exists", "DoesNotExist")),
    *(Expression("k", operator, (bound,)) for operator in ("Gt", "Lt", "Gte", "Lte") for bound in "123"),
]
VALUES = ["-1", "0", "1", "2", "02", "3", "4", "a", "b", ""]
"""Each value that an expression names, and one from each stretch between and beyond them."""


def allowed(requirement):
    return {value for value in VALUES if requirement.allows(value)}


def matching(*expressions):
    return {value for value in VALUES if all(each.matches({"k": value}) for each in expressions)}


def test_a_merge_allows_exactly_the_values_that_kubernetes_matches():
    for size in (1, 2, 3):
        for expressions in product(EXPRESSIONS, repeat=size):
            assert allowed(merge(expressions)["k"]) == matching(*expressions), expressions


def test_the_order_of_two_requirements_does_not_matter():
    for first, second in product(map(requirement_of, EXPRESSIONS), repeat=2):
        assert first & second == second & first


def test_two_requirements_overlap_if_a_value_or_a_missing_label_meets_both():
    for first, second in product(EXPRESSIONS, repeat=2):
        expected = bool(matching(first, second)) or (first.matches({}) and second.matches({}))
        assert requirement_of(first).overlaps(requirement_of(second)) == expected, (first, second)


def test_a_mask_holds_the_members_whose_label_is_allowed():
    masks = {value: 1 << index for index, value in enumerate([*VALUES, None])}
    for expressions in product(EXPRESSIONS, repeat=2):
        requirement = merge(expressions)["k"]
        assert allowed_members(requirement, masks) == sum(masks[each] for each in masks if requirement.allows(each))
