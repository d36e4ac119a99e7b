"""One statement in one process: runs the plan's steps, and is its operators' `Context`."""

import time
from collections import defaultdict
from functools import lru_cache

from mppsim.exchange.bits import Bits
from mppsim.exchange.statement import Exchanges
from mppsim.executor.context import IDLE, Batches, bounded
from mppsim.executor.modify import TableChange
from mppsim.executor.workspace import Workspace
from mppsim.plan import nodes as n
from mppsim.plan.measurements import NodeMeasurement
from mppsim.plan.tree import descendants
from mppsim.runtime.allocations import AllocationPeak
from mppsim.runtime.csv_log import CsvLog, StatementLog
from mppsim.runtime.filter_port import FilterPort
from mppsim.runtime.key_sample import KeySample, key_samples
from mppsim.runtime.motion import processes_at
from mppsim.runtime.operators import Files, Operators, under_consumers
from mppsim.runtime.process import Process
from mppsim.runtime.wait_loop import WaitLoop
from mppsim.settings import Settings, Value
from mppsim.storage.directory import COORDINATOR
from mppsim.wire.frames import Frame
from mppsim.wire.messages import Client, Execute, Report


class Execution:
    def __init__(
        self,
        plan: n.Plan,
        request: Execute,
        client: Client,
        process: Process,
        loop: WaitLoop,
        files: Files,
        change: TableChange | None = None,
    ) -> None:
        endpoint, memory = loop.endpoint, process.memory
        self._plan = plan
        self._request = request
        self._loop = loop
        self._memory = memory
        self._operators = Operators(plan, request, loop, files, change)
        self._measurements: dict[int, NodeMeasurement] = defaultdict(NodeMeasurement)
        self._key_samples: dict[int, KeySample] = {}  # by the number of the node watched
        self.cpu_at_start = time.thread_time()  # on the clock of the thread that runs it
        self.parameters = self._operators.parameters
        self.settings = settings = _shared_settings(tuple(request.settings.items()))
        self.now = request.now
        self.segment = endpoint.content
        self.segments = endpoint.segments
        self.check_interrupt = loop.check_interrupt
        self.wake_at = loop.timers.wake_at
        self._exchanges = self._open_exchanges(client, process.log) if plan.filters else None
        if settings.target_engine and request.timed:
            self._key_samples = key_samples(plan, self)
        endpoint.configure(settings)
        self._peak = AllocationPeak() if settings.track_memory else None
        memory.share, reserved = request.memory.share, request.memory.reserved
        limit = 1024 * settings.statement_mem
        self.workspace = Workspace(
            limit, process.directory, memory.share, reserved, memory.workspaces
        )

    @property
    def exchanges(self) -> Exchanges:
        assert self._exchanges is not None, "the plan has no filters"
        return self._exchanges

    def batches(self) -> Batches:
        """Run every step. Yields the result's rows, where this process is the one to have them."""
        for step in self._plan.steps:
            if self._request.starts_early:
                self._operators.start_broadcasts(step.root, self)
            mine = self.segment in processes_at(step.site, self.segments, self._request.one_segment)
            for batch in self.run(step.root) if mine else self._operators.attend(step.root, self):
                if batch is IDLE:
                    self._loop.wait()
                elif step is self._plan.steps[-1]:
                    self._memory.end_turn()
                    yield batch
        for exchange in self._exchanges.wind_down() if self._exchanges else ():
            while exchange.must_relay:
                self._loop.wait()

    def report(self) -> Report:
        if self._request.timed:
            for number, size in self._loop.endpoint.motion_bytes.items():
                self._measurements[number].sent_bytes = size
        for sample in self._key_samples.values():
            sample.record(self._measurements[sample.node.number])
        return Report(
            filters=self._exchanges.finish() if self._exchanges else [],
            nodes=dict(self._measurements) if self._request.timed else {},
            cpu_seconds=time.thread_time() - self.cpu_at_start,
            link_bytes=self._loop.endpoint.link_bytes,
            filter_bytes=self._loop.endpoint.filter_bytes,
            peak_bytes=self._peak.bytes if self._peak else 0,
        )

    def close(self) -> None:
        """Free the statement's memory now, without waiting for the cycle collector."""
        if self._exchanges:
            self._exchanges.close()
            self._exchanges = None  # its consumers' key expressions refer back to this context
        self._key_samples = {}
        self._operators.close()
        self._loop.close()
        self.workspace.close()
        if self._peak is not None:
            self._peak.close()

    def run(self, node: n.Node) -> Batches:
        batches = self._operators.start(node, self)
        if not self._request.load:  # its reader sizes them, and they decide the rows' order
            batches = bounded(node, batches)
        if self._request.timed:
            batches = self._timed(node, batches)
            if node.number in self._key_samples:
                batches = self._key_samples[node.number].watch(batches)
        for batch in batches:
            self.check_interrupt()
            yield batch

    def can_skip(self, node: n.Node) -> bool:
        return not any(isinstance(part, (n.Motion, n.FilterProducer)) for part in descendants(node))

    def abandon(self, node: n.Node) -> None:
        # A segment's LIMIT is under the coordinator's, which its rows satisfy and which stops all.
        if self.segment == COORDINATOR:
            self._operators.stop_senders(node)

    def measure(self, node: n.Node, name: str, amount: float) -> None:
        if self._request.timed:
            figures = self._measurements[node.number].figures
            figures[name] = figures.get(name, 0) + amount

    def record_remote_sql(self, node: n.Node, sql: str) -> None:
        if self._request.timed:
            self._measurements[node.number].remote_sql.append(sql)

    def _open_exchanges(self, client: Client, csv_log: CsvLog) -> Exchanges:
        plan, loop, settings = self._plan, self._loop, self.settings
        command, sql = self._request.command_count, self._request.sql
        log = StatementLog(csv_log, client, command, plan, sql, settings, loop.show_client)
        port = FilterPort(loop.endpoint, loop.command, loop.timers, log.write)
        specs = {spec.cond: spec for spec in plan.filters}
        exchanges = Exchanges((client.session, command), specs, settings, port, Bits(settings))

        def deliver(frame: Frame) -> None:
            if port.lets_arrive(frame.kind):
                exchanges.receive(frame.sender, frame.payload)

        loop.on_filter_frame = deliver
        return exchanges

    def _timed(self, node: n.Node, batches: Batches) -> Batches:
        source, consumers = under_consumers(node)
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


@lru_cache(maxsize=64)
def _shared_settings(changed: tuple[tuple[str, Value], ...]) -> Settings:
    """The first read of each setting is slow, so statements with the same ones share them."""
    return Settings(dict(changed))
