"""Applying a filter: dropping the probe rows and blocks that cannot have a match."""

from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.dense_set import StoredIntegers
from mppsim.columns.hashing import place
from mppsim.columns.rows import Rows, rows_where
from mppsim.columns.vector import Vector
from mppsim.exchange.exchange import Exchange
from mppsim.exchange.reports import ConsumerReport
from mppsim.filters.audit import Tally
from mppsim.filters.base import HIGHEST, LOWEST, Filter
from mppsim.filters.building import SAMPLE_ROWS, KeyBuffer
from mppsim.filters.exact import AlwaysFalse
from mppsim.filters.give_up import GiveUp
from mppsim.filters.keys import non_null_words, words_and_nulls
from mppsim.filters.sizing import REMOTE_KEYS

# Probing pauses after a window of this many rows in which it cost more than it saved. After the
# pause it resumes only if one more such window shows a gain.
_WINDOW_ROWS = 4096
# In rows; each pause is twice the last. At the longest, 1 row in 500 is still probed.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 2**15, 2**21
# Each sample for a lazy build scans all the build keys, so samples are spaced in proportion.
_PROBE_ROWS_PER_KEY_BETWEEN_SAMPLES = 4
# Probe keys count as sorted if fewer than one in this many is smaller than the key before it.
_ROWS_PER_DESCENT = 256


