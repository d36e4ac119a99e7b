"""Checking constraints against stored rows, each with a query that finds a violation."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain

from mppsim.columns.combine import to_scalars
from mppsim.columns.types import BIGINT, TEXT
from mppsim.columns.vector import Vector
from mppsim.dispatcher.catalog.claims import Claim
from mppsim.dispatcher.catalog.database import Database, Entry, Files
from mppsim.dispatcher.catalog.garbage import Pin, files_without, names_of
from mppsim.dispatcher.statements.runner import Runner
from mppsim.errors import SqlError, SqlState
from mppsim.plan import nodes as n
from mppsim.plan.build import as_columns, filtered
from mppsim.plan.expressions import (
    Column,
    Constant,
    Expression,
    columns_in,
    conjunction,
    is_known,
    predicate,
    substitute,
)
from mppsim.plan.query import ColumnIds, Query
from mppsim.plan.row_rules import RowCheck
from mppsim.plan.tables import Table, UniqueKey
from mppsim.sql.bind import new_context
from mppsim.sql.row_rules import key_parts
from mppsim.sql.sources import TableScan
from mppsim.storage.summary import Summary
from mppsim.values.formatting import to_text

_EXACT_IN_A_FLOAT = 2**53


def check_unique(runner: Runner, table: Table, key: UniqueKey) -> None:
    """For a table that nobody else can write to."""
    database = runner.transaction.snapshot()
    files = database.contents(table.oid).files
    if any(files) and (violation := _KeyQueries(runner, database, table, key).duplicate_in(files)):
        raise violation


def verify(runner: Runner, entry: Entry, check: RowCheck) -> None:
    if not any(entry.files):
        return
    ids, entry = ColumnIds(), entry.standing_alone(entry.relation.oid)
    scan = _scan_of(entry, ids)
    violated = substitute(check.violated, {at: scan.read(at) for at in columns_in(check.violated)})
    column = scan.read(0)
    if _first_row(runner, Query(n.Filter(scan.node(), violated), (column,), ids), [entry]):
        raise SqlError(check.state, check.message)


def _keys_over(database: Database, root: int, added: Files) -> list[tuple[Table, UniqueKey]]:
    """The keys that hold for rows in the new files. A partition's copy of a key is left out."""
    definitions, found = database.definitions, {}
    for leaf in sorted({file.partition or root for files in added for file in files}):
        rules = set()
        for table in reversed(definitions.ancestry(definitions.get(leaf, Table))):
            for key in (key for key in table.unique_keys if key.rule not in rules):
                rules.add(key.rule)
                found[table.oid, key.name] = table, key
    return list(found.values())


def check_new_keys(runner: Runner, root: int, added: Files, new_rows: Summary) -> None:
    """Check the files that a statement has added, while others may be writing too.

    As in PostgreSQL, it waits for another transaction only if the outcome depends on whether that
    one commits. Each statement claims its files before it looks at the others' claims, so of two
    with the same key the later sees the earlier.
    """
    transaction, check = runner.transaction, runner.dispatcher.interrupts.check
    catalog, session = transaction.catalog, transaction.session
    claim, wanted = None, _keys_over(transaction.snapshot(), root, added)
    while wanted:
        if claim is None or claim.is_over:
            claim = Claim(session, added, is_tentative=True)
            catalog.claims.add(root, claim)
        with Pin(catalog.garbage) as pin, transaction.pin:
            # In this order, so that a transaction that is committing is seen in one of the two.
            rivals = catalog.claims.rivals(root, session, pin)
            database = transaction.refresh()
            transaction.pin.hold([database.entries[root]])
            keys = (_KeyQueries(runner, database, *each, new_rows) for each in wanted)
            blocker = next(filter(None, (_blocker(key, added, rivals) for key in keys)), None)
        if blocker is None:
            return
        if not blocker.is_tentative:  # so that its transaction can write these keys again
            catalog.claims.withdraw(root, session, only_tentative=True)
        transaction.locks.await_end(session, blocker, check)


