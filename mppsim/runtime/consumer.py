"""The receiving end of a filter: it drops the rows and blocks that cannot have a match."""

import time

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.hashing import place
from mppsim.columns.rows import Rows, rows_where
from mppsim.columns.vector import Vector
from mppsim.executor.context import Batches, Context
from mppsim.executor.expressions import compile_expressions
from mppsim.filters.base import HIGHEST, LOWEST, Filter
from mppsim.filters.building import SAMPLE_ROWS, KeyBuffer
from mppsim.filters.costs import Costs
from mppsim.filters.exact import AlwaysFalse, Bitmap, KeyList, MinMax
from mppsim.filters.give_up import GiveUp
from mppsim.filters.lookup import MOST_VALUES, Lookup
from mppsim.filters.sizing import REMOTE_KEYS
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import FilterConsumer
from mppsim.plan.runtime_filters import ConsumerReport
from mppsim.runtime.filter_keys import words_and_nulls
from mppsim.runtime.filter_line import FilterLine

# Probing is judged over this many rows, and resumed if a sample of as many looks good again.
_WINDOW_ROWS = 4096
# Pauses double between these. At the longest, sampling costs 1/500 of probing every row.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 2**15, 2**21
# Looking for a sample among the keys reads them all, so a second look waits for more rows.
_ROWS_A_KEY_BETWEEN_LOOKS = 4
_ROWS_A_FALL = 256  # keys that fall more seldom than this count as sorted
_ROWS_A_RARE_KEY = 200


