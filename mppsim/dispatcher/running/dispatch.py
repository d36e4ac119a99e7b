"""Running one plan from the coordinator: send it, run the top slice, and gather the reports."""

import secrets
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import msgspec

from mppsim import faults
from mppsim.columns.combine import from_scalars
from mppsim.columns.hashing import key_words, place
from mppsim.columns.vector import Vector
from mppsim.dispatcher.catalog.sequences import StatementSequences
from mppsim.dispatcher.catalog.transaction import Transaction
from mppsim.dispatcher.running.attachments import Attachments
from mppsim.dispatcher.running.coordinator_loop import CoordinatorLoop
from mppsim.dispatcher.running.forecasts import Forecast, Forecasts
from mppsim.dispatcher.running.gang import HOUSEKEEPING, Gang
from mppsim.dispatcher.running.gang_pool import GangPool
from mppsim.dispatcher.running.job import LOAD_SOURCE, Job, PlanningEnvironment
from mppsim.dispatcher.running.memory_demand import file_bytes, with_filters_capped
from mppsim.dispatcher.running.spool import Batch, ReadAhead, Spool
from mppsim.dispatcher.running.statement_queue import StatementQueue, Ticket
from mppsim.errors import invalid_parameter
from mppsim.exchange.reports import FilterSummary
from mppsim.exchange.summary import summarize
from mppsim.executor.expressions import evaluate_constant
from mppsim.interrupts import Interrupts, interruptibly
from mppsim.runtime.execution import Execution
from mppsim.runtime.process import Process
from mppsim.sql.statements import Notice
from mppsim.storage.directory import COORDINATOR
from mppsim.storage.table_file import MemoryFile, TableFile
from mppsim.wire.messages import Client, Execute, Memory, Report, Request, Write

SystemRows = Callable[[int], list[Vector]]  # makes the rows of a system table, by its oid


