"""Whether two answers to a query are the same, allowing what SQL leaves open."""

import csv
import math
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path

import postgast
import pyarrow as pa

Value = int | float | str | None
Row = tuple[Value, ...]

_TOLERANCE = 1e-9
_CSV_NULL = "\\N"


def table_rows(table: pa.Table) -> list[Row]:
    columns = [[_plain(value) for value in column.to_pylist()] for column in table.columns]
    return list(zip(*columns, strict=True))


def _plain(value: object) -> Value:
    if isinstance(value, bool):
        return "t" if value else "f"
    if isinstance(value, int) or (isinstance(value, Decimal) and value.as_tuple().exponent == 0):
        return int(value)
    if isinstance(value, float | Decimal):
        return "NaN" if math.isnan(value) else float(value)
    return None if value is None else str(value)


def csv_rows(path: Path, schema: pa.Schema) -> list[Row]:
    """Read an answer file: a header, and \\N for NULL. `schema` says which columns are numbers."""
    numbers = {position for position, type in enumerate(schema.types) if _is_number(type)}
    with path.open(newline="", encoding="utf-8") as file:
        return [
            tuple(
                _csv_value(text, position in numbers) for position, text in enumerate(row or [""])
            )
            for row in list(csv.reader(file))[1:]
        ]


def _is_number(type: pa.DataType) -> bool:
    return pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type)


def _csv_value(text: str, is_number: bool) -> Value:
    if text == _CSV_NULL:
        return None
    try:
        return _plain(Decimal(text)) if is_number else text
    except InvalidOperation:
        return text


def difference(sql: str, answer: pa.Table, expected: Sequence[Row]) -> str:
    """What is wrong with `answer`, or "". Rows that tie under ORDER BY may swap."""
    rows = table_rows(answer)
    if len(rows) != len(expected):
        return f"wrong answer: {len(rows)} rows, expected {len(expected)}"
    if all(map(_same, rows, expected)):
        return ""
    keys, ties_may_be_cut = _ordering(sql, answer.column_names)
    for row, wanted in zip(rows, expected, strict=True):
        if len(row) != len(wanted) or not _same(_pick(row, keys), _pick(wanted, keys)):
            return f"wrong answer: {row}, expected {wanted}"
    end = len(rows)
    while ties_may_be_cut and end and _same(_pick(rows[end - 1], keys), _pick(rows[-1], keys)):
        end -= 1
    for row, wanted in zip(_sorted(rows[:end]), _sorted(expected[:end]), strict=True):
        if not _same(row, wanted):
            return f"wrong answer: {row}, expected {wanted}"
    return ""


def disagreement(sql: str, answer: pa.Table, expected: pa.Table) -> str:
    """As `difference`, for two answers of one engine, which Arrow can mostly compare at once."""
    if answer.equals(expected) or _in_order(answer).equals(_in_order(expected)):
        return ""
    return difference(sql, answer, table_rows(expected))


def _in_order(table: pa.Table) -> pa.Table:
    names = [str(position) for position in range(table.num_columns)]
    keys = [
        (name, "ascending")
        for name, type in zip(names, table.schema.types, strict=True)
        if not (pa.types.is_nested(type) or pa.types.is_interval(type) or pa.types.is_null(type))
    ]
    return table.rename_columns(names).sort_by(keys) if keys else table


def _ordering(sql: str, names: list[str]) -> tuple[list[int], bool]:
    """The leading sort keys that are output columns, and whether LIMIT may cut their ties."""
    select = postgast.parse(sql).stmts[-1].stmt.select_stmt
    keys = []
    for item in select.sort_clause:
        node = item.sort_by.node
        name = node.column_ref.fields[-1].string.sval if node.HasField("column_ref") else None
        if node.a_const.HasField("ival"):
            keys.append(node.a_const.ival.ival - 1)
        elif name is not None and names.count(name) == 1:
            keys.append(names.index(name))
        else:
            return keys, False
    return keys, bool(keys) and select.HasField("limit_count")


def _pick(row: Row, positions: Sequence[int]) -> Row:
    return tuple(row[position] for position in positions)


def _same(left: Row, right: Row) -> bool:
    return len(left) == len(right) and all(map(_same_value, left, right))


def _same_value(a: Value, b: Value) -> bool:
    """Two integers must be equal: a large count that misses one row is within the tolerance."""
    if isinstance(a, int | float) and isinstance(b, int | float) and float in (type(a), type(b)):
        return math.isclose(a, b, rel_tol=_TOLERANCE)
    return a == b


def _sorted(rows: Sequence[Row]) -> list[Row]:
    """In an order that differences within the tolerance are unlikely to change."""

    def key(row: Row) -> tuple[list[str], list[int]]:
        rounded = [f"{v + 0:.7e}" if isinstance(v, int | float) else repr(v) for v in row]
        return rounded, [v for v in row if isinstance(v, int)]

    return sorted(rows, key=key)
