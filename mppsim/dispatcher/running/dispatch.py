"""Running one plan from the coordinator: send it, run the top slice, and gather the reports."""

import secrets
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack

import msgspec

from mppsim import faults
from mppsim.columns.combine import from_scalars
from mppsim.columns.hashing import key_words, place
from mppsim.columns.vector import Vector
from mppsim.dispatcher.catalog.transaction import Transaction
from mppsim.dispatcher.running.attachments import Attachments
from mppsim.dispatcher.running.gang import HOUSEKEEPING, Gang, Wiring
from mppsim.dispatcher.running.job import LOAD_SOURCE, Job, PlanningEnvironment
from mppsim.dispatcher.running.memory_demand import file_bytes, with_filters_capped
from mppsim.dispatcher.running.memory_queue import MemoryQueue, Ticket
from mppsim.errors import SqlError, SqlState
from mppsim.exchange.reports import FilterSummary
from mppsim.exchange.summary import summarize
from mppsim.executor.expressions import evaluate_constant
from mppsim.interrupts import Interrupts
from mppsim.plan.manifest import PROGRESS_NOTICE
from mppsim.runtime.execution import Execution
from mppsim.runtime.process import Process
from mppsim.runtime.wait_loop import WaitLoop
from mppsim.sql.statements import Notice
from mppsim.storage.directory import COORDINATOR
from mppsim.storage.table_file import MemoryFile, TableFile
from mppsim.wire.frames import Frame, FrameKind
from mppsim.wire.messages import (
    Client,
    Execute,
    Memory,
    Report,
    Write,
    decode_log_line,
    decode_progress,
)

SystemRows = Callable[[int], list[Vector]]  # makes the rows of a system table, by its oid


class Dispatcher:
    """Runs one session's plans."""

    def __init__(
        self,
        wiring: Wiring,
        queue: MemoryQueue,
        process: Process,
        client: Client,
        notify: Callable[[Notice], None],
    ) -> None:
        self.wiring = wiring
        self.process = process
        self.segments = wiring.topology.segments
        self.notify = notify
        self.interrupts = Interrupts()
        self.gang = Gang(wiring, client, self.interrupts.check)
        self.attachments = Attachments()
        self.statement_text = ""
        # Of the last statement that touched a user's table, for the system tables:
        self.last_filters: list[FilterSummary] = []
        self.last_costs: tuple[float, float, float, int, int, int | None] | None = None
        self._queue = queue
        self._client = client
        self._fault_gang = Gang(wiring, HOUSEKEEPING, self.interrupts.check)

    def run(
        self, job: Job, transaction: Transaction, system_rows: SystemRows
    ) -> Generator[list[Vector], None, None]:
        """The result's rows. Closing the iterator early cancels the rest."""
        queue, demand = self._queue, job.ready.demand
        size = demand.bytes(queue.budget.share)
        ticket = queue.enter(size, demand.milliseconds, self.gang.wake, self.interrupts.check)
        try:
            yield from self._run(job, transaction, system_rows, ticket)
        finally:
            queue.leave(ticket)

    def cancel(self) -> None:
        """From any thread."""
        self.interrupts.cancelled = True
        self.gang.wake()

    def close(self) -> None:
        self.gang.close()
        self._fault_gang.close()

    def _run(
        self, job: Job, transaction: Transaction, system_rows: SystemRows, ticket: Ticket
    ) -> Generator[list[Vector], None, None]:
        def files(table: int) -> Iterable[TableFile]:
            if table == LOAD_SOURCE:
                return map(MemoryFile, ticket.paused_for(job.loaded))
            return [MemoryFile(system_rows(table))]

        started = time.perf_counter()
        gang, ready, share = self.gang, job.ready, self._queue.budget.share
        request = Execute(
            ready.encoded,
            self.statement_text if ready.plan.filters else "",  # only filters write to the log
            with_filters_capped(transaction.settings, len(ready.plan.filters), share),
            job.parameters,
            transaction.now,
            job.timed,
            Memory(share, ticket.reserved, file_bytes(share)),
            load=job.load,
            exports=job.exports,
        )
        prefix = secrets.token_hex(8) if job.target else ""
        segments = range(self.segments)
        if ready.plan.key:
            request.one_segment = _segment_of_key(job, transaction, self.segments)
            segments = range(request.one_segment, request.one_segment + 1)
        loop = _CoordinatorLoop(self, ticket)
        execution = _CoordinatorExecution(
            ready.plan, request, self._client, self.process, loop, files
        )
        execution.inject_fault = self._inject_fault
        snapshots = ExitStack()
        try:
            if ready.remote_scans:
                request.sources = self.attachments.sources(ready.remote_scans, snapshots)
            if ready.needs_segments:
                gang.send(_requests(request, job, prefix, segments), segments.start)
            for batch in execution.batches():
                ticket.pause()
                yield [batch[column.id] for column in ready.plan.columns]
                ticket.resume()
            while gang.busy:
                loop.wait()
            self._conclude(job, execution.report())
        except BaseException:
            gang.cancel()
            if job.target is not None:
                # A segment that has died or hung has not told us the names of its files.
                transaction.catalog.retire([{f"{prefix}-*"}] * self.segments)
            raise
        finally:
            execution.close()
            snapshots.close()
        if job.target is not None:
            added = [job.reports[segment].added for segment in range(self.segments)]
            transaction.wrote(job.target.oid, added)
        job.measurements.planning_seconds = job.planning_seconds
        job.measurements.execution_seconds = time.perf_counter() - started
        reads_user_table = ready.remote_scans or not ready.tables.isdisjoint(job.database.entries)
        if job.remembered and (job.target or reads_user_table):
            self._remember(job)

    def _conclude(self, job: Job, own_report: Report) -> None:
        job.reports = self.gang.reports | {COORDINATOR: own_report}
        for report in job.reports.values():
            job.measurements.add(report.nodes)
        filters = [each for report in job.reports.values() for each in report.filters]
        for node in job.ready.consumers:
            own = [report for report in filters if report.cond == node.spec.cond]
            job.measurements.filters[node.number] = summarize(
                node.spec, node.number, node.target, own, self.wiring.topology.shape
            )

    def _remember(self, job: Job) -> None:
        reports = job.reports.values()
        self.last_filters = list(job.measurements.filters.values())
        self.last_costs = (
            job.measurements.planning_seconds * 1000,
            job.measurements.execution_seconds * 1000,
            sum(report.cpu_seconds for report in reports) * 1000,
            sum(report.link_bytes for report in reports),
            sum(report.filter_bytes for report in reports),
            sum(report.peak_bytes for report in reports) or None,
        )

    def _inject_fault(self, dbid: int, order: faults.Order) -> str:
        """Pass a call of gp_inject_fault to its process, by a way that no fault can block."""
        content = dbid - 2
        if not COORDINATOR <= content < self.segments:
            hint = "See gp_segment_configuration."
            message = f"no process has dbid {dbid}"
            raise SqlError(SqlState.INVALID_PARAMETER_VALUE, message, hint=hint)
        if content == COORDINATOR:
            return faults.obey(order)
        with faults.serving(faults.NO_SESSION, self.interrupts.check):
            return self._fault_gang.ask_one(content, order).reply