class Consumer:
    """One consumer node in one process."""

    def __init__(
        self,
        exchange: Exchange,
        node: int,
        keys: Callable[[Batch], list[Vector]],
        key_column: int | None,
    ) -> None:
        """`keys` computes a batch's key. `key_column`: its id, if the key is one plain column."""
        self._exchange = exchange
        self._spec = exchange.spec
        self._keys = keys
        self._key_column = key_column
        self.report = ConsumerReport(node)
        exchange.report.consumers.append(self.report)
        settings = exchange.settings
        self._may_pause = settings.anser_pause_probing and settings.anser_cost_gate
        self._audited = Tally() if settings.anser_audit else None
        self._rows_seen = 0
        self._next_sample = 0  # for a lazy build, in rows seen
        self._resume_at = 0  # in rows seen
        self._pause = 0  # rows in the latest pause; 0 while probing pays
        self._window_rows = self._window_pruned = 0

    def wait(self) -> Iterator[None]:
        """Yields until the filter has come or been given up."""
        exchange = self._exchange
        if exchange.sizing.exchanged and not exchange.is_settled:
            started = exchange.port.now()
            exchange.start_waiting(self.report.node)
            while not exchange.is_settled:
                yield
            self.report.wait_ms += 1000 * (exchange.port.now() - started)

    def rules_out_all(self) -> bool:
        return isinstance(self._exchange.filter, AlwaysFalse) and not self._spec.null_safe

    def blocks_to_read(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray | None:
        """For a key of one ordinal column: which blocks may hold a match. None is all."""
        if (filter := self._ordered_filter()) is None:
            return None
        return filter.may_overlap(lows.astype(np.int64), highs.astype(np.int64))

    def keys(self) -> list[int] | range | None:
        """For a key of one ordinal column: values outside these have no match. None is unknown."""
        if (filter := self._ordered_filter()) is None:
            return None
        census = filter.shape.census
        if filter.exact and census.keys <= REMOTE_KEYS:
            return filter.words().tolist()
        is_bounded = (census.low, census.high) != (LOWEST, HIGHEST)
        return range(census.low, census.high + 1) if is_bounded else None

    def may_match(self, batch: Batch) -> Rows | None:
        """As `select`, for values that are not rows of the table, and so are not counted."""
        filter = self._exchange.filter
        return None if filter is None else self._probe(filter, batch)

    def skipped(self, rows: int) -> None:
        """Count rows that were not read because of this filter."""
        self.report.rows_checked += rows
        self.report.rows_pruned += rows
        self.report.rows_skipped += rows

    def select(self, batch: Batch) -> Rows | None:
        """The selection vector of the rows that may have a match. None is all."""
        exchange, report = self._exchange, self.report
        seen, self._rows_seen = self._rows_seen, self._rows_seen + batch.rows
        if exchange.unbuilt is not None and seen >= self._next_sample:
            self._consider_building(exchange.unbuilt, batch)
        filter = exchange.filter
        if filter is None or seen < self._resume_at or self._stays_paused(filter, batch):
            report.rows_unchecked += batch.rows
            return None
        started = exchange.port.now()
        rows = self._probe(filter, batch)
        report.probe_ms += 1000 * (exchange.port.now() - started)
        report.rows_checked += batch.rows
        report.rows_pruned += 0 if rows is None else batch.rows - len(rows)
        if self._may_pause:
            self._count_window(filter, batch.rows, rows)
        if self._audited is not None and (rows is None or len(rows)):
            passed = batch if rows is None else batch.take(rows)
            self._audited.add(non_null_words(self._keys(passed), self._spec.types))
        return rows

    def finish(self) -> None:
        if self._audited is not None:
            self.report.passed = self._audited.result()

    def _ordered_filter(self) -> Filter | None:
        """The filter, if it can rule out whole ranges of values. A range may hide NULLs."""
        exchange = self._exchange
        return exchange.filter if exchange.sizing.ordinal and not self._spec.null_safe else None

    def _stays_paused(self, filter: Filter, batch: Batch) -> bool:
        """At the end of a pause, a large batch is probed only if its first rows show a gain."""
        if self._pause and batch.rows > _WINDOW_ROWS:
            self._count_window(
                filter, _WINDOW_ROWS, self._probe(filter, _head(batch, _WINDOW_ROWS))
            )
            return self._pause > 0
        return False

    def _probe(self, filter: Filter, batch: Batch) -> Rows | None:
        if self._exchange.sizing.ordinal:
            rows = self._probe_ordinal(filter, batch)
        else:
            rows = rows_where(self._passes(filter, self._keys(batch)))
        return None if rows is None or len(rows) == batch.rows else rows

    def _probe_ordinal(self, filter: Filter, batch: Batch) -> Rows | None:
        if self._key_column is not None:
            source, chosen = batch.source(self._key_column)
        else:
            source, chosen = self._keys(batch)[0], slice(0, batch.rows)
        column = cast(Vector | StoredIntegers, source)
        if column.bounds is not None and filter.contains_all(*column.bounds):
            return None
        members = filter.members
        if members is None or (self._spec.null_safe and column.nulls is not None):
            return rows_where(self._passes(filter, [column.take(chosen)]))
        return members.select(column, chosen)

    def _passes(self, filter: Filter, vectors: list[Vector]) -> np.ndarray:
        spec = self._spec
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

    def _route(self, vectors: list[Vector], words: np.ndarray) -> np.ndarray:
        """The words by which the build rows were placed."""
        spec = self._spec
        if spec.partition_key == tuple(range(len(vectors))):
            return words
        return words_and_nulls(
            [vectors[i] for i in spec.partition_key], [spec.types[i] for i in spec.partition_key]
        )[0]

    def _count_window(self, filter: Filter, rows: int, passed: Rows | None) -> None:
        """Add rows to the window. Once it is full, pause if probing cost more than it saved."""
        self._window_rows += rows
        self._window_pruned += 0 if passed is None else rows - len(passed)
        if self._window_rows < _WINDOW_ROWS:
            return
        pruned = self._window_pruned / self._window_rows
        if self._exchange.costs.is_worth_probing(filter.shape, pruned):
            self._pause = 0
        else:
            self._pause = min(max(2 * self._pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            self._resume_at = self._rows_seen + self._pause
        self._window_rows = self._window_pruned = 0

    def _consider_building(self, keys: KeyBuffer, batch: Batch) -> None:
        """A lazy build starts as min/max. Build the real filter if a sample shows that it pays."""
        exchange, costs, seen = self._exchange, self._exchange.costs, self._rows_seen
        shape = exchange.sizing.whole(keys.census)
        # If more rows have come than were estimated, expect as many again.
        rows_left = max(costs.probe_rows - seen, seen)
        if rows_left * costs.gain_per_row(shape, 1) <= costs.cost_to_make(shape):
            self._next_sample = 2 * seen
            return
        self._next_sample = 2 * seen + _PROBE_ROWS_PER_KEY_BETWEEN_SAMPLES * keys.census.keys
        sample = _head(batch, SAMPLE_ROWS)
        words, nulls = words_and_nulls(self._keys(sample), exchange.spec.types)
        inside = (words >= keys.census.low) & (words <= keys.census.high)
        words = words[inside if nulls is None else inside & ~nulls]
        if not len(words):
            self._next_sample = 2 * seen
            return
        if np.count_nonzero(words[1:] < words[:-1]) < len(words) // _ROWS_PER_DESCENT:
            shape = exchange.sizing.whole(keys.census, probed_in_order=True)
        rejected = (1 - keys.share_found(words)) * len(words) / sample.rows
        if rows_left * costs.gain_per_row(shape, rejected) > costs.cost_to_make(shape):
            exchange.unbuilt = None
            try:
                exchange.rule.before_build(shape)
            except GiveUp:
                return  # min/max stays in use
            exchange.filter = keys.build(shape).simplified()
            self._pause = self._resume_at = 0


def _head(batch: Batch, rows: int) -> Batch:
    return batch if batch.rows <= rows else batch.take(slice(0, rows))