class FilterProbe:
    """An `executor.context.Consumer`."""

    def __init__(self, node: FilterConsumer, context: Context, line: FilterLine) -> None:
        self._node = node
        self._line = line
        self._keys = compile_expressions(node.keys, context)
        self._report = ConsumerReport(node.number)
        line.report.consumers.append(self._report)
        self._rows_seen = 0
        self._next_look = 0  # at whether to build a filter that was put off, in rows seen
        self._resume_at = 0  # in rows seen
        self._pause = 0  # the length of the latest one; 0 while probing pays
        self._window_rows = self._window_pruned = 0
        self._lookup: Lookup | None = None
        self._tabulated = 0  # values, in all the lookups made so far

    def wait(self) -> Batches:
        line = self._line
        if line.sizing.exchanged and not line.settled:
            started = time.monotonic()
            yield from line.wait(self._node.number)
            self._report.wait_ms += 1000 * (time.monotonic() - started)

    def rules_out_all(self) -> bool:
        return isinstance(self._line.filter, AlwaysFalse) and not self._node.spec.null_safe

    def blocks_to_read(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray | None:
        line = self._line
        if line.filter is None or not line.sizing.ordinal or line.spec.null_safe:
            return None
        return line.filter.may_overlap(lows.astype(np.int64), highs.astype(np.int64))

    def keys(self) -> list[int] | range | None:
        line = self._line
        if line.filter is None or not line.sizing.ordinal or line.spec.null_safe:
            return None
        census = line.filter.shape.census
        if line.filter.exact and census.keys <= REMOTE_KEYS:
            return line.filter.words().tolist()
        is_bounded = (census.low, census.high) != (LOWEST, HIGHEST)
        return range(census.low, census.high + 1) if is_bounded else None

    def skipped(self, rows: int) -> None:
        self._report.rows_checked += rows
        self._report.rows_pruned += rows

    def select(self, batch: Batch) -> Rows | None:
        line, costs = self._line, self._line.rule.costs
        seen, self._rows_seen = self._rows_seen, self._rows_seen + batch.rows
        if costs is not None and line.unbuilt is not None and seen >= self._next_look:
            self._consider_building(line.unbuilt, batch, costs)
        filter = line.filter
        if filter is None or seen < self._resume_at:
            return None
        if costs is not None and self._pause and batch.rows > _WINDOW_ROWS:
            self._judge(
                filter, _WINDOW_ROWS, self._probe(filter, _head(batch, _WINDOW_ROWS)), costs
            )
            if self._pause:
                return None
        started = time.perf_counter()
        rows = self._probe(filter, batch)
        self._report.probe_ms += 1000 * (time.perf_counter() - started)
        self._report.rows_checked += batch.rows
        self._report.rows_pruned += 0 if rows is None else batch.rows - len(rows)
        if costs is not None:
            self._judge(filter, batch.rows, rows, costs)
        return rows

    def _probe(self, filter: Filter, batch: Batch) -> Rows | None:
        if self._line.sizing.ordinal:
            rows = self._probe_ordinal(filter, batch)
        else:
            rows = rows_where(self._passes(filter, self._keys(batch)))
        return None if rows is None or len(rows) == batch.rows else rows

    def _probe_ordinal(self, filter: Filter, batch: Batch) -> Rows | None:
        (key,) = self._node.keys
        if isinstance(key, Column):
            column, chosen = batch.unfetched(key.id)
        else:
            column, chosen = self._keys(batch)[0], slice(0, batch.rows)
        if column.bounds is not None:
            if filter.contains_all(*column.bounds):
                return None
            keeps_nulls = self._node.spec.null_safe and column.nulls is not None
            suits = not keeps_nulls and _suits_lookup(filter, column, chosen)
            if suits and (lookup := self._lookup_for(filter, *column.bounds)):
                return lookup.select(column, chosen)
        return rows_where(self._passes(filter, [column.take(chosen)]))

    def _passes(self, filter: Filter, vectors: list[Vector]) -> np.ndarray:
        spec = self._node.spec
        words, nulls = words_and_nulls(vectors, spec.types)
        if filter.shape.parts:
            passes = filter.may_contain_placed(
                words, place(self._route(vectors, words), filter.shape.parts)
            )
        else:
            passes = filter.may_contain(words)
        if nulls is not None:
            return passes | nulls if spec.null_safe else passes & ~nulls
        return passes

    def _lookup_for(self, filter: Filter, low: int, high: int) -> Lookup | None:
        """A table of bytes once enough rows have come to repay it, or the bits of a bitmap."""
        if isinstance(filter, KeyList) and filter.index.exact:
            filter = filter.index
        known = self._lookup
        if known is not None and known.filter is filter:
            if known.low <= low and high <= known.high:
                return known
            low, high = min(low, known.low), max(high, known.high)
        values = high - low + 1
        if values <= MOST_VALUES and 2 * (self._tabulated + values) <= self._rows_seen:
            self._lookup, self._tabulated = Lookup(filter, low, high), self._tabulated + values
        elif values > MOST_VALUES and isinstance(filter, Bitmap):
            self._lookup = Lookup(filter)
        else:
            return None
        return self._lookup

    def _route(self, vectors: list[Vector], words: np.ndarray) -> np.ndarray:
        """The words by which the build rows were placed."""
        spec = self._node.spec
        if spec.route == tuple(range(len(vectors))):
            return words
        return words_and_nulls(
            [vectors[i] for i in spec.route], [spec.types[i] for i in spec.route]
        )[0]

    def _judge(self, filter: Filter, rows: int, passed: Rows | None, costs: Costs) -> None:
        """Pause after a window in which probing cost more than it saved."""
        self._window_rows += rows
        self._window_pruned += 0 if passed is None else rows - len(passed)
        if self._window_rows < _WINDOW_ROWS:
            return
        if costs.gain_per_row(filter.shape, self._window_pruned / self._window_rows) > 0:
            self._pause = 0
        else:
            self._pause = min(max(2 * self._pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            self._resume_at = self._rows_seen + self._pause
        self._window_rows = self._window_pruned = 0

    def _consider_building(self, keys: KeyBuffer, batch: Batch, costs: Costs) -> None:
        """Replace the bounds with a full filter, if what more it rejects would pay for it."""
        line, seen = self._line, self._rows_seen
        shape = line.sizing.whole(keys.census)
        # Once the estimate has been passed, expect as many rows again.
        rows_left = max(costs.probe_rows - seen, seen)
        if rows_left * costs.gain_per_row(shape, 1) <= costs.making(shape):
            self._next_look = 2 * seen
            return
        self._next_look = 2 * seen + _ROWS_A_KEY_BETWEEN_LOOKS * keys.census.keys
        sample = _head(batch, SAMPLE_ROWS)
        words, nulls = words_and_nulls(self._keys(sample), line.spec.types)
        inside = (words >= keys.census.low) & (words <= keys.census.high)
        words = words[inside if nulls is None else inside & ~nulls]
        if not len(words):
            self._next_look = 2 * seen
            return
        if np.count_nonzero(words[1:] < words[:-1]) < len(words) // _ROWS_A_FALL:
            shape = line.sizing.whole(keys.census, probed_in_order=True)
        rejected = (1 - keys.share_found(words)) * len(words) / sample.rows
        if rows_left * costs.gain_per_row(shape, rejected) > costs.making(shape):
            line.unbuilt = None
            try:
                line.rule.before_build(shape)
            except GiveUp:
                return  # the bounds stay in use
            line.filter = keys.build(shape).simplified()
            self._pause = self._resume_at = 0


def _suits_lookup(filter: Filter, column: Vector, chosen: Rows | slice) -> bool:
    """A bloom filter never does: it is probed row by row, since its cost is under study."""
    is_run, census = isinstance(chosen, slice), filter.shape.census
    if isinstance(filter, MinMax):  # comparing a run takes few instructions too
        return not is_run or column.nulls is not None
    if not (filter.exact and is_run):
        return filter.exact
    low, high = column.known_bounds()
    if census.keys / census.span * (high - low + 1) * _ROWS_A_RARE_KEY > len(column):
        return True
    # Rare keys are sooner looked for among sorted rows, as the bitmap itself does.
    head = column.values[chosen][:_ROWS_A_FALL]
    return bool((head[1:] < head[:-1]).any())


def _head(batch: Batch, rows: int) -> Batch:
    return batch if batch.rows <= rows else batch.take(slice(0, rows))
