"""One statement in one process: runs the plan's steps and hands out what the network brings."""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mppsim.columns.batch import Batch
from mppsim.columns.combine import to_scalars
from mppsim.errors import SqlError, SqlState
from mppsim.exchange.bits import Bits
from mppsim.exchange.statement import Exchanges
from mppsim.executor import runtime_filters
from mppsim.executor.context import IDLE, Batches, bounded, consume
from mppsim.executor.operators import OPERATORS
from mppsim.executor.scan import Survivors, scan
from mppsim.executor.spill.holding import keep
from mppsim.executor.workspace import Workspace
from mppsim.plan import nodes as n
from mppsim.plan.measurements import NodeMeasurement
from mppsim.plan.slices import slice_numbers
from mppsim.plan.tree import descendants, inputs, inputs_in_run_order
from mppsim.runtime.allocations import AllocationPeak
from mppsim.runtime.csv_log import CsvLog
from mppsim.runtime.endpoint import Endpoint
from mppsim.runtime.filter_port import FilterPort
from mppsim.runtime.motion import Mailbox, MotionRun, may_start_early, processes_at, started
from mppsim.runtime.motion_in_order import MotionInOrder
from mppsim.runtime.process import MemoryKeeper
from mppsim.runtime.timers import Timers
from mppsim.settings import Settings
from mppsim.storage.directory import COORDINATOR
from mppsim.storage.table_file import TableFile
from mppsim.wire.frames import Frame, FrameKind
from mppsim.wire.messages import Client, Execute, Report

if TYPE_CHECKING:
    from mppsim.federation.scan import RemoteScans

# How long a busy process may leave its sockets alone. The time doubles while they are silent.
_SHORTEST_POLL_GAP, _LONGEST_POLL_GAP = 0.0003, 0.0024
_MOTION_FRAMES = {FrameKind.ROWS, FrameKind.LAST_ROWS, FrameKind.CREDIT, FrameKind.STOP}
_FILTER_FRAMES = {FrameKind.FILTER_UP, FrameKind.FILTER_DOWN}


