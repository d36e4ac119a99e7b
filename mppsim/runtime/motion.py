"""Moving rows between processes. One operator is both the sending and the receiving end.

A sender may have only so many frames unread at each receiver, which bounds memory. While it waits
for credit it keeps receiving, and so do the motions above it, so waits cannot form a cycle.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, takewhile

import numpy as np

from mppsim.columns.batch import Batch, concat_batches
from mppsim.columns.hashing import key_words, segment_of
from mppsim.columns.packing import pack, unpack
from mppsim.columns.rows import BATCH_ROWS, Rows, gather, rows_where
from mppsim.columns.sizes import batch_bytes, batch_limit
from mppsim.executor.context import IDLE, Batches, Context
from mppsim.executor.expressions import compile_expressions
from mppsim.kernels.jit import kernel
from mppsim.plan.nodes import Filter, Motion, MotionKind, Node, Project, Scan, SharedScan, Site
from mppsim.plan.tree import descendants
from mppsim.runtime.endpoint import Endpoint
from mppsim.storage.directory import COORDINATOR
from mppsim.wire.frames import Frame, FrameKind

# Fewer rows than this wait for more, since a frame costs as much as a few thousand rows.
_FRAME_ROWS = BATCH_ROWS // 4
_SELF_CONTAINED = (Scan, SharedScan, Filter, Project)
_MOST_EARLY_BATCHES = 8  # in case the estimate is wrong

Targets = tuple[int, ...]
Router = Callable[[Batch], Iterator[tuple[Targets, Batch]]]


def processes_at(site: Site | None, segments: int, one_segment: int = 0) -> range:
    match site:
        case Site.COORDINATOR:
            return range(COORDINATOR, 0)
        case Site.ONE_SEGMENT:
            return range(one_segment, one_segment + 1)
        case Site.SEGMENTS:
            return range(segments)
    return range(COORDINATOR, segments)


def _receivers(kind: MotionKind, segments: int) -> range:
    sites = {MotionKind.GATHER: Site.COORDINATOR, MotionKind.ANNOUNCE: None}
    return processes_at(sites.get(kind, Site.SEGMENTS), segments)


def may_start_early(node: Node) -> bool:
    """Whether this is a small broadcast that depends on nothing else in its step."""
    if type(node) is not Motion or node.kind is not MotionKind.BROADCAST or node.rows > BATCH_ROWS:
        return False
    return all(isinstance(part, _SELF_CONTAINED) for part in descendants(node.input))


def started(batches: Batches) -> Batches:
    """The same batches, once the motion has sent what it can without waiting."""
    first = list(islice(takewhile(lambda batch: batch is not IDLE, batches), _MOST_EARLY_BATCHES))
    return chain(first, batches)


class Mailbox:
    """What has come for one motion, perhaps before this process has reached it."""

    def __init__(self) -> None:
        self.frames: deque[Frame] = deque()
        self.unread: dict[int, int] = {}  # frames sent to each receiver and not yet taken
        self.stopped = False

    def deliver(self, frame: Frame) -> None:
        if frame.kind == FrameKind.CREDIT:
            self.unread[frame.sender] -= 1
        elif frame.kind == FrameKind.STOP:
            self.stopped = True
        else:
            self.frames.append(frame)


class MotionRun:
    def __init__(
        self,
        node: Motion,
        senders: range,
        mailbox: Mailbox,
        endpoint: Endpoint,
        command: int,
        env: Context,
    ) -> None:
        self._node = node
        self._mailbox = mailbox
        self._endpoint = endpoint
        self._command = command
        self._environment = env
        self._me = endpoint.content
        self._columns = [column.id for column in node.columns]
        self._receivers = _receivers(node.kind, endpoint.segments)
        self._senders = senders
        self._waiting: dict[Targets, list[Batch]] = {}
        self._waiting_bytes: Counter[Targets] = Counter()
        shares = min(max(len(self._receivers), 4), 16)  # one frame fills for each receiver
        self._full_frame_bytes = batch_limit(len(self._columns)) // shares
        self._depth = env.settings.gp_interconnect_queue_depth
        self._next_in_turn = max(self._me, 0) + command

    def batches(self, source: Batches) -> Batches:
        """The rows that come to this process. `source` has those that it sends, if any."""
        mailbox = self._mailbox
        open_senders = set(self._senders) - {self._me} if self._me in self._receivers else set()
        sending: Batches | None = self._send_all(source) if self._me in self._senders else source
        while not mailbox.stopped:
            if mailbox.frames:
                frame = mailbox.frames.popleft()
                if frame.kind == FrameKind.LAST_ROWS:
                    open_senders.remove(frame.sender)
                else:
                    self._send(frame.sender, FrameKind.CREDIT)
                if frame.payload:
                    rows, vectors = unpack(frame.payload)
                    yield Batch(rows, dict(zip(self._columns, vectors, strict=True)))
            elif sending is not None and max(mailbox.unread.values(), default=0) < self._depth:
                batch = next(sending, None)
                if batch is None:
                    sending = None
                elif batch is IDLE or batch.rows:
                    yield batch
            elif sending is not None or open_senders or not self._endpoint.flushed:
                # Flushing matters: the next operator may compute for long without polling.
                yield IDLE
            else:
                return

    def _send_all(self, source: Batches) -> Batches:
        """Yields this process's own share, and an empty batch wherever it could pause."""
        route: Router | None = None
        for batch in source:
            if batch is IDLE:
                yield IDLE
                continue
            route = route or self._router()
            own = Batch(0)
            for targets, share in route(batch):
                if self._me in targets:
                    own = share
                    targets = tuple(target for target in targets if target != self._me)
                if targets and share.rows:
                    self._queue(targets, share)
            yield own
        unfinished = set(self._receivers) - {self._me}
        for targets, waiting in self._waiting.items():
            self._send_rows(targets, waiting, FrameKind.LAST_ROWS)
            unfinished -= set(targets)
        for target in unfinished:
            self._send(target, FrameKind.LAST_ROWS)

    def _queue(self, targets: Targets, batch: Batch) -> None:
        waiting = self._waiting.setdefault(targets, [])
        waiting.append(batch.fetch(self._columns))
        self._waiting_bytes[targets] += batch_bytes(waiting[-1], self._columns)
        is_full = self._waiting_bytes[targets] >= self._full_frame_bytes
        if is_full or len(waiting) > 256 or sum(batch.rows for batch in waiting) >= _FRAME_ROWS:
            del self._waiting_bytes[targets]
            self._send_rows(targets, self._waiting.pop(targets), FrameKind.ROWS)
            for target in targets:
                self._mailbox.unread[target] = self._mailbox.unread.get(target, 0) + 1

    def _send_rows(self, targets: Targets, batches: list[Batch], kind: FrameKind) -> None:
        whole = concat_batches(batches, self._columns)
        pieces = pack(whole.rows, [whole[column] for column in self._columns])
        for target in targets:
            self._send(target, kind, pieces)
        if kind == FrameKind.ROWS:
            # Use fewer credits if the unread frames would take too much memory.
            room = self._environment.workspace.frame_bytes
            fitting = room // (len(self._senders) * sum(map(len, pieces)))
            self._depth = min(self._depth, max(fitting, 1))

    def _send(self, target: int, kind: FrameKind, pieces: Sequence[memoryview] = ()) -> None:
        self._endpoint.send(target, kind, self._command, pieces, self._node.number)

    def _router(self) -> Router:
        node, segments = self._node, self._endpoint.segments
        if node.kind not in (MotionKind.REDISTRIBUTE, MotionKind.EXPLICIT) or segments == 1:
            everyone = tuple(self._receivers)
            return lambda batch: iter([(everyone, batch)])
        if not node.keys:
            return self._in_turn
        evaluate = compile_expressions(node.keys, self._environment)
        types = [key.type for key in node.keys]
        # Each sender begins with its neighbour, so that they do not all queue for one receiver.
        order = [(self._me + step) % segments for step in range(1, segments + 1)]

        def by_key(batch: Batch) -> Iterator[tuple[Targets, Batch]]:
            keys = evaluate(batch)
            if node.kind is MotionKind.EXPLICIT:
                shares = [rows_where(keys[0].values == target) for target in range(segments)]
            elif node.busy:
                shares = self._with_busy_keys(key_words(keys, types))
            else:
                shares = partition(key_words(keys, types), segments)
            return (((target,), batch.take(shares[target])) for target in order)

        return by_key

    def _with_busy_keys(self, words: np.ndarray) -> list[Rows]:
        """As `partition`, but busy keys' rows are dealt out evenly, or copied to every segment."""
        segments = self._endpoint.segments
        is_busy = np.isin(words, np.array(self._node.busy))
        busy, others = rows_where(is_busy), rows_where(~is_busy)
        parts = deque(
            [busy] * segments if self._node.copies_busy else np.array_split(busy, segments)
        )
        self._next_in_turn += 1
        parts.rotate(self._next_in_turn)
        hashed = partition(gather(words, others), segments)
        return [
            np.concatenate([gather(others, rows), part])
            for rows, part in zip(hashed, parts, strict=True)
        ]

    def _in_turn(self, batch: Batch) -> Iterator[tuple[Targets, Batch]]:
        for share in batch.split(-(-batch.rows // self._endpoint.segments)):
            self._next_in_turn += 1
            yield (self._next_in_turn % self._endpoint.segments,), share


def partition(words: np.ndarray, segments: int) -> list[Rows]:
    """For each segment, the rows whose key words belong to it."""
    rows = np.empty((segments, len(words) + 1), np.uint32)
    counts = np.zeros(segments, np.uint64)
    (_partition_in_two if segments == 2 else _partition)(words, rows, counts)
    return [rows[target, :count] for target, count in enumerate(counts.tolist())]


@kernel
def _partition(words: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(words)):
        target = segment_of(words[i], len(counts))
        rows[target, counts[target]] = i
        counts[target] += np.uint64(1)


@kernel
def _partition_in_two(words: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> None:
    """With so few targets, counts in memory would make each row wait for the one before."""
    second = np.uint64(0)
    for i in range(len(words)):
        rows[0, np.uint64(i) - second] = rows[1, second] = i
        second += segment_of(words[i], 2)
    counts[0], counts[1] = np.uint64(len(words)) - second, second
