"""The generator alone, on profiles written here."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mppsim.columns.types import BIGINT, DATE, DOUBLE, INTEGER, SMALLINT, TEXT, Kind, SqlType
from mppsim.errors import SqlError
from mppsim.stand_ins.profiles import ColumnProfile, Join, Pattern, TableProfile
from mppsim.stand_ins.rows.generate import stand_ins

BILLION = 10**9


def generated(tables, joins=(), max_rows=20_000, seed=0):
    return {s.profile.name: s.reader.read_all() for s in stand_ins(tables, joins, max_rows, seed)}


def column(profile, rows=BILLION, **options):
    return generated([TableProfile("t", rows, [profile])], **options)["t"][0]


def key(name, count, **fields):
    return ColumnProfile(name, BIGINT, histogram=range(1, count + 2, count // 10), **fields)


def star(**fields):
    """Half of the 100 million customers have bought something."""
    customers = TableProfile("customers", 10**8, [key("id", 10**8, distinct=-1)])
    sales = TableProfile("sales", BILLION, [key("customer", 10**8, distinct=5e7, **fields)])
    return [sales, customers], [Join("sales", ("customer",), "customers", ("id",))]


def test_shares_and_counts_are_as_stated():
    common, bounds = {7: 0.3, -1: 0.1}, [0, 10, 100, 1000, 100_000]
    values = column(ColumnProfile("c", INTEGER, 500, 0.2, 4, common, bounds)).to_pylist()
    counts = Counter(values)
    assert [counts[None], counts[7], counts[-1], len(counts)] == [4000, 6000, 2000, 501]
    rest = [value for value in values if value not in (None, 7, -1)]
    assert np.histogram(rest, np.add(bounds, [0, 1, 1, 1, 1]))[0] == pytest.approx(2000, rel=0.1)


@pytest.mark.parametrize("correlation", [1.0, 0.6, 0.0, -0.9])
def test_clustering(correlation):
    values = column(key("c", 10**6, distinct=-1, correlation=correlation)).to_numpy()
    assert np.corrcoef(values, range(len(values)))[0, 1] == pytest.approx(correlation, abs=0.05)


def test_text_has_its_width_and_lies_between_its_bounds():
    values = column(ColumnProfile("c", TEXT, -0.5, width=41, histogram=["cat", "dog", "owl"]))
    assert pc.mean(pc.utf8_length(values)).as_py() == pytest.approx(40, abs=1)
    assert pc.min_max(values).as_py() == {"min": "cat", "max": "owl"}
    assert pc.count_distinct(values).as_py() == 10_000
    assert pc.sum(pc.less(values, "dog")).as_py() == pytest.approx(10_000, rel=0.02)


def test_constants_and_patterns_occur_at_their_estimated_rates():
    bounds = [f"{letter} {'red' if letter in 'ab' else 'blue'}" for letter in "abcdefghij"]
    asked = {"constants": {"fig"}, "patterns": {Pattern("%red%"), Pattern("x_z%")}}
    values = column(ColumnProfile("c", TEXT, 1000, width=20, histogram=bounds, **asked))
    assert values.to_pylist().count("fig") == pytest.approx(20, abs=2)
    assert pc.mean(pc.match_like(values, "%red%")).as_py() == pytest.approx(0.2, rel=0.1)
    assert 0 < pc.mean(pc.match_like(values, "x_z%")).as_py() < 0.01


def test_joined_columns_share_their_keys_and_keep_their_skew():
    tables = generated(*star(common={12345: 0.25}))
    ids, buyers = tables["customers"][0].to_pylist(), Counter(tables["sales"][0].to_pylist())
    assert (len(set(ids)), len(buyers), buyers[12345]) == (2000, 1000, 5000)
    assert set(buyers) <= set(ids)


def test_a_table_that_nothing_joins_does_not_shrink_the_others():
    tables, joins = star()
    log = TableProfile("log", 1000 * BILLION, [ColumnProfile("line", TEXT)])
    sizes = [table.num_rows for table in generated([log, *tables], joins).values()]
    assert sizes == [20_000, 20_000, 2000]


def test_a_key_that_stands_for_none_finds_no_partner():
    tables = generated(*star(common={-1: 0.5}))
    assert set(tables["sales"][0].to_pylist()) - set(tables["customers"][0].to_pylist()) == {-1}


def test_returns_refer_to_sales_even_if_analyze_saw_fewer_tickets_in_those():
    def table(name, rows, tickets):
        columns = [key("ticket", 10**8, distinct=tickets), key("item", 10**4, distinct=10**4)]
        return TableProfile(name, rows, columns)

    join = Join("sales", ("ticket", "item"), "returns", ("ticket", "item"))
    tables = generated([table("returns", 10**8, 6e7), table("sales", BILLION, 5e7)], [join])
    returned = tables["sales"].join(tables["returns"], join.columns, join_type="left semi")
    assert returned.num_rows / 20_000 == pytest.approx(0.1, abs=0.03)


def test_a_key_of_two_columns_is_unique_and_referred_to():
    def table(name, rows, tickets):
        columns = [key("ticket", 10**8, distinct=tickets), key("item", 1000, distinct=1000)]
        return TableProfile(name, rows, columns, [("ticket", "item")])

    join = Join("sales", ("ticket", "item"), "returns", ("ticket", "item"))
    tables = generated([table("returns", 10**8, -0.6), table("sales", BILLION, -0.1)], [join])
    sales, returns = ({tuple(r.values()) for r in tables[n].to_pylist()} for n in join[::2])
    assert (len(sales), len(returns)) == (20_000, 2000)
    assert returns <= sales


def test_both_columns_of_a_reference_keep_their_skew():
    def table(name, rows, parts, suppliers, *keys):
        columns = [key("part", 10**7, distinct=10**7, common=parts)]
        columns += [key("supplier", 10**6, distinct=10**6, common=suppliers)]
        return TableProfile(name, rows, columns, keys)

    pair = ("part", "supplier")
    lines = table("lines", BILLION, {77: 0.2, 88: 0.1}, {55: 0.12, 66: 0.18})
    offers = table("offers", 4 * 10**7, {}, {}, pair)
    made = generated([lines, offers], [Join("lines", pair, "offers", pair)], 100_000)
    assert made["lines"].join(made["offers"], pair, join_type="left anti").num_rows == 0
    parts, suppliers = (Counter(values.to_pylist()) for values in made["lines"].columns)
    assert [parts[77], parts[88]] == [20_000, 10_000]
    assert [suppliers[55], suppliers[66]] == pytest.approx([12_000, 18_000], rel=0.05)


def test_skew_and_columns_that_follow_each_other():
    columns = [key("a", 1000, distinct=1000, skew=1.0)]
    columns += [key("b", 10**6, distinct=-1, follows="a", correlation=1.0)]
    table = generated([TableProfile("t", 20_000, columns)])["t"].sort_by("b")
    (_, first), (_, second) = Counter(table["a"].to_pylist()).most_common(2)
    assert first / second == pytest.approx(2, rel=0.05)
    assert table["a"].to_pylist() == sorted(table["a"].to_pylist())


def test_wide_rows_are_fewer_or_refused():
    wide = [TableProfile("t", BILLION, [ColumnProfile("c", TEXT, 1, width=2**20)])]
    assert next(stand_ins(wide)).rows == 1024
    with pytest.raises(SqlError, match="would take more than 4 GB"):
        stand_ins(wide, max_rows=10**6)


def test_the_seed_decides_the_rows():
    assert generated(*star(), seed=1) == generated(*star(), seed=1) != generated(*star(), seed=2)


_VALUES = {
    SMALLINT: st.integers(-(2**15), 2**15 - 1),
    BIGINT: st.integers(-(2**63), 2**63 - 1),
    DATE: st.integers(-700_000, 2_000_000),
    DOUBLE: st.floats(),
    SqlType(Kind.BOOLEAN): st.booleans(),
    SqlType(Kind.NUMERIC): st.decimals(-(10**25), 10**25, places=3).map(str),
    SqlType(Kind.NUMERIC, 3, 1): st.decimals(-99, 99, places=1).map(str),
    SqlType(Kind.VARCHAR, 2): st.text("aé%", max_size=2),
    TEXT: st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=5),
}


@st.composite
def any_table(draw, name, types):
    def any_column(name, type):
        values = st.lists(_VALUES[type], max_size=4, unique=True)
        return ColumnProfile(
            name,
            type,
            draw(st.sampled_from([0, 1, 3, 1e9, -0.3, -1])),
            draw(st.sampled_from([0, 0.5, 1])),
            draw(st.sampled_from([0, 1, 30])),
            dict.fromkeys(draw(values), draw(st.sampled_from([0, 0.001, 0.25]))),
            draw(values),
            constants=set(draw(values)),
            patterns={Pattern("%b_")} if type.is_string and draw(st.booleans()) else set(),
        )

    columns = [any_column(name, type) for name, type in zip("ab", types, strict=True)]
    keys = draw(st.sampled_from([[], [("a",)], [("a", "b")]]))
    return TableProfile(name, draw(st.sampled_from([0, 1, 50, BILLION])), columns, keys)


@settings(max_examples=60)
@given(st.data())
def test_statistics_that_contradict_themselves_still_give_valid_rows(data):
    types = st.lists(st.sampled_from(list(_VALUES)), min_size=2, max_size=2)
    first = data.draw(types)
    tables = [data.draw(any_table("t", first))]
    tables += [data.draw(any_table("u", data.draw(st.just(first) | types)))]
    joined = data.draw(st.sampled_from([("a",), ("a", "b")]))
    made = generated(tables, [Join("t", joined, "u", joined)], max_rows=200)
    for table in tables:
        rows = made[table.name]
        assert rows.num_rows <= min(table.rows, 200)
        for names in table.unique_keys:
            keys = rows.select(names).drop_null()
            assert keys.group_by(names).aggregate([]).num_rows == keys.num_rows
        for each in table.columns:
            values = rows[each.name]
            assert each.null_share or not values.null_count
            if each.type.kind is Kind.VARCHAR:
                assert (pc.max(pc.utf8_length(values)).as_py() or 0) <= each.type.length
            elif each.type == SMALLINT:
                values.cast("int16")
