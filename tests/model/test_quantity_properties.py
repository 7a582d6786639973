import contextlib
import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.model.quantity import format_quantity, parse_quantity

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
SUFFIXES = {
    **{name: Fraction(1000) ** power for power, name in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{name}i": 1024**power for power, name in enumerate("KMGTPE", 1)},
    **{f"e{power}": Fraction(10) ** power for power in (-7, -1, 0, 3, 30)},
}


@seeded
@given(st.integers(0, 10**12), st.integers(0, 10**6), st.sampled_from(list(SUFFIXES)))
def test_a_quantity_is_its_exact_value_rounded_up_to_a_thousandth(whole, fraction, suffix):
    number = f"{whole}.{fraction:06}"
    exact = min(Fraction(number) * SUFFIXES[suffix], 2**63 - 1)
    assert parse_quantity(number + suffix) == math.ceil(exact * 1000) == -parse_quantity(f"-{number}{suffix}")


@seeded
@given(st.integers(0, 10**15))
def test_what_is_written_reads_back(thousandths):
    assert parse_quantity(format_quantity("cpu", thousandths)) == thousandths


@seeded
@given(st.text("0123456789+-.eEiKkMGmn _") | st.text() | st.floats() | st.integers())
def test_anything_is_read_within_bounds_or_refused(value):
    with contextlib.suppress(ValueError):
        assert abs(parse_quantity(value)) < 2**63 * 1000


@pytest.mark.parametrize("value", ["", "1K", "1_000", "NaN", "1e3Mi", "16GB", "1 Gi", "\u0661", True, None, math.inf])
def test_what_kubectl_refuses_is_refused(value):
    with pytest.raises(ValueError, match="a quantity"):
        parse_quantity(value)