def _blocker(key: "_KeyQueries", added: Files, rivals: Sequence[Claim]) -> Claim | None:
    """The claim that decides whether the key stays unique, if any. Raises if it does not."""
    visible, claimed = key.database.contents(key.table.oid).files, [rival.files for rival in rivals]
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
    database: Database
    table: Table
    key: UniqueKey
    new_rows: Summary | None = None  # if given, only keys in their range are looked at

    def duplicate_in(self, files: Files) -> SqlError | None:
        ids = ColumnIds()
        entry, rows, columns = self._keys_in(files, 0, ids)
        count = n.AggregateCall(ids.column(BIGINT), "count", ())
        groups = n.Aggregate(rows, tuple(dict.fromkeys(columns)), (count,))
        repeated = n.Filter(groups, predicate(">", count.column, Constant(1, BIGINT)))
        found = _first_row(self.runner, Query(repeated, columns, ids), [entry])
        if found is None:
            return None
        zone, key = self.runner.transaction.settings.timezone, self.key
        names = ", ".join([*(self.table.columns[at].name for at in key.columns), *key.expressions])
        texts = (to_text(vector, c.type, zone) for vector, c in zip(found, columns, strict=True))
        values = (to_scalars(text, TEXT)[0] for text in texts)
        shown = ", ".join("null" if value is None else str(value) for value in values)
        return SqlError(
            SqlState.UNIQUE_VIOLATION,
            f'duplicate key value violates unique constraint "{key.name}"',
            detail=f"Key ({names})=({shown}) already exists.",
        )

    def is_shared(self, ours: Files, theirs: Files) -> bool:
        ids = ColumnIds()
        our_entry, our_rows, our_columns = self._keys_in(ours, 0, ids)
        their_entry, their_rows, columns = self._keys_in(theirs, 1, ids)
        pairs = zip(columns, our_columns, strict=True)
        test = "=" if self.key.nulls_are_distinct else "not_distinct"
        equal = conjunction([predicate(test, *pair) for pair in pairs])
        shared = n.Join(n.JoinKind.SEMI, their_rows, our_rows, condition=equal)
        query = Query(shared, columns, ids)
        return _first_row(self.runner, query, [our_entry, their_entry]) is not None

    def _keys_in(
        self, files: Files, number: int, ids: ColumnIds
    ) -> tuple[Entry, n.Node, tuple[Column, ...]]:
        """A table of just these files, and a scan of its keys. `number` tells two apart."""
        database, table, runner = self.database, self.table, self.runner
        entry = replace(database.contents(table.oid), files=database.files_in(table, files))
        entry = entry.standing_alone(table.oid + number)
        scan = _scan_of(entry, ids)
        context = new_context(runner.catalog(database), runner.transaction.settings)
        parts, covered = key_parts(self.key, table, scan.read, context)
        bounds = self._near_new_rows(scan)
        rows, columns = as_columns(filtered(scan.node(), [*covered, *bounds]), parts, ids)
        present = [is_known(column) for column in columns]
        return entry, filtered(rows, present if self.key.nulls_are_distinct else []), columns

    def _near_new_rows(self, scan: TableScan) -> list[Expression]:
        conditions: list[Expression] = []
        for position in self.key.columns if self.key.nulls_are_distinct else ():
            column = scan.read(position)
            if self.new_rows is not None and column.type.is_ordinal:
                added = self.new_rows.columns[position]
                ends = {">=": added.low, "<=": added.high}
                if added.low == added.high:  # then only one segment needs to be asked
                    ends = {"=": added.low}
                for comparison, end in ends.items():
                    if end is not None and abs(end) < _EXACT_IN_A_FLOAT:
                        bound = Constant(int(end), column.type)
                        conditions.append(predicate(comparison, column, bound))
        return conditions


def _scan_of(entry: Entry, ids: ColumnIds) -> TableScan:
    assert isinstance(entry.relation, Table)
    return TableScan(entry.relation, entry.relation.name, ids)


def _first_row(runner: Runner, query: Query, entries: Sequence[Entry]) -> list[Vector] | None:
    job = runner.plan(query, Database.of(frozenset(), entries), {})
    job.remembered = False
    with closing(runner.run_pinned(job)) as batches:
        return next(batches, None)
