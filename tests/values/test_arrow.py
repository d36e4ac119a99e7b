"""Arrow arrays of every accepted type become vectors, and come back the same."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from mppsim.columns.arrow_types import sql_type_of
from mppsim.columns.types import DATE, SMALLINT, TEXT, Kind, SqlType
from mppsim.errors import SqlError
from mppsim.values.arrow import from_arrow, to_arrow

SAMPLES = {
    pa.bool_(): [True, False],
    pa.int8(): [-128, 127],
    pa.uint32(): [0, 2**32 - 1],
    pa.uint64(): [0, 2**64 - 1],
    pa.float32(): [1.5, float("-inf")],
    pa.decimal32(5, 1): [Decimal("-1.5"), Decimal("9999.9")],
    pa.decimal128(15, 2): [Decimal("-0.01"), Decimal("12.50")],
    pa.decimal128(38, 4): [Decimal("-1e33"), Decimal("0.0001")],
    pa.decimal256(60, 0): [Decimal("-1e59"), Decimal(7)],
    pa.string(): ["", "añ€"],
    pa.string_view(): ["short", "longer than twelve bytes"],
    pa.dictionary(pa.int8(), pa.string()): ["x", "y"],
    pa.date64(): [date(1, 1, 1), date(2020, 2, 29)],
    pa.time32("ms"): [time(0, 0), time(23, 59, 59, 999000)],
    pa.timestamp("ns"): [datetime(1969, 12, 31, 1, 2, 3, 4), datetime(2020, 1, 1)],
    pa.timestamp("s", "Asia/Tokyo"): [datetime(2020, 1, 1, tzinfo=UTC)],
    pa.month_day_nano_interval(): [pa.MonthDayNano([-1, 2, 3000])],
}


@pytest.mark.parametrize("arrow_type", SAMPLES, ids=str)
def test_values_survive(arrow_type):
    values, type = [None, *SAMPLES[arrow_type]], sql_type_of(arrow_type)
    array = pa.array(values * 2, arrow_type)
    for part in (array, array[2:], array[:0], array[:1], pa.chunked_array([array[1:], array])):
        back = to_arrow(from_arrow(part, type), type)
        back.validate(full=True)
        assert back.to_pylist() == part.to_pylist()


@pytest.mark.parametrize(
    ("values", "type", "message"),
    [
        ([40000], SMALLINT, "smallint out of range"),
        ([1], DATE, "cannot load values of type bigint"),
        (["a\0"], TEXT, "invalid byte sequence"),
        (["abc"], SqlType(Kind.VARCHAR, 2), "value too long"),
        ([Decimal("99.95")], SqlType(Kind.NUMERIC, 3, 1), "numeric field overflow"),
    ],
)
def test_values_that_do_not_fit_are_refused(values, type, message):
    with pytest.raises(SqlError, match=message):
        from_arrow(pa.array(values), type)