class Execution(ABC):
    """The operators' `Context`."""

    def __init__(
        self,
        plan: n.Plan,
        request: Execute,
        endpoint: Endpoint,
        client: Client,
        command: int,
        log: CsvLog,
        directory: Path,
        memory: MemoryKeeper,
    ) -> None:
        self.plan = plan
        self.parameters = dict(request.parameters)
        self.settings = Settings(request.settings)
        self.now = request.now
        self.segment = endpoint.content
        self.segments = endpoint.segments
        self.session = client.session
        self.command = command
        self.endpoint = endpoint
        self._request = request
        self._client = client
        self._log = log
        self._timers = Timers()
        self.wake_at = self._timers.wake_at
        self._port = FilterPort(endpoint, command, self._timers, self.log)
        specs = {spec.cond: spec for spec in plan.filters}
        statement = (client.session, command)
        self.exchanges = Exchanges(statement, specs, self.settings, self._port, Bits(self.settings))
        self._memory = memory
        self._mailboxes: dict[int, Mailbox] = defaultdict(Mailbox)
        self._started: dict[int, Batches] = {}  # motions, by their number
        self._measurements: dict[int, NodeMeasurement] = defaultdict(NodeMeasurement)
        self._shares: dict[int, list[Batch]] = {}
        self._survivors: Survivors = {}
        self._remote: RemoteScans | None = None
        self._next_poll, self._poll_gap = 0.0, _SHORTEST_POLL_GAP
        self._news = False  # since the operators last had a chance to look
        self._interruption: SqlError | None = None
        self._cpu_at_start = time.thread_time()
        endpoint.configure(self.settings)
        self._peak = AllocationPeak() if self.settings.track_memory else None
        memory.share, reserved = request.memory.share, request.memory.reserved
        limit = 1024 * self.settings.statement_mem
        self.workspace = Workspace(limit, directory, memory.share, reserved, memory.workspaces)

    @abstractmethod
    def files(self, table: int) -> Iterable[TableFile]: ...

    @abstractmethod
    def show_client(self, message: str, slice_number: int) -> None: ...

    def batches(self) -> Batches:
        """Run every step. Yields the result's rows, where this process is the one to have them."""
        for step in self.plan.steps:
            # Their delays on the link then overlap, instead of adding up join by join.
            for node in filter(may_start_early, descendants(step.root)):
                self._started[node.number] = started(self.operate(node))
            mine = self.segment in processes_at(step.site, self.segments)
            for batch in self.run(step.root) if mine else self._attend(step.root):
                if batch is IDLE:
                    self.wait()
                elif step is self.plan.steps[-1]:
                    self._memory.end_turn()
                    yield batch
        for exchange in self.exchanges.wind_down():
            while exchange.must_relay:
                self.wait()

    def report(self) -> Report:
        return Report(
            filters=self.exchanges.finish(),
            nodes=dict(self._measurements) if self._request.timed else {},
            cpu_seconds=time.thread_time() - self._cpu_at_start,
            link_bytes=self.endpoint.link_bytes,
            filter_bytes=self.endpoint.filter_bytes,
            peak_bytes=self._peak.bytes if self._peak else 0,
        )

    def release(self) -> None:
        """Free the statement's memory now: it is in reference cycles."""
        self.workspace.close()
        if self._peak is not None:
            self._peak.close()
        if self._remote is not None:
            self._remote.close()
        self.exchanges.is_closed = True
        self.__dict__.clear()

    def receive(self, frame: Frame) -> None:
        if frame.kind in _MOTION_FRAMES:
            self._mailboxes[frame.motion].deliver(frame)
        elif frame.kind in _FILTER_FRAMES and self._port.lets_arrive(frame.kind):
            self.exchanges.receive(frame.sender, frame.payload)

    def wait(self) -> None:
        """The wait loop: sleep until a frame or a timer gives some operator work."""
        if self._interruption is not None:
            raise self._interruption
        self._memory.end_turn()
        if not self._news:
            self.poll(self._timers.next_at)
        self._news = False

    def poll(self, deadline: float) -> None:
        flushed = self.endpoint.flushed
        frames = self.endpoint.poll(deadline)
        self._news |= bool(frames) or flushed != self.endpoint.flushed
        if frames or not self.endpoint.flushed:
            self._poll_gap = _SHORTEST_POLL_GAP
        self._next_poll = time.monotonic() + self._poll_gap
        self._poll_gap = min(2 * self._poll_gap, _LONGEST_POLL_GAP)
        self.hand_out(frames)
        self._news |= self._timers.run_due()

    def hand_out(self, frames: list[Frame]) -> None:
        for frame in frames:
            if frame.command == self.command:
                self.receive(frame)

    def check_interrupt(self) -> None:
        # A cancel comes only once, and an expression may catch it to try another way.
        if self._interruption is not None:
            raise self._interruption
        if time.monotonic() >= self._next_poll:
            try:
                self.poll(0.0)
            except SqlError as error:
                self._interruption = error
                raise

    def run(self, node: n.Node) -> Batches:
        batches = self.operate(node)
        if not self._request.load:  # its reader sizes them, and they decide the rows' order
            batches = bounded(node, batches)
        if self._request.timed:
            batches = self._timed(node, batches)
        for batch in batches:
            self.check_interrupt()
            yield batch

    def operate(self, node: n.Node) -> Batches:
        if type(node) in OPERATORS:
            return OPERATORS[type(node)](node, self)
        match node:
            case n.Motion():
                return self._motion(node)
            case n.FilterProducer():
                return runtime_filters.produce(node, self)
            case n.Share():
                return self._share(node)
            case n.SharedScan():
                return self._shared_scan(node)
            case n.SetParameters():
                return self._set_parameters(node)
        source, consumers = _under_consumers(node)
        if isinstance(source, n.Scan):
            return scan(source, consumers, self.files(source.table), self._survivors, self)
        if isinstance(source, n.RemoteScan):
            return self._remote_scans().run(source, consumers, self)
        assert isinstance(node, n.FilterConsumer), f"{type(node).__name__} cannot be executed"
        return runtime_filters.consume(node, self)

    def can_skip(self, node: n.Node) -> bool:
        return not any(isinstance(part, (n.Motion, n.FilterProducer)) for part in descendants(node))

    def abandon(self, node: n.Node) -> None:
        # A segment's LIMIT is under the coordinator's, which its rows satisfy and which stops all.
        if self.segment != COORDINATOR:
            return
        if isinstance(node, n.Motion):
            for segment in self._senders(node) if self.plan.key else range(self.segments):
                self.endpoint.send(segment, FrameKind.STOP, self.command, motion=node.number)
        else:
            for child in inputs(node):
                self.abandon(child)

    def measure(self, node: n.Node, name: str, amount: float) -> None:
        if self._request.timed:
            figures = self._measurements[node.number].figures
            figures[name] = figures.get(name, 0) + amount

    def log(self, message: str, node_number: int | None = None) -> None:
        slice_number = 0 if node_number is None else self._slices[node_number]
        self._log.write(
            self._client, self.command, slice_number, self._request.sql, self.settings, message
        )
        if self.settings.client_min_messages in ("debug", "log"):
            self.show_client(message, slice_number)

    @cached_property
    def _slices(self) -> dict[int, int]:
        return slice_numbers(self.plan)

    def _remote_scans(self) -> "RemoteScans":
        from mppsim.federation.scan import RemoteScans  # needs the federation extra

        self._remote = self._remote or RemoteScans(self._request.sources)
        return self._remote

    def _attend(self, node: n.Node) -> Batches:
        """Pass through a slice that others run, taking part in the motions below it."""
        if isinstance(node, n.Motion):
            yield from consume(self._motion(node), lambda batch: None)
        else:
            for child in inputs_in_run_order(node):
                yield from self._attend(child)

    def _senders(self, node: n.Motion) -> range:
        return processes_at(node.senders, self.segments, self._request.one_segment)

    def _motion(self, node: n.Motion) -> Batches:
        if node.number in self._started:
            return self._started.pop(node.number)
        senders, mailbox = self._senders(node), self._mailboxes[node.number]
        kind = MotionInOrder if self._request.load else MotionRun
        motion = kind(node, senders, mailbox, self.endpoint, self.command, self)
        sends = self.segment in senders
        return motion.batches(self.run(node.input) if sends else self._attend(node.input))

    def _share(self, node: n.Share) -> Batches:
        columns = {
            source.id
            for step in self.plan.steps
            for reader in descendants(step.root)
            if isinstance(reader, n.SharedScan) and reader.share == node.share
            for source in reader.sources
        }
        self._shares[node.share] = yield from keep(node, self.run(node.input), list(columns), self)

    def _shared_scan(self, node: n.SharedScan) -> Batches:
        pairs = list(zip(node.columns, node.sources, strict=True))
        for batch in self._shares.get(node.share, ()):
            yield Batch(batch.rows, {column.id: batch[source.id] for column, source in pairs})

    def _set_parameters(self, node: n.SetParameters) -> Batches:
        found: list[Batch] = []

        def accept(batch: Batch) -> None:
            if found or batch.rows > 1:
                message = "more than one row returned by a subquery used as an expression"
                raise SqlError(SqlState.CARDINALITY_VIOLATION, message)
            found.append(batch)

        yield from consume(self.run(node.input), accept)
        for parameter, column in zip(node.parameters, node.columns, strict=True):
            value = to_scalars(found[0][column.id], column.type)[0] if found else None
            self.parameters[parameter] = value

    def _timed(self, node: n.Node, batches: Batches) -> Batches:
        source, consumers = _under_consumers(node)
        fused = [source, *consumers] if isinstance(source, (n.Scan, n.RemoteScan)) else [node]
        measurements = [self._measurements[part.number] for part in fused]
        resumed = time.perf_counter()
        while True:
            batch = next(batches, None)
            now = time.perf_counter()
            for measurement in measurements:
                measurement.seconds += now - resumed
                if not measurement.rows:
                    measurement.first_seconds = measurement.seconds
                measurement.rows += 0 if batch is None else batch.rows
            if batch is None:
                return
            yield batch
            resumed = now if batch is IDLE else time.perf_counter()  # waiting counts


def _under_consumers(node: n.Node) -> tuple[n.Node, list[n.FilterConsumer]]:
    """The first node below a stack of consumers, and the stack from the bottom up."""
    consumers: list[n.FilterConsumer] = []
    while isinstance(node, n.FilterConsumer):
        consumers.insert(0, node)
        node = node.input
    return node, consumers
