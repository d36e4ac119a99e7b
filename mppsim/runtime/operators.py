"""Starts the operator for each node of a plan, and keeps what one step leaves for later ones."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from mppsim.columns.batch import Batch
from mppsim.columns.combine import to_scalars
from mppsim.errors import SqlError, SqlState
from mppsim.executor.context import Batches, Context, consume
from mppsim.executor.modify import TableChange
from mppsim.executor.operators import operate
from mppsim.executor.scan import Survivors, scan
from mppsim.executor.spill.holding import keep
from mppsim.plan import nodes as n
from mppsim.plan.tree import descendants, inputs, inputs_in_run_order
from mppsim.runtime.motion import MotionRun, may_start_early, processes_at, started
from mppsim.runtime.motion_in_order import MotionInOrder
from mppsim.runtime.wait_loop import WaitLoop
from mppsim.storage.table_file import TableFile
from mppsim.wire.frames import FrameKind
from mppsim.wire.messages import Execute

if TYPE_CHECKING:
    from mppsim.federation.scan import RemoteScans

Files = Callable[[int], Iterable[TableFile]]  # those of a table that this process scans, by oid


class Operators:
    """Those that need storage, the network or an earlier step are here; `operate` has the rest."""

    def __init__(
        self,
        plan: n.Plan,
        request: Execute,
        loop: WaitLoop,
        files: Files,
        change: TableChange | None,
    ) -> None:
        self.parameters = dict(request.parameters)  # `SetParameters` steps add to them
        self._plan = plan
        self._request = request
        self._loop = loop
        self._files = files
        self._change = change
        self._started: dict[int, Batches] = {}  # motions, by their number
        self._shares: dict[int, list[Batch]] = {}
        self._survivors: Survivors = {}
        self._remote: RemoteScans | None = None

    def start(self, node: n.Node, context: Context) -> Batches:
        source, consumers = under_consumers(node)  # a scan applies these by itself
        if type(source) is n.Scan or type(source) is n.RemoteScan:
            node = source
        match node:
            case n.Scan():
                return scan(node, consumers, self._files(node.table), self._survivors, context)
            case n.Motion():
                return self._motion(node, context)
            case n.RemoteScan():
                return self._remote_scans().run(node, consumers, context)
            case n.Share():
                return self._share(node, context)
            case n.SharedScan():
                return self._shared_scan(node)
            case n.SetParameters():
                return self._set_parameters(node, context)
            case n.Insert() | n.Delete():
                assert self._change is not None
                if isinstance(node, n.Insert):
                    return self._change.insert(node, context)
                return self._change.delete(node, context)
            case n.Apply() | n.GroupingSets():
                raise AssertionError(f"the optimizer has left a {type(node).__name__} in the plan")
        return operate(node, context)

    def start_broadcasts(self, root: n.Node, context: Context) -> None:
        """Send a step's small broadcasts first, so that their delays overlap and do not add up."""
        for node in filter(may_start_early, descendants(root)):
            self._started[node.number] = started(self.start(node, context))

    def attend(self, node: n.Node, context: Context) -> Batches:
        """Pass through a slice that others run, taking part in the motions below it."""
        if isinstance(node, n.Motion):
            yield from consume(self._motion(node, context), lambda batch: None)
        else:
            for child in inputs_in_run_order(node):
                yield from self.attend(child, context)

    def stop_senders(self, node: n.Node) -> None:
        """Tell the segments that feed this part of the coordinator's slice to send no more."""
        loop = self._loop
        if isinstance(node, n.Motion):
            for segment in self._senders(node) if self._plan.key else range(loop.endpoint.segments):
                loop.endpoint.send(segment, FrameKind.STOP, loop.command, motion=node.number)
        else:
            for child in inputs(node):
                self.stop_senders(child)

    def close(self) -> None:
        if self._remote is not None:
            self._remote.close()
        for kept in (self._started, self._shares, self._survivors):
            kept.clear()

    def _remote_scans(self) -> "RemoteScans":
        from mppsim.federation.scan import RemoteScans  # needs the federation extra

        self._remote = self._remote or RemoteScans(self._request.sources)
        return self._remote

    def _senders(self, node: n.Motion) -> range:
        return processes_at(node.senders, self._loop.endpoint.segments, self._request.one_segment)

    def _motion(self, node: n.Motion, context: Context) -> Batches:
        if node.number in self._started:
            return self._started.pop(node.number)
        senders, loop = self._senders(node), self._loop
        mailbox = loop.mailboxes[node.number]
        kind = MotionInOrder if self._request.load else MotionRun
        motion = kind(node, senders, mailbox, loop.endpoint, loop.command, context)
        if context.segment in senders:
            return motion.batches(context.run(node.input))
        return motion.batches(self.attend(node.input, context))

    def _share(self, node: n.Share, context: Context) -> Batches:
        columns = {
            source.id
            for step in self._plan.steps
            for reader in descendants(step.root)
            if isinstance(reader, n.SharedScan) and reader.share == node.share
            for source in reader.sources
        }
        batches = context.run(node.input)
        self._shares[node.share] = yield from keep(node, batches, list(columns), context)

    def _shared_scan(self, node: n.SharedScan) -> Batches:
        pairs = list(zip(node.columns, node.sources, strict=True))
        for batch in self._shares.get(node.share, ()):
            yield Batch(batch.rows, {column.id: batch[source.id] for column, source in pairs})

    def _set_parameters(self, node: n.SetParameters, context: Context) -> Batches:
        found: list[Batch] = []

        def accept(batch: Batch) -> None:
            if found or batch.rows > 1:
                message = "more than one row returned by a subquery used as an expression"
                raise SqlError(SqlState.CARDINALITY_VIOLATION, message)
            found.append(batch)

        yield from consume(context.run(node.input), accept)
        for parameter, column in zip(node.parameters, node.columns, strict=True):
            value = to_scalars(found[0][column.id], column.type)[0] if found else None
            self.parameters[parameter] = value


def under_consumers(node: n.Node) -> tuple[n.Node, list[n.FilterConsumer]]:
    """The first node below a stack of consumers, and the stack from the bottom up."""
    consumers: list[n.FilterConsumer] = []
    while type(node) is n.FilterConsumer:
        consumers.insert(0, node)
        node = node.input
    return node, consumers
