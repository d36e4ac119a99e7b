"""Checking constraints against stored rows, each with a query that finds a violation."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mppsim.columns.combine import to_scalars
from mppsim.columns.formatting import to_text
from mppsim.columns.types import BIGINT, TEXT
from mppsim.columns.vector import Vector
from mppsim.dispatcher.dispatch import run
from mppsim.errors import SqlError, SqlState
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Constant, conjunction, predicate
from mppsim.plan.query import ColumnIds, Query
from mppsim.plan.tables import Table, UniqueKey
from mppsim.storage.summary import Summary

if TYPE_CHECKING:
    from mppsim.dispatcher.session import Session

_EXACT_IN_A_FLOAT = 2**53


def check_unique(
    session: "Session", table: Table, key: UniqueKey, new_rows: Summary | None = None
) -> None:
    """With a summary of the rows just added, only keys in their range are looked at."""
    ids = ColumnIds()
    scan = _scan(table, key.columns, ids)
    conditions = [predicate("not", predicate("is_null", column)) for column in scan.columns]
    for column, position in zip(scan.columns, key.columns, strict=True):
        if new_rows is not None and column.type.is_ordinal:
            added = new_rows.columns[position]
            for comparison, end in ((">=", added.low), ("<=", added.high)):
                if end is not None and abs(end) < _EXACT_IN_A_FLOAT:
                    conditions.append(
                        predicate(comparison, column, Constant(int(end), column.type))
                    )
    count = n.AggregateCall(ids.column(BIGINT), "count", ())
    groups = n.Aggregate(n.Filter(scan, conjunction(conditions)), scan.columns, (count,))
    repeated = n.Filter(groups, predicate(">", count.column, Constant(1, BIGINT)))
    if found := _first_row(session, table, Query(repeated, scan.columns, ids)):
        names = ", ".join(table.columns[position].name for position in key.columns)
        values = ", ".join(
            str(to_scalars(to_text(vector, column.type, session.settings["timezone"]), TEXT)[0])
            for vector, column in zip(found, scan.columns, strict=True)
        )
        raise SqlError(
            SqlState.UNIQUE_VIOLATION,
            f'duplicate key value violates unique constraint "{key.name}"',
            detail=f"Key ({names})=({values}) already exists.",
        )


def check_not_null(session: "Session", table: Table, position: int) -> None:
    ids = ColumnIds()
    scan = _scan(table, [position], ids)
    nulls = n.Filter(scan, predicate("is_null", *scan.columns))
    if _first_row(session, table, Query(nulls, scan.columns, ids)):
        raise SqlError(
            SqlState.NOT_NULL_VIOLATION,
            f'column "{table.columns[position].name}" of relation "{table.name}" '
            "contains null values",
        )


def _scan(table: Table, positions: Sequence[int], ids: ColumnIds) -> n.Scan:
    columns = tuple(ids.column(table.columns[position].type) for position in positions)
    return n.Scan(table.oid, table.name, table.name, columns, tuple(positions))


def _first_row(session: "Session", table: Table, query: Query) -> list[Vector] | None:
    # The optimizer must not be told that the constraints hold.
    bare = replace(table, unique_keys=())
    database = session.transaction.snapshot().updated(table.oid, relation=bare)
    job = session.plan(query, database, {})
    job.remembered = False
    with closing(run(session, job)) as batches:
        return next(batches, None)
