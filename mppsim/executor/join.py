"""Joins: the right input is indexed by its keys, then each left batch looks its partners up."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from mppsim.columns.batch import Batch, concat_batches
from mppsim.columns.combine import repeat
from mppsim.columns.rows import BATCH_ROWS, Rows, first_rows, gather, rows_where
from mppsim.columns.sizes import batch_limit, split_by_bytes
from mppsim.columns.vector import Vector, either_null
from mppsim.errors import SqlError, SqlState
from mppsim.executor.arms import Arms, Candidates
from mppsim.executor.arrays import expand_ranges, is_sorted, rows_without, scatter
from mppsim.executor.bands import Bands, find_bands
from mppsim.executor.context import (
    NARROW_ROW_BYTES,
    Batches,
    Context,
    coalesce,
    consume,
    rows_here,
    stream,
)
from mppsim.executor.expressions import compile_condition, compile_expressions
from mppsim.executor.keys.index import KeyIndex
from mppsim.executor.stretches import MOST_PAIRS, copied_pairs
from mppsim.kernels.regions import plan_reordering
from mppsim.plan.expressions import TRUE, Column, columns_in
from mppsim.plan.nodes import Join, JoinKind
from mppsim.plan.tree import LEFT_ONLY, RIGHT_ONLY, outputs, outputs_among

# The kinds that return rows which found no partner.
KEEPS_LEFT = {JoinKind.LEFT, JoinKind.FULL, JoinKind.SINGLE, JoinKind.ANTI, JoinKind.MARK}
_KEEPS_RIGHT = {JoinKind.RIGHT, JoinKind.FULL, JoinKind.RIGHT_ANTI}
# With more, fetching lazily wins, since a later step may drop a row before it reads them all.
_MOST_COPIED_COLUMNS = 4

Pairs = Iterator[tuple[Rows, Rows]]  # left rows, in order, and the place of the right row for each


def join(node: Join, left: Batches, right: Batches, context: Context) -> Batches:
    returned = frozenset(column.id for column in outputs(node))
    read = returned | columns_in(node.condition)
    build = _Build(node, outputs_among(node.right, read), context)
    yield from consume(right, build.add)
    build.finish()
    index_bytes = build.index.nbytes if build.index else 0
    context.measure(node, "Memory Usage", build.payload_bytes + index_bytes)
    probe = _Probe(node, build, returned, context)
    if build.rows or node.kind in KEEPS_LEFT or not context.can_skip(node.left):
        rows = build.index.batch_rows if build.index else 0
        if rows <= BATCH_ROWS:
            yield from stream(left, probe.join)
        else:
            read |= columns_in(*[key.left for key in node.keys])
            columns = [column.id for column in outputs(node.left) if column.id in read]
            yield from stream(coalesce(left, columns, lambda: rows), probe.join_many)
    yield from probe.finish()


class _Build:
    """The right input. Its first `rows` rows can match; the rest have a NULL key."""

    def __init__(self, node: Join, columns: Sequence[Column], context: Context) -> None:
        self._node, self.columns, self._context = node, columns, context
        self._ids = [column.id for column in columns]
        self._compute_keys = compile_expressions([key.right for key in node.keys], context)
        self._keys: list[list[Vector]] = []
        self._batches: list[Batch] = []
        self._unmatchable: list[Batch] = []
        self.rows = self.payload_bytes = 0
        self.index: KeyIndex | None = None  # None if there are no keys or no rows
        self.bands: Bands | None = None  # only without keys
        self.arms: Arms | None = None  # likewise
        self.payload = Batch(0)
        self._taken = 0.0
        self._by_key: Batch | None = None

    def add(self, batch: Batch) -> None:
        keys = self._compute_keys(batch)
        nulls = None
        for at, key in enumerate(self._node.keys):
            if not key.null_safe and keys[at].nulls is not None:
                nulls, keys[at] = either_null(nulls, keys[at].nulls), keys[at].with_nulls(None)
        if nulls is not None and nulls.any():
            if self._node.kind in _KEEPS_RIGHT:
                self._unmatchable.append(batch.take(rows_where(nulls)).fetch(self._ids))
            present = rows_where(~nulls)
            batch, keys = batch.take(present), [key.take(present) for key in keys]
        if batch.rows:
            self.rows += batch.rows
            self._keys.append(keys)
            self._batches.append(batch.fetch(self._ids))

    def finish(self) -> None:
        if self._batches or self._unmatchable:
            self.payload = concat_batches(self._batches + self._unmatchable, self._ids)
            self.payload_bytes = sum(v.values.nbytes for v in self.payload.vectors.values())
        self._batches, self._unmatchable = [], []
        if self.rows and self._node.keys:
            lookups = rows_here(self._node.left, self._context)
            types = [key.right.type for key in self._node.keys]
            self.index = KeyIndex(types, self._keys, lookups, self._context.check_interrupt)
        elif self.rows and self._node.arms:
            with suppress(SqlError):  # perhaps from a row that the rest of the condition rules out
                self.arms = Arms(self._node, self.payload, self._context)
        elif self.rows:
            self.bands = find_bands(self._node, self.payload, self._context)
        self._keys = []

    def take(self, places: Rows) -> Batch:
        return self.by_key(len(places)).take(places) if self.columns else Batch(len(places))

    def by_key(self, taking: float) -> Batch:
        """The rows by their place: those with one key are neighbours, in the order of its number.

        They are moved there once enough are being taken, and until then are unfetched.
        """
        if self._by_key is None:
            order = self.index.order() if self.index else self.bands.order if self.bands else None
            if order is not None and self.rows < self.payload.rows:
                order = np.concatenate([order, first_rows(self.payload.rows)[self.rows :]])
            self._by_key = self.payload if order is None else self.payload.take(order)
        self._taken += taking
        if self._by_key.sources and 2 * self._taken > self.rows:
            # By now moving the rows costs less than going through `order` for each match.
            self.payload = self._by_key = self._by_key.fetch(self._ids)
        return self._by_key


class _Probe:
    def __init__(self, node: Join, build: _Build, returned: frozenset[int], context: Context):
        self._node, self._build, self._returned, self._context = node, build, returned, context
        self._compute_keys = compile_expressions([key.left for key in node.keys], context)
        self._condition = None
        if node.condition != TRUE:
            self._condition = compile_condition(node.condition, context)
        self._read = returned | columns_in(node.condition)
        self._copied_right = self._right_to_copy()
        self._found: np.ndarray | None = None  # which right rows have had a partner
        self._found_keys: np.ndarray | None = None
        if node.kind in RIGHT_ONLY and build.index and self._condition is None:
            self._found_keys = np.zeros(build.index.count, np.bool_)
        if node.kind in RIGHT_ONLY or node.kind in _KEEPS_RIGHT:
            self._found = np.zeros(build.payload.rows, np.bool_)

    def join(self, batch: Batch) -> Iterator[Batch]:
        kind, index = self._node.kind, self._build.index
        if kind in LEFT_ONLY:
            yield self._left_only(batch)
        elif self._found_keys is not None and index:
            scatter(self._found_keys, index.match(self._compute_keys(batch))[1], True)
        elif index and (right := self._copied_right) is not None:
            yield from self._copy_pairs(batch, index, right)
        elif kind is JoinKind.INNER and index and not self._build.columns and not self._condition:
            yield from self._repeat_left(batch, index)
        else:
            yield from self._pairs_and_rest(batch)

    def join_many(self, batch: Batch) -> Iterator[Batch]:
        """For a merged batch. Fetching columns for all its matches at once is much the faster."""
        for joined in self.join(batch):
            limit = max(batch_limit(len(self._returned)), 2 * NARROW_ROW_BYTES * batch.rows)
            for piece in split_by_bytes(joined, self._returned, limit):
                yield from piece.fetch(self._returned).split(2 * BATCH_ROWS)

    def finish(self) -> Iterator[Batch]:
        """The right rows that are returned without a partner."""
        found, build = self._found, self._build
        if found is None:
            return
        if self._found_keys is not None and build.index:
            index = build.index
            found[: build.rows] = self._found_keys.repeat(1 if index.unique else index.sizes)
        rows = rows_where(found if self._node.kind is JoinKind.RIGHT_SEMI else ~found)
        left = outputs_among(self._node.left, self._returned)
        for batch in build.take(rows).split():
            yield batch.beside(null_columns(left, batch.rows))

    def _right_to_copy(self) -> Batch | None:
        """The right rows by their place, if pairs are best made by `copied_pairs`."""
        node, build, index = self._node, self._build, self._build.index
        if node.kind is not JoinKind.INNER or not index or index.unique:
            return None
        if not 0 < len(self._read) <= _MOST_COPIED_COLUMNS or index.largest > MOST_PAIRS:
            return None
        right = build.by_key(rows_here(node, self._context)) if build.columns else Batch(0)
        return None if right.sources else right

    def _copy_pairs(self, batch: Batch, index: KeyIndex, right: Batch) -> Iterator[Batch]:
        rows, numbers = index.match(self._compute_keys(batch), in_order=False)
        if reordering := plan_reordering(numbers, index.count, self._build.payload_bytes):
            rows, numbers = reordering.apply(rows), reordering.indexes
        left, ids = batch.keep(self._read), list(self._read - right.vectors.keys())
        left = left.subset(rows) if is_sorted(rows) else left.take(rows).fetch(ids)
        assert index.starts is not None
        for joined in copied_pairs(left, ids, right, index.starts, numbers):
            self._context.check_interrupt()
            passed = self._passing(joined)
            yield joined if passed is None else joined.keep(self._returned).subset(passed)

    def _left_only(self, batch: Batch) -> Batch:
        rows = self._rows_with_partner(batch)
        if self._node.mark is not None:
            marks = np.zeros(batch.rows, np.bool_)
            scatter(marks, rows, True)
            return batch.beside(Batch(batch.rows, {self._node.mark.id: Vector(marks)}))
        if self._node.kind is JoinKind.ANTI:
            rows = rows_without(rows, batch.rows)
        return batch.keep(self._returned).subset(rows)

    def _rows_with_partner(self, batch: Batch) -> Rows:
        build = self._build
        if self._condition is None and build.index:
            return build.index.select(self._compute_keys(batch))
        if self._condition is None or not build.rows:
            return first_rows(batch.rows if build.rows else 0)
        found = np.zeros(batch.rows, np.bool_)
        for candidates in self._candidates(batch):
            self._find_one_partner(batch.keep(self._read), candidates, found)
        return rows_where(found)

    def _find_one_partner(self, batch: Batch, candidates: Candidates, found: np.ndarray) -> None:
        """Try ever more candidates for each row that has no partner yet."""
        rows, firsts, counts, as_pairs = candidates
        if counts is None:
            counts = np.ones(len(rows), np.uint32)
        most = 1
        while len(rows):
            tried = np.minimum(counts, np.uint32(most))
            is_one_each = most == 1 and self._build.index is not None
            attempt = Candidates(rows, firsts, None if is_one_each else tried, as_pairs)
            for left, right in self._expand(attempt):
                scatter(found, _among(left, self._test(batch, left, right)[1]), True)
            going = rows_where((counts > tried) & ~gather(found, rows))
            rows, firsts, counts = (
                gather(a, going) for a in (rows, firsts + tried, counts - tried)
            )
            most = min(4 * most, self._build.rows)

    def _repeat_left(self, batch: Batch, index: KeyIndex) -> Iterator[Batch]:
        """An inner join that reads no right column needs only each left row's partner count."""
        if index.unique and not self._returned:
            yield Batch(index.count_matches(self._compute_keys(batch)))
            return
        if index.unique:
            rows = index.select(self._compute_keys(batch))
            yield batch.keep(self._returned).subset(rows)
            return
        rows, numbers = index.match(self._compute_keys(batch))
        counts = gather(index.sizes, numbers)
        if not self._returned:
            yield from Batch(int(counts.sum(dtype=np.int64))).split(16 * BATCH_ROWS)
            return
        batch = batch.keep(self._returned)
        for matches, _ in expand_ranges(numbers, counts):
            yield batch.take(gather(rows, matches))

    def _pairs_and_rest(self, batch: Batch) -> Iterator[Batch]:
        kind = self._node.kind
        candidates = self._candidates(batch) if self._build.rows else []
        pairs = (pair for each in candidates for pair in self._expand(each))
        batch = batch.keep(self._read)
        unmatched = np.ones(batch.rows, np.bool_) if kind in KEEPS_LEFT else None
        for left, right in pairs:
            joined, passed = self._test(batch, left, right)
            if unmatched is not None:
                left = _among(left, passed)
                if kind is JoinKind.SINGLE:
                    refuse_second_partner(left, unmatched)
                scatter(unmatched, left, False)
            if self._found is not None:
                scatter(self._found, _among(right, passed), True)
            if kind not in RIGHT_ONLY:
                yield joined if passed is None else joined.keep(self._returned).take(passed)
        if unmatched is not None and unmatched.any():
            rest = batch.subset(rows_where(unmatched))
            yield rest.beside(null_columns(self._build.columns, rest.rows))

    def _candidates(self, batch: Batch) -> list[Candidates]:
        index, bands, arms = self._build.index, self._build.bands, self._build.arms
        if bands:
            return [Candidates(first_rows(batch.rows), *bands.stretches(batch))]
        if arms:
            with suppress(SqlError):
                return arms.candidates(batch)
        if index is None:
            size = self._build.rows
            counts = np.full(batch.rows, size, np.uint32) if size > 1 else None
            return [Candidates(first_rows(batch.rows), np.zeros(batch.rows, np.uint32), counts)]
        rows, numbers = index.match(self._compute_keys(batch))
        starts = index.starts
        if starts is None:
            return [Candidates(rows, numbers)]
        firsts = gather(starts, numbers)
        return [Candidates(rows, firsts, gather(starts[1:], numbers) - firsts)]

    def _expand(self, candidates: Candidates) -> Pairs:
        rows, firsts, counts, as_pairs = candidates
        if counts is None:
            if len(rows):
                yield rows, firsts
            return
        all_match = len(rows) and rows[-1] == len(rows) - 1
        for matches, places in expand_ranges(firsts, counts):
            self._context.check_interrupt()
            left = matches if all_match else gather(rows, matches)
            pairs = as_pairs(left, places) if as_pairs else (left, places)
            if len(pairs[0]):
                yield pairs

    def _test(self, batch: Batch, left: Rows, right: Rows) -> tuple[Batch, Rows | None]:
        """The pairs side by side, and which of them meet the condition. None is all."""
        index = self._build.index
        once_each = index.unique if index else self._build.rows == 1
        chosen = batch.subset(left) if once_each else batch.take(left)
        joined = chosen.beside(self._build.take(right))
        return joined, self._passing(joined)

    def _passing(self, joined: Batch) -> Rows | None:
        passed = self._condition(joined) if self._condition else None
        if passed is not None:
            removed = joined.rows - len(passed)
            self._context.measure(self._node, "Rows Removed by Join Filter", removed)
        return passed


def _among(rows: Rows, chosen: Rows | None) -> Rows:
    return rows if chosen is None else gather(rows, chosen)


def null_columns(columns: Sequence[Column], rows: int) -> Batch:
    nulls = {type: repeat(None, type, rows) for type in {column.type for column in columns}}
    return Batch(rows, {column.id: nulls[column.type] for column in columns})


def refuse_second_partner(left: Rows, unmatched: np.ndarray) -> None:
    if (left[1:] == left[:-1]).any() or not gather(unmatched, left).all():
        raise SqlError(
            SqlState.CARDINALITY_VIOLATION,
            "more than one row returned by a subquery used as an expression",
        )