def _segment_of_key(job: Job, transaction: Transaction, segments: int) -> int:
    environment = PlanningEnvironment(job.parameters, transaction.settings, transaction.now)
    key = job.ready.plan.key
    vectors = [from_scalars([evaluate_constant(part, environment)], part.type) for part in key]
    return int(place(key_words(vectors, [part.type for part in key]), segments)[0])


def _requests(request: Execute, job: Job, prefix: str, segments: range) -> list[Execute]:
    entries, requests = job.database.entries, []
    for segment in segments:
        files = {oid: entries[oid].files[segment] for oid in job.ready.tables if oid in entries}
        write = None
        if job.target is not None:
            absorb = job.absorb[segment] if job.absorb else []
            write = Write(job.target, prefix, entries[job.target.oid].files[segment], absorb)
        requests.append(msgspec.structs.replace(request, files=files, write=write))
    return requests


class _CoordinatorExecution(Execution):
    """An `Injector`: only the coordinator can reach every process."""

    inject_fault: Callable[[int, faults.Order], str]


class _CoordinatorLoop(WaitLoop):
    def __init__(self, dispatcher: Dispatcher, ticket: Ticket) -> None:
        self._gang, self._interrupts = dispatcher.gang, dispatcher.interrupts
        self._notify, self._wiring = dispatcher.notify, dispatcher.wiring
        self._ticket = ticket
        super().__init__(self._gang.begin(), self._gang.command, dispatcher.process.memory)

    def show_client(self, message: str, slice_number: int) -> None:
        self._notify(Notice(message, "LOG"))

    def poll(self, deadline: float) -> None:
        self._interrupts.check()
        self._ticket.check()
        super().poll(min(deadline, self._interrupts.deadline))
        self._gang.raise_failure()

    def receive(self, frame: Frame) -> None:
        if frame.kind == FrameKind.REPORT:
            self._gang.take_report(frame)
        elif frame.kind == FrameKind.LOG:
            self._relay(frame)
        elif frame.kind == FrameKind.PROGRESS:
            self._notify(Notice(f"{PROGRESS_NOTICE}{decode_progress(frame.payload)}"))
        else:
            super().receive(frame)

    def _relay(self, frame: Frame) -> None:
        """Pass a segment's log line on with Cloudberry's suffix."""
        line, sender = decode_log_line(frame.payload), frame.sender
        at, pid = self._wiring.topology.locations[sender], self._wiring.segments.pids[sender]
        in_slice = f" slice{line.slice}" if line.slice else ""
        origin = f"seg{sender}{in_slice} {at.address}:{at.port} pid={pid}"
        self._notify(Notice(f"{line.text}  ({origin})", "LOG"))
