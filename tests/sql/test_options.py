"""The options that say how large a table is on the cluster of a prediction."""

import pytest

from mppsim.errors import SqlError, SqlState
from tests.support.catalog import MemoryCatalog


def test_set_and_reset():
    catalog = MemoryCatalog(
        "CREATE TABLE t (a int, b int) WITH (appendonly=true, orientation=row, target_rows=1e15,"
        " stand_in) DISTRIBUTED BY (a); ALTER TABLE t ALTER b SET (target_distinct = 5000000000)"
    )
    table = catalog.relation("public", "t")
    assert (table.target_rows, table.stand_in) == (10**15, True)
    assert [column.target_distinct for column in table.columns] == [None, 5 * 10**9]
    catalog.define(
        "ALTER TABLE t RESET (target_rows), SET (stand_in = off), ALTER b RESET (target_distinct)"
    )
    table = catalog.relation("public", "t")
    assert (table.target_rows, table.stand_in) == (None, False)
    assert table.columns[1].target_distinct is None


@pytest.mark.parametrize(
    "option",
    ["target_rows = -1", "target_rows = 1.5", "target_rows = 2e15", "target_rows", "stand_in = 7"],
)
def test_bad_value(option):
    with pytest.raises(SqlError, match="invalid value for option") as caught:
        MemoryCatalog(f"CREATE TABLE t (a int); ALTER TABLE t SET ({option})")
    assert caught.value.state is SqlState.INVALID_PARAMETER_VALUE
