"""The operators that change a table. They only write new files; the coordinator commits."""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.combine import to_scalars
from mppsim.columns.rows import Rows, first_rows, rows_where
from mppsim.columns.types import TEXT
from mppsim.errors import SqlError, SqlState
from mppsim.executor.context import Batches, Context, consume
from mppsim.executor.expressions import compile_condition, compile_expression
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import Delete, Insert
from mppsim.plan.row_rules import RowRules
from mppsim.plan.tables import FileEntry, Table
from mppsim.storage.statement_files import StatementFiles
from mppsim.storage.store import Store, TableWriter
from mppsim.values.formatting import to_text

_FEWEST_TO_MERGE = 4
_SHOWN_CHARACTERS = 64  # of each value in a failing row


class TableChange:
    """What one statement does to one table on one segment."""

    def __init__(
        self, store: Store, prefix: str, table: Table, files: Sequence[FileEntry], rules: RowRules
    ) -> None:
        types = [column.type for column in table.columns]
        self.new_rows = TableWriter(store, prefix, types)
        self.kept_rows = TableWriter(store, f"{prefix}-kept", types)
        self.sources = StatementFiles(store, writes=True)
        self.removed: list[str] = []
        self.inserted = self.deleted = 0
        self._store = store
        self._table = table
        self._files = files
        self._rules = rules

    @property
    def added(self) -> list[FileEntry]:
        return self.kept_rows.entries + self.new_rows.entries

    def insert(self, node: Insert, context: Context) -> Batches:
        columns = [column.id for column in node.columns]
        admit = _Admission(self._table, self._rules, node.columns, context)

        def store(batch: Batch) -> None:
            self.new_rows.add(batch, columns, admit(batch))
            self.inserted += batch.rows

        yield from consume(context.run(node.input), store)
        self.new_rows.flush()

    def delete(self, node: Delete, context: Context) -> Batches:
        deleted: dict[int, np.ndarray] = {}  # by file, a bit for each of its rows

        def mark(batch: Batch) -> None:
            row_ids = np.sort(batch[node.row_id.id].values.astype(np.int64))
            starts = row_ids.searchsorted(np.arange(len(self._files) + 1) << 32)
            for index in np.diff(starts).nonzero()[0].tolist():
                if index not in deleted:
                    deleted[index] = np.zeros(-(-self._files[index].rows // 8), np.uint8)
                _set_bits(deleted[index], row_ids[starts[index] : starts[index + 1]] & 0xFFFFFFFF)

        yield from consume(context.run(node.input), mark)
        for index in sorted(deleted):
            context.check_interrupt()
            entry = self._files[index]
            self._rewrite(entry, rows_where(np.unpackbits(deleted[index], count=entry.rows) == 0))
        self.kept_rows.flush()

    def absorb(self, small_files: Sequence[FileEntry]) -> None:
        """Merge files into one, so that many small writes do not slow every scan."""
        # The coordinator counts rows, but a few long rows fill a file, and merging would never end.
        small = list(filter(self._store.is_small, small_files))
        if len(small) >= min(len(small_files), _FEWEST_TO_MERGE):
            for entry in small:
                if entry.name not in self.removed:
                    self._rewrite(entry, first_rows(entry.rows))
        self.kept_rows.flush()

    def _rewrite(self, entry: FileEntry, rows: Rows) -> None:
        """Replace a file by a copy that has only `rows`."""
        if len(rows):
            file, positions = self.sources.open(entry), range(len(self._table.columns))
            columns = {position: file.column(position) for position in positions}
            self.kept_rows.add(Batch(len(rows), {}, [(columns, rows)]), positions, entry.partition)
        self.removed.append(entry.name)
        self.deleted += entry.rows - len(rows)


class _Admission:
    """Checks new rows against their table's constraints, and finds their partitions."""

    def __init__(
        self, table: Table, rules: RowRules, columns: Sequence[Column], context: Context
    ) -> None:
        self._table = table
        self._ids = [column.id for column in columns]
        self._zone = context.settings.timezone
        self._route = rules.route and compile_expression(rules.route, context)
        self._checks = [(each, compile_condition(each.violated, context)) for each in rules.checks]

    def __call__(self, batch: Batch) -> np.ndarray | int:
        for definition, column in zip(self._table.columns, self._ids, strict=True):
            nulls = batch[column].nulls if definition.not_null else None
            if nulls is not None and nulls.any():
                raise self._table.null_violation(definition)
        if not (self._route or self._checks):
            return 0
        sources = [batch.unfetched(column) for column in self._ids]
        rows = Batch(batch.rows, {}, [({at: v}, chosen) for at, (v, chosen) in enumerate(sources)])
        partitions = self._route(rows).values if self._route else 0
        if self._route and len(unrouted := rows_where(np.equal(partitions, 0))):
            message = f'no partition of relation "{self._table.name}" found for row'
            if self._table.partitioning is None:
                message = f'new row for relation "{self._table.name}" violates partition constraint'
            raise self._violation(SqlState.CHECK_VIOLATION, message, rows.take(unrouted))
        for check, select in self._checks:
            leaves = check.leaves
            tested = rows if leaves is None else rows.take(rows_where(np.isin(partitions, leaves)))
            if (failing := tested.subset(select(tested))).rows:
                raise self._violation(check.state, check.message, failing)
        return partitions

    def _violation(self, state: SqlState, message: str, rows: Batch) -> SqlError:
        row, columns = rows.take(first_rows(1)), self._table.columns
        texts = (to_text(row[at], column.type, self._zone) for at, column in enumerate(columns))
        values = (to_scalars(text, TEXT)[0] for text in texts)
        shown = ("null" if value is None else str(value)[:_SHOWN_CHARACTERS] for value in values)
        return SqlError(state, message, detail=f"Failing row contains ({', '.join(shown)}).")


def _set_bits(bits: np.ndarray, sorted_rows: np.ndarray) -> None:
    first, last = sorted_rows[0] // 8, sorted_rows[-1] // 8
    flags = np.zeros(8 * (last - first + 1), np.bool_)
    flags[sorted_rows - 8 * first] = True
    bits[first : last + 1] |= np.packbits(flags)
