"""The operator that makes a filter of the keys that pass through it."""

import time
from contextlib import suppress
from functools import partial

from mppsim.columns.batch import Batch
from mppsim.columns.rows import gather, rows_where
from mppsim.errors import SqlError
from mppsim.executor.context import IDLE, Batches, Context
from mppsim.executor.expressions import compile_expressions
from mppsim.executor.spill.tape import to_disk
from mppsim.faults import Fatal
from mppsim.filters.base import Filter, Shape
from mppsim.filters.building import KeyBuffer
from mppsim.filters.costs import FEW_KEYS
from mppsim.filters.exact import MinMax
from mppsim.filters.give_up import GiveUp
from mppsim.filters.kinds import build
from mppsim.filters.sizing import HEADER_BYTES
from mppsim.plan.nodes import FilterProducer
from mppsim.plan.runtime_filters import FilterState
from mppsim.runtime.filter_keys import words_and_nulls
from mppsim.runtime.filter_line import FilterLine
from mppsim.wire.filter_bodies import BITSET_HEADER_BYTES, encode_bitset, encode_filter
from mppsim.wire.sideband import Flags, Payload

# Keys beyond this part of statement_mem go to disk. They may keep whole frames of a motion alive.
_KEY_SHARE = 16


class Producer:
    """Sets bits as rows pass if the size was planned; otherwise keeps the keys until they end."""

    def __init__(self, node: FilterProducer, context: Context, line: FilterLine) -> None:
        self._node = node
        self._context = context
        self._line = line
        self._keys = compile_expressions(node.keys, context)
        self._planned: Filter | None = None
        self._buffer = KeyBuffer(line.sizing.ordinal)
        self._done = False  # the coordinator expects nothing more from us

    def run(self) -> Batches:
        try:
            self._start()
        except GiveUp as reason:
            self._abandon(reason)
        try:
            for batch in self._context.run(self._node.input):
                if batch is not IDLE and not self._done:
                    self._accept(batch)
                yield batch
            if not self._done:
                yield from self._finish()
        except GeneratorExit:
            # Python may close us long after a failure. A lost connection shows at the next poll.
            with suppress(SqlError, Fatal):
                if not self._line.closed:
                    self._cancel("producer cancelled")
            raise

    def _start(self) -> None:
        line, spec = self._line, self._node.spec
        shape, cap = line.sizing.planned, line.settings["anser.max_info_size"]
        if line.debug and line.sizing.exchanged:
            self._trace(
                f"producer init cond={spec.cond} part={max(line.segment, 0)}/{spec.producers} "
                f"elems={shape.census.keys if shape else int(spec.estimated_keys)} "
                f"payload={min(cap, line.settings['anser.max_bytes'] + HEADER_BYTES)} state=ok"
            )
        if shape is None:
            return
        if line.sizing.exchanged and (size := shape.size + BITSET_HEADER_BYTES) > cap:
            self._trace(
                f"not building a filter: smallest bitset serializes to {size} bytes, cap is {cap}"
            )
            self._cancel("no filter")
        else:
            line.rule.before_build(shape)
            self._planned = build(shape)

    def _accept(self, batch: Batch) -> None:
        words, nulls = words_and_nulls(self._keys(batch), self._node.spec.types)
        if nulls is not None:
            words = gather(words, rows_where(~nulls))
        if not len(words):
            return
        line = self._line
        line.report.keys += len(words)
        try:
            if self._planned is not None:
                self._planned.add(words)
                line.rule.during_build(self._planned, line.report.keys)
            else:
                self._buffer.add(words)
                if self._buffer.nbytes > max(self._context.workspace.limit // _KEY_SHARE, 2**20):
                    self._buffer.relocate(partial(to_disk, self._node, self._context))
                if line.report.keys > FEW_KEYS and line.sizing.exchanged:
                    line.rule.before_build(self._whole_shape())
        except GiveUp as reason:
            self._abandon(reason)

    def _whole_shape(self) -> Shape:
        """As far as our keys tell: partitions are alike, but other producers may have none."""
        sizing = self._line.sizing
        return sizing.whole(
            self._buffer.census.times(sizing.producers if sizing.partitioned else 1)
        )

    def _finish(self) -> Batches:
        try:
            if self._line.sizing.exchanged:
                yield from self._imitate_delay()
                self._trace("producer child exhausted, publishing (state=ok)")
                yield from self._send()
            else:
                self._keep()
        except GiveUp as reason:
            self._abandon(reason)
        self._stop()

    def _imitate_delay(self) -> Batches:
        deadline = time.monotonic() + self._line.settings["anser.build_delay_ms"] / 1000
        while time.monotonic() < deadline:
            self._line.wake_at(deadline)
            yield IDLE

    def _keep(self) -> None:
        line, census = self._line, self._buffer.census
        if self._planned is not None:
            line.rule.after_build(self._planned)
            line.settle(FilterState.LOCAL, self._planned)
            return
        shape = line.sizing.whole(census)
        if_sorted = line.sizing.whole(census, probed_in_order=True)
        if (
            (census.keys > FEW_KEYS or shape != if_sorted)
            and shape.size
            and line.rule.costs is not None
        ):
            # The bounds are free; consumers build the rest once probe rows show that it pays.
            line.unbuilt = self._buffer
            line.settle(FilterState.LOCAL, MinMax.of(census))
        else:
            line.rule.before_build(shape)
            line.settle(FilterState.LOCAL, self._build(shape).simplified())

    def _send(self) -> Batches:
        line = self._line
        if self._planned is not None:
            line.rule.after_build(self._planned)
            self._publish(self._planned, Payload.BITSET)
            return
        line.rule.before_build(self._whole_shape())
        part = self._build(line.sizing.part(self._buffer.census))
        self._publish(part, Payload.FILTER)
        if not line.sizing.is_offer(part.shape):
            return
        # Waiting here gets our bits on their way before the join starts on its hash table.
        yield from line.wait(self._node.number, lambda: line.agreed is not None)
        if line.agreed is not None:
            self._publish(self._build(line.agreed), Payload.BITSET)
        elif line.report.state is FilterState.TIMED_OUT:
            self._cancel("producer cancelled")

    def _build(self, shape: Shape) -> Filter:
        made = self._buffer.build(shape)
        self._line.rule.after_build(made)
        return made

    def _publish(self, part: Filter, payload: Payload) -> None:
        line = self._line
        if line.debug and part.shape.hashes:
            self._trace(
                f"filter is {part.density():.1%} full, est. FPR {part.false_positive_rate():.2%}"
            )
        body = encode_bitset(part) if payload is Payload.BITSET else encode_filter(part)
        if len(body) > line.settings["anser.max_info_size"]:
            self._trace(f"publish skipped: could not serialize part (size={len(body)})")
            self._cancel("no filter")
            return
        line.publish(payload, body, Flags.NONE, self._node.number)
        # A process that builds nearly always probes too, and need not wait until then to ask.
        line.subscribe(self._node.number)

    def _abandon(self, reason: GiveUp) -> None:
        self._trace(str(reason))
        self._withdraw(FilterState.ABANDONED, Flags.CANCELLED | Flags.ABANDONED)

    def _cancel(self, cause: str) -> None:
        if not self._done:
            self._trace(f"publishing a cancel ({cause})")
            self._withdraw(FilterState.CANCELLED, Flags.CANCELLED)

    def _withdraw(self, state: FilterState, flags: Flags) -> None:
        self._stop()
        self._line.settle(state)
        if self._line.sizing.exchanged:
            self._line.publish(Payload.BITSET, None, flags, self._node.number)

    def _stop(self) -> None:
        self._done, self._planned, self._buffer = True, None, KeyBuffer(False)

    def _trace(self, message: str) -> None:
        """A filter that stays local is no exchange, and would look like a lost one in a trace."""
        if self._line.sizing.exchanged:
            self._line.trace(message, self._node.number)
