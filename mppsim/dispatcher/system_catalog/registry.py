"""Declaring system tables, and making their rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from mppsim.columns.combine import from_scalars
from mppsim.columns.types import Kind, Scalar, SqlType, array_of
from mppsim.columns.vector import Vector
from mppsim.dispatcher.running.job import LOAD_SOURCE
from mppsim.dispatcher.system_catalog.objects import SYSTEM_TABLES, Objects
from mppsim.dispatcher.system_catalog.viewpoint import Viewpoint
from mppsim.pgwire.oids import ALIASES
from mppsim.plan.tables import Distribution, Policy, Table, TableColumn
from mppsim.sql.names import SYSTEM_SCHEMA

# By column name. A column that is left out is false or 0, or else NULL.
Row = Mapping[str, Scalar]
Rows = Iterable[Row]
RowMaker = Callable[[Objects], Rows]


class _Source(NamedTuple):
    table: Table
    make: RowMaker
    is_live: bool


_SOURCES: dict[int, _Source] = {}  # by oid


def system_rows(oid: int, seen: Viewpoint) -> list[Vector]:
    source = _SOURCES[oid]
    make = partial(_vectors, source, seen)
    return make() if source.is_live else seen.remembered(oid, make)


def _vectors(source: _Source, seen: Viewpoint) -> list[Vector]:
    rows, vectors = list(source.make(Objects(seen))), []
    for column in source.table.columns:
        absent = 0 if column.type.is_integer or column.type.kind is Kind.BOOLEAN else None
        vectors.append(from_scalars([row.get(column.name, absent) for row in rows], column.type))
    return vectors


def as_vectors(rows: Sequence[Sequence[Scalar]], columns: Sequence[TableColumn]) -> list[Vector]:
    return [from_scalars([row[at] for row in rows], c.type) for at, c in enumerate(columns)]


def system_table(
    columns: str, schema: str = SYSTEM_SCHEMA, *, name: str = "", is_live: bool = False
) -> Callable[[RowMaker], RowMaker]:
    """Declares a table, by default with the function's name. `columns` is like "a b integer,
    c text[]". The rows are cached for each snapshot, unless the table `is_live`."""
    declared = tuple(
        TableColumn(column, _type(kind))
        for *names, kind in map(str.split, columns.split(","))
        for column in names
    )

    def register(make: RowMaker) -> RowMaker:
        oid, place = LOAD_SOURCE + 1 + len(SYSTEM_TABLES), Distribution(Policy.COORDINATOR)
        table = Table(oid, schema, name or make.__name__, declared, place)
        SYSTEM_TABLES[schema, table.name] = table
        _SOURCES[oid] = _Source(table, make, is_live)
        return make

    return register


live_table = partial(system_table, is_live=True)


def empty_table(name: str, columns: str) -> None:
    """Declares the catalog of a kind of object that mppsim does not have."""
    system_table(columns, name=name)(lambda objects: ())


def _type(name: str) -> SqlType:
    if name.endswith("[]"):
        return array_of(_type(name[:-2]))
    return ALIASES.get(name) or SqlType(Kind[name.upper()])
