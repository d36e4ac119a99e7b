"""Both forms of numeric against Python's exact fractions."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mppsim.columns import numeric
from mppsim.errors import SqlError
from mppsim.values import arithmetic

decimals = st.builds(
    lambda digits, scale: Decimal(f"{digits}e-{scale}"),
    st.integers(-(10**40), 10**40) | st.integers(-(2**63), 2**63 - 1) | st.integers(-99, 99),
    st.sampled_from([0, 0, 2, 19, 25]),
)
columns = st.lists(decimals, min_size=1, max_size=12)


@given(columns)
def test_each_value_keeps_the_digits_it_shows(numbers):
    kept = numeric.to_decimals(numeric.from_decimals(numbers))
    assert [f"{number:f}" for number in kept] == [f"{number:f}" for number in numbers]


@given(columns)
def test_a_word_does_not_depend_on_the_other_rows(numbers):
    alone = [numeric.numeric_words(numeric.from_decimals([number]))[0] for number in numbers]
    assert numeric.numeric_words(numeric.from_decimals(numbers)).tolist() == alone


@given(columns)
def test_order_words_sort_the_values(numbers):
    order = np.lexsort(numeric.order_words(numeric.from_decimals(numbers))[::-1])
    assert [numbers[row] for row in order] == sorted(numbers)


@given(st.lists(st.tuples(decimals, st.integers(0, 2), st.booleans()), min_size=1))
def test_sums_are_exact_and_skip_nulls(rows):
    numbers, groups, nulls = zip(*rows, strict=True)
    vector = numeric.from_decimals(numbers, np.array(nulls))
    sums = numeric.sum_by_group(vector, np.array(groups, np.uint32), 4)
    for group, total in enumerate(numeric.to_decimals(sums)):
        members = [Fraction(n) for n, own, null in rows if own == group and not null]
        assert (Fraction(total), sums.nulls[group]) == (sum(members), not members)


def test_too_many_digits_are_an_error():
    large = numeric.from_decimals([Decimal(9 * 10**75)])
    for operation in (arithmetic.add, arithmetic.multiply):
        with pytest.raises(SqlError, match="overflows numeric format"):
            operation(large, large)
