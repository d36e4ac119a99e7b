"""Checking constraints against stored rows, each with a query that finds a violation."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from mppsim.columns.combine import to_scalars
from mppsim.columns.types import BIGINT, TEXT
from mppsim.columns.vector import Vector
from mppsim.dispatcher.catalog.claims import Claim
from mppsim.dispatcher.catalog.database import Database, Entry, Files
from mppsim.dispatcher.catalog.garbage import Pin, files_without, names_of
from mppsim.dispatcher.statements.runner import Runner
from mppsim.errors import SqlError, SqlState
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Constant, conjunction, predicate
from mppsim.plan.query import ColumnIds, Query
from mppsim.plan.tables import Table, UniqueKey
from mppsim.storage.summary import Summary
from mppsim.values.formatting import to_text

_EXACT_IN_A_FLOAT = 2**53


def check_unique(runner: Runner, table: Table, key: UniqueKey) -> None:
    """For a table that nobody else can write to."""
    entry = runner.transaction.snapshot().entries[table.oid]
    if violation := _KeyQueries(runner, entry, key).duplicate_in(entry.files):
        raise violation


def check_not_null(runner: Runner, table: Table, position: int) -> None:
    ids = ColumnIds()
    scan = _scan(table, [position], ids)
    nulls = n.Filter(scan, predicate("is_null", *scan.columns))
    entry = runner.transaction.snapshot().entries[table.oid]
    if _first_row(runner, Query(nulls, scan.columns, ids), [entry]):
        raise SqlError(
            SqlState.NOT_NULL_VIOLATION,
            f'column "{table.columns[position].name}" of relation "{table.name}" '
            "contains null values",
        )


def check_new_keys(runner: Runner, table: Table, added: Files, new_rows: Summary) -> None:
    """Check the files that a statement has added, while others may be writing too.

    As in PostgreSQL, it waits for another transaction only if the outcome depends on whether that
    one commits. Each statement claims its files before it looks at the others' claims, so of two
    with the same key the later sees the earlier.
    """
    transaction, check = runner.transaction, runner.dispatcher.interrupts.check
    catalog, session = transaction.catalog, transaction.session
    claim = None
    while True:
        if claim is None or claim.is_over:
            claim = Claim(session, added, is_tentative=True)
            catalog.claims.add(table.oid, claim)
        with Pin(catalog.garbage) as pin, transaction.pin:
            # In this order, so that a transaction that is committing is seen in one of the two.
            rivals = catalog.claims.rivals(table.oid, session, pin)
            entry = transaction.refresh().entries[table.oid]
            transaction.pin.hold([entry])
            keys = (_KeyQueries(runner, entry, key, new_rows) for key in table.unique_keys)
            blocker = next(filter(None, (_blocker(key, added, rivals) for key in keys)), None)
        if blocker is None:
            return
        if not blocker.is_tentative:  # so that its transaction can write these keys again
            catalog.claims.withdraw(table.oid, session, only_tentative=True)
        transaction.locks.await_event(session, blocker.session, _is_over(blocker), check)


def _is_over(claim: Claim) -> Callable[[], bool]:
    return lambda: claim.is_over


def _blocker(key: "_KeyQueries", added: Files, rivals: Sequence[Claim]) -> Claim | None:
    """The claim that decides whether the key stays unique, if any. Raises if it does not."""
    visible, claimed = key.entry.files, [rival.files for rival in rivals]
    violation = key.duplicate_in(_union([visible, *claimed]))
    if violation is None:
        return None
    if rivals:
        violation = key.duplicate_in(visible)
    if violation is None:
        if len(rivals) > 1 and not key.is_shared(added, _union(claimed)):
            return None
        return next((rival for rival in rivals if key.is_shared(added, rival.files)), None)
    # The older of the two rows may be one that an open transaction has deleted.
    if removers := [rival for rival in rivals if rival.removed & names_of(visible)]:
        kept = files_without(visible, set().union(*(rival.removed for rival in removers)))
        violation = key.duplicate_in(_union([kept, *(rival.added for rival in removers)]))
        if violation is None:
            return removers[0]
    raise violation


def _union(parts: Iterable[Files]) -> Files:
    return [list(dict.fromkeys(chain(*files))) for files in zip(*parts, strict=True)]


@dataclass(frozen=True)
class _KeyQueries:
    """Questions about one unique key, in any files that have the table's layout."""

    runner: Runner
    entry: Entry
    key: UniqueKey
    new_rows: Summary | None = None  # if given, only keys in their range are looked at

    def duplicate_in(self, files: Files) -> SqlError | None:
        ids = ColumnIds()
        entry, rows, columns = self._keys_in(files, 0, ids)
        count = n.AggregateCall(ids.column(BIGINT), "count", ())
        groups = n.Aggregate(rows, columns, (count,))
        repeated = n.Filter(groups, predicate(">", count.column, Constant(1, BIGINT)))
        found = _first_row(self.runner, Query(repeated, columns, ids), [entry])
        if found is None:
            return None
        zone, definitions = self.runner.transaction.settings.timezone, entry.relation.columns
        names = ", ".join(definitions[position].name for position in self.key.columns)
        values = ", ".join(
            str(to_scalars(to_text(vector, column.type, zone), TEXT)[0])
            for vector, column in zip(found, columns, strict=True)
        )
        return SqlError(
            SqlState.UNIQUE_VIOLATION,
            f'duplicate key value violates unique constraint "{self.key.name}"',
            detail=f"Key ({names})=({values}) already exists.",
        )

    def is_shared(self, ours: Files, theirs: Files) -> bool:
        ids = ColumnIds()
        our_entry, our_rows, our_columns = self._keys_in(ours, 0, ids)
        their_entry, their_rows, columns = self._keys_in(theirs, 1, ids)
        pairs = zip(columns, our_columns, strict=True)
        equal = conjunction([predicate("=", *pair) for pair in pairs])
        shared = n.Join(n.JoinKind.SEMI, their_rows, our_rows, condition=equal)
        query = Query(shared, columns, ids)
        return _first_row(self.runner, query, [our_entry, their_entry]) is not None

    def _keys_in(
        self, files: Files, number: int, ids: ColumnIds
    ) -> tuple[Entry, n.Node, tuple[Column, ...]]:
        """A table of just these files, and a scan of its keys. `number` tells two apart."""
        table = self.entry.relation
        assert isinstance(table, Table)
        table = replace(table, oid=table.oid + number)
        scan = _scan(table, self.key.columns, ids)
        conditions = [predicate("not", predicate("is_null", column)) for column in scan.columns]
        for column, position in zip(scan.columns, self.key.columns, strict=True):
            if self.new_rows is not None and column.type.is_ordinal:
                added = self.new_rows.columns[position]
                ends = {">=": added.low, "<=": added.high}
                # An equality lets the check run on the one segment that can hold the key.
                for comparison, end in (
                    {"=": added.low} if added.low == added.high else ends
                ).items():
                    if end is not None and abs(end) < _EXACT_IN_A_FLOAT:
                        bound = Constant(int(end), column.type)
                        conditions.append(predicate(comparison, column, bound))
        rows = n.Filter(scan, conjunction(conditions))
        return Entry(table, files, self.entry.summary), rows, scan.columns


def _scan(table: Table, positions: Sequence[int], ids: ColumnIds) -> n.Scan:
    columns = tuple(ids.column(table.columns[position].type) for position in positions)
    return n.Scan(table.oid, table.name, table.name, columns, tuple(positions))


def _first_row(runner: Runner, query: Query, entries: Sequence[Entry]) -> list[Vector] | None:
    # The optimizer must not be told that the constraints hold.
    bare = [Entry(replace(e.relation, unique_keys=()), e.files, e.summary) for e in entries]
    job = runner.plan(query, Database.of(frozenset(), bare), {})
    job.remembered = False
    with closing(runner.run_pinned(job)) as batches:
        return next(batches, None)
