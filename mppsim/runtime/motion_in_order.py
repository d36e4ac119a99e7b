"""The motion of a load, in which the segments read the pieces of a file in turn.

Receivers take one batch from each sender in that same turn. So a table keeps the order of its
file, which is what lets scans skip blocks, and the same load always gives the same files and plans.
The earliest batch that is not yet taken never lacks credit, so waits cannot form a cycle.
"""

from collections import defaultdict, deque

from mppsim.columns.batch import Batch
from mppsim.columns.packing import unpack
from mppsim.executor.context import IDLE, Batches
from mppsim.runtime.motion import MotionRun
from mppsim.wire.frames import FrameKind

Inbox = deque[Batch | None]


class MotionInOrder(MotionRun):
    def batches(self, source: Batches) -> Batches:
        from_segments = self._senders == range(self._endpoint.segments)
        return self._in_order(source) if from_segments else super().batches(source)

    def _in_order(self, source: Batches) -> Batches:
        depth = self._environment.settings.gp_interconnect_queue_depth
        receives = self._me in self._receivers
        turns = deque(self._senders if receives else ())
        # What each sender has for this process; None ends it.
        inboxes: dict[int, Inbox] = defaultdict(deque)
        own: Inbox = inboxes[self._me] if receives else deque(maxlen=0)
        sending = self._send_each(source) if self._me in self._senders else None
        while turns or sending:
            self._sort_frames(inboxes)
            if turns and inboxes[turns[0]]:
                sender = turns.popleft()
                if (batch := inboxes[sender].popleft()) is not None:
                    turns.append(sender)
                    if sender != self._me:
                        self._send(sender, FrameKind.CREDIT)
                    if batch.rows:
                        yield batch
            elif sending and max([len(own), *self._mailbox.unread.values()]) < depth:
                own.append(share := next(sending, None))
                sending = None if share is None else sending
            else:
                yield IDLE
        while not self._endpoint.flushed:
            yield IDLE

    def _sort_frames(self, inboxes: dict[int, Inbox]) -> None:
        while self._mailbox.frames:
            frame, batch = self._mailbox.frames.popleft(), None
            if frame.kind == FrameKind.ROWS:
                rows, vectors = unpack(frame.payload)
                batch = Batch(rows, dict(zip(self._columns, vectors, strict=True)))
            inboxes[frame.sender].append(batch)

    def _send_each(self, source: Batches) -> Batches:
        """Send every other receiver one frame for each batch, and yield this one's share."""
        route, unread = self._router(), self._mailbox.unread
        others = [target for target in self._receivers if target != self._me]
        for batch in source:
            shares = {target: share for targets, share in route(batch) for target in targets}
            nothing = batch.take(slice(0, 0))
            for target in others:
                self._send_rows((target,), [shares.get(target, nothing)], FrameKind.ROWS)
                unread[target] = unread.get(target, 0) + 1
            yield shares.get(self._me, nothing)
        for target in others:
            self._send(target, FrameKind.LAST_ROWS)