class Dispatcher:
    """Runs one session's plans."""

    def __init__(
        self,
        gangs: GangPool,
        queue: StatementQueue,
        process: Process,
        client: Client,
        notify: Callable[[Notice], None],
    ) -> None:
        self.process = process
        self.segments = gangs.topology.segments
        self.notify = notify
        self.interrupts = Interrupts()
        self.attachments = Attachments()
        self.statement_text = ""
        # Of the last statement that touched a user's table, for the system tables:
        self.last_filters: list[FilterSummary] = []
        self.last_costs: tuple[float, float, float, int, int, int | None] | None = None
        self.last_forecast: Forecast | None = None
        self.forecasts = Forecasts()
        self._queue = queue
        self._client = client
        self._gangs = gangs
        self._gang: Gang | None = None  # while a statement has one
        self._command_count = 0
        self.drawn: dict[int, int] = {}  # for currval

    def run(
        self, job: Job, transaction: Transaction, system_rows: SystemRows
    ) -> Generator[list[Vector], None, None]:
        """The result's rows. Closing the iterator early cancels the rest."""
        # Only so many loads may hold a gang while they read. The others spool their rows first.
        is_streaming = bool(job.loaded) and self._queue.input_streams.acquire(blocking=False)
        try:
            if job.loaded and not is_streaming:
                job.loaded = self._spooled(job.loaded)
            reader = ReadAhead(self._client.session, self.interrupts, self.process.directory)
            batches = self._batches(job, transaction, system_rows, reader)
            yield from reader.batches(batches, self._wake)
        finally:
            if is_streaming:
                self._queue.input_streams.release()
        if job.change is not None:
            added = [report.added for report in job.segment_reports(self.segments)]
            transaction.wrote(job.change.table.oid, added)
        ready = job.ready
        reads_user_table = ready.remote_scans or not ready.tables.isdisjoint(job.database.entries)
        if job.remembered and (job.change or reads_user_table):
            self._remember(job)

    def ask(self, requests: Sequence[Request]) -> list[Report]:
        """A request for each segment that needs nothing more from the coordinator."""
        with self._turn(Ticket(0, 0.0, self.segments, self._wake)) as gang:
            return gang.ask(dict(enumerate(requests)), self.interrupts.check)

    def cancel(self) -> None:
        """From any thread."""
        self.interrupts.cancelled = True
        self._wake()

    def _wake(self) -> None:
        if gang := self._gang:
            gang.endpoint.wake()

    @contextmanager
    def _turn(self, ticket: Ticket) -> Iterator[Gang]:
        """Wait in the queue, and lease a gang."""
        self._command_count += 1
        self._queue.enter(ticket, self.interrupts.check)
        try:
            self._gang = gang = self._gangs.lease(ticket.segments > 0, self.interrupts.check)
            try:
                gang.begin(self._client)
                yield gang
            finally:
                self._gang = None
                self._gangs.give_back(gang)
        finally:
            self._queue.leave(ticket)

    def _spooled(self, batches: Iterable[Sequence[Vector]]) -> list[Batch]:
        spool = Spool(self.process.directory)
        for vectors in batches:
            self.interrupts.check()
            spool.append(vectors)
        return spool.take()

    def _batches(
        self, job: Job, transaction: Transaction, system_rows: SystemRows, reader: ReadAhead
    ) -> Generator[Batch, None, None]:
        """After the first batch, `reader` may run the rest in another thread."""

        system_files: dict[int, list[MemoryFile]] = {}  # made once, however many scans read them

        def files(table: int) -> Iterable[TableFile]:
            if table == LOAD_SOURCE:
                return map(MemoryFile, ticket.paused_for(job.loaded))
            if table not in system_files:
                system_files[table] = [MemoryFile(system_rows(table))]
            return system_files[table]

        ready, segments = job.ready, range(self.segments if job.ready.needs_segments else 0)
        if ready.plan.key:
            segment = _segment_of_key(job, transaction, self.segments)
            segments = range(segment, segment + 1)
        size = ready.demand.bytes(self._queue.budget.share)
        ticket = Ticket(size, ready.demand.milliseconds, len(segments), self._wake, reader.start)
        with self._turn(ticket) as gang, ExitStack() as snapshots:
            started = time.perf_counter()
            request = self._request(job, transaction, size, segments.start)
            prefix = secrets.token_hex(8) if job.change else ""
            loop = CoordinatorLoop(
                gang, ticket, reader, self.process.memory, self._gangs.segments, self.notify
            )
            execution = _CoordinatorExecution(
                ready.plan, request, self._client, self.process, loop, files
            )
            execution.inject_fault = partial(self._inject_fault, reader.check)
            execution.sequences = StatementSequences(transaction, job.database, self.drawn)
            execution.transaction = transaction
            try:
                if ready.remote_scans:
                    request.sources = self.attachments.sources(ready.remote_scans, snapshots)
                gang.send(_requests(request, job, prefix, segments))
                for batch in execution.batches():
                    thread, cpu_seconds = threading.get_ident(), time.thread_time()
                    ticket.pause()
                    yield [batch[column.id] for column in ready.plan.columns]
                    ticket.resume()
                    if threading.get_ident() != thread:
                        execution.cpu_at_start += time.thread_time() - cpu_seconds
                while gang.busy:
                    loop.wait()
                self._conclude(job, gang.reports | {COORDINATOR: execution.report()})
            except BaseException:
                gang.cancel()
                if job.change is not None:
                    # A segment that has died or hung has not told us the names of its files.
                    unknown = [(segment, f"{prefix}-*") for segment in range(self.segments)]
                    transaction.catalog.garbage.retire(unknown)
                raise
            finally:
                execution.close()
        job.measurements.execution_seconds = time.perf_counter() - started

    def _request(
        self, job: Job, transaction: Transaction, reserved: int, one_segment: int
    ) -> Execute:
        filters, share = job.ready.plan.filters, self._queue.budget.share
        planned = job.ready.for_target
        settings = planned.settings_here if planned else transaction.settings
        return Execute(
            job.ready.encoded,
            self.statement_text if filters else "",  # only filters write to the log
            with_filters_capped(settings, len(filters), share),
            job.parameters,
            transaction.now,
            job.timed or planned is not None,
            Memory(share, reserved, file_bytes(share)),
            self._command_count,
            one_segment=one_segment,
            starts_early=job.ready.starts_early,
            load=job.load,
            exports=job.exports,
        )

    def _conclude(self, job: Job, reports: dict[int, Report]) -> None:
        job.reports = reports
        for report in job.reports.values():
            job.measurements.add(report.nodes)
        filters = [each for report in job.reports.values() for each in report.filters]
        for node in job.ready.consumers:
            own = [report for report in filters if report.cond == node.spec.cond]
            job.measurements.filters[node.number] = summarize(
                node.spec, node.number, node.target, own, self._gangs.topology.shape
            )

    def _remember(self, job: Job) -> None:
        reports = job.reports.values()
        self.last_filters = list(job.measurements.filters.values())
        self.last_forecast = self.forecasts.after(job)
        self.last_costs = (
            job.measurements.planning_seconds * 1000,
            job.measurements.execution_seconds * 1000,
            sum(report.cpu_seconds for report in reports) * 1000,
            sum(report.link_bytes for report in reports),
            sum(report.filter_bytes for report in reports),
            sum(report.peak_bytes for report in reports) or None,
        )

    def _inject_fault(self, check: Callable[[], None], dbid: int, order: faults.Order) -> str:
        """Pass a call of gp_inject_fault to its process, by a way that no fault can block."""
        content = dbid - 2
        if not COORDINATOR <= content < self.segments:
            raise invalid_parameter(f"no process has dbid {dbid}", "See gp_segment_configuration.")
        if content == COORDINATOR:
            return faults.obey(order)
        gang = interruptibly(partial(self._gangs.connect, [content]), check, Gang.close)
        with closing(gang), faults.serving(faults.NO_SESSION, check):
            gang.begin(HOUSEKEEPING)
            return gang.ask({content: order}, check)[0].reply


def _segment_of_key(job: Job, transaction: Transaction, segments: int) -> int:
    environment = PlanningEnvironment(job.parameters, transaction.settings, transaction.now)
    key = job.ready.plan.key
    vectors = [from_scalars([evaluate_constant(part, environment)], part.type) for part in key]
    return int(place(key_words(vectors, [part.type for part in key]), segments)[0])


def _requests(request: Execute, job: Job, prefix: str, segments: range) -> dict[int, Execute]:
    database, change, requests = job.database, job.change, {}
    scanned = {
        oid: database.contents(oid).files for oid in job.ready.tables & database.entries.keys()
    }
    for segment in segments:
        files = {oid: each[segment] for oid, each in scanned.items()}
        write = None
        if change is not None:
            held = database.contents(change.table.oid).files[segment]
            absorb = job.absorb[segment] if job.absorb else []
            write = Write(change.table, prefix, held, absorb, change.rules)
        requests[segment] = msgspec.structs.replace(request, files=files, write=write)
    return requests


class _CoordinatorExecution(Execution):
    """An `Injector` and a `Session`: only the coordinator reaches every process and the client."""

    inject_fault: Callable[[int, faults.Order], str]
    sequences: StatementSequences
    transaction: Transaction

    def set_config(self, name: str, value: str, is_local: bool) -> None:
        self.transaction.set(name, value, is_local)
        self.settings = self.settings.set(name, value)
