"""Declaring system tables, and making their rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from mppsim.columns.combine import from_scalars
from mppsim.columns.types import Kind, Scalar, SqlType, array_of
from mppsim.columns.vector import Vector
from mppsim.dispatcher.running.job import LOAD_SOURCE
from mppsim.dispatcher.system_catalog.viewpoint import Viewpoint
from mppsim.pgwire.oids import ALIASES
from mppsim.plan.tables import Distribution, Policy, Table, TableColumn
from mppsim.sql.names import SYSTEM_SCHEMA

# By column name. A column that is left out is false or 0, or else NULL.
Row = Mapping[str, Scalar]
Rows = Iterable[Row]
RowMaker = Callable[[Viewpoint], Rows]

SYSTEM_TABLES: dict[tuple[str, str], Table] = {}  # by schema and name
_ROW_MAKERS: dict[int, tuple[Table, RowMaker]] = {}
_LIVE: set[int] = set()


def on_coordinator(
    oid: int, name: str, columns: Iterable[TableColumn], schema: str = SYSTEM_SCHEMA
) -> Table:
    return Table(oid, schema, name, tuple(columns), Distribution(Policy.COORDINATOR))


def system_rows(oid: int, seen: Viewpoint) -> list[Vector]:
    if oid in _LIVE:
        return _vectors(oid, seen)
    return seen.remembered(oid, lambda: _vectors(oid, seen))


def _vectors(oid: int, seen: Viewpoint) -> list[Vector]:
    table, make = _ROW_MAKERS[oid]
    rows, vectors = list(make(seen)), []
    for column in table.columns:
        absent = 0 if column.type.is_integer or column.type.kind is Kind.BOOLEAN else None
        vectors.append(from_scalars([row.get(column.name, absent) for row in rows], column.type))
    return vectors


def as_vectors(rows: Sequence[Sequence[Scalar]], columns: Sequence[TableColumn]) -> list[Vector]:
    return [from_scalars([row[at] for row in rows], c.type) for at, c in enumerate(columns)]


def system_table(columns: str, schema: str = SYSTEM_SCHEMA) -> Callable[[RowMaker], RowMaker]:
    """Declares a table with the function's name. `columns` is like "a b integer, c text[]"."""

    def register(make: RowMaker) -> RowMaker:
        _declare(schema, make.__name__, columns, make)
        return make

    return register


def live_table(columns: str) -> Callable[[RowMaker], RowMaker]:
    """As `system_table`, for one whose rows can change while the snapshot does not."""

    def register(make: RowMaker) -> RowMaker:
        _LIVE.add(_declare(SYSTEM_SCHEMA, make.__name__, columns, make))
        return make

    return register


def empty_table(name: str, columns: str) -> None:
    """Declares the catalog of a kind of object that mppsim does not have."""
    _declare(SYSTEM_SCHEMA, name, columns, lambda seen: ())


def _type(name: str) -> SqlType:
    if name.endswith("[]"):
        return array_of(_type(name[:-2]))
    return ALIASES.get(name) or SqlType(Kind[name.upper()])


def _declare(schema: str, name: str, columns: str, make: RowMaker) -> int:
    declared = [
        TableColumn(column, _type(kind))
        for *names, kind in map(str.split, columns.split(","))
        for column in names
    ]
    table = on_coordinator(LOAD_SOURCE + 1 + len(SYSTEM_TABLES), name, declared, schema)
    SYSTEM_TABLES[schema, name] = table
    _ROW_MAKERS[table.oid] = (table, make)
    return table.oid
