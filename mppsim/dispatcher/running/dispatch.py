"""Running one plan from the coordinator: send it, run the top slice, and gather the reports."""

import secrets
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec

from mppsim.columns.combine import from_scalars
from mppsim.columns.hashing import key_words, place
from mppsim.columns.vector import Vector
from mppsim.dispatcher.catalog.database import Database, Files
from mppsim.dispatcher.running.memory_demand import Demand, file_bytes, with_filters_capped
from mppsim.dispatcher.running.memory_queue import Ticket
from mppsim.dispatcher.running.planning import PlanningEnvironment
from mppsim.dispatcher.statements import attachments
from mppsim.dispatcher.system_catalog import LOAD_SOURCE, system_rows
from mppsim.exchange.summary import summarize
from mppsim.executor.expressions import evaluate_constant
from mppsim.faults import Order
from mppsim.plan import nodes as n
from mppsim.plan.manifest import PROGRESS_NOTICE
from mppsim.plan.measurements import Measurements
from mppsim.plan.tables import Table
from mppsim.plan.tree import descendants
from mppsim.runtime.execution import Execution
from mppsim.sql.statements import Notice
from mppsim.storage.directory import COORDINATOR
from mppsim.storage.table_file import MemoryFile, TableFile
from mppsim.wire.frames import Frame, FrameKind
from mppsim.wire.messages import Execute, Load, Memory, Report, Write, encode

if TYPE_CHECKING:
    from mppsim.dispatcher.session import Session

# Knowing the parameters' values would not change a plan that has only these nodes.
_PLAIN = (n.Scan, n.Values, n.Filter, n.Project, n.Motion)


class ReadyPlan:
    """A plan, with all that sending it takes worked out once."""

    def __init__(self, plan: n.Plan) -> None:
        nodes = [node for step in plan.steps for node in descendants(step.root)]
        sites = {step.site for step in plan.steps}
        self.plan = plan
        self.encoded = msgspec.Raw(encode(msgspec.structs.replace(plan, labels={}, notes=())))
        self.tables = {node.table for node in nodes if isinstance(node, n.Scan)}
        self.remote_scans = [node for node in nodes if isinstance(node, n.RemoteScan)]
        consumers = [node for node in nodes if isinstance(node, n.FilterConsumer)]
        self.consumers = sorted(consumers, key=lambda node: (node.spec.cond, node.number))
        self.needs_segments = sites != {n.Site.COORDINATOR} or any(
            isinstance(node, n.Motion) for node in nodes
        )
        self.demand = Demand(plan, nodes)
        self.suits_any_values = bool(plan.key) or all(isinstance(node, _PLAIN) for node in nodes)


@dataclass
class Job:
    """One run of a plan. The last two fields are filled in as it ends."""

    ready: ReadyPlan
    database: Database
    parameters: n.Parameters = field(default_factory=dict)
    planning_seconds: float = 0.0
    timed: bool = False
    exports: bool = False  # COPY TO
    remembered: bool = True  # in anser_last_query, if it touches a user's table
    target: Table | None = None
    absorb: Files | None = None
    loaded: Iterable[Sequence[Vector]] = ()  # the rows of LOAD_SOURCE
    load: Load | None = None  # or the files from which the segments read them
    reports: dict[int, Report] = field(default_factory=dict)  # by process
    measurements: Measurements = field(default_factory=Measurements)


def run(session: "Session", job: Job) -> Generator[list[Vector], None, None]:
    """The result's rows. Closing the iterator early cancels the rest."""
    queue, demand = session.coordinator.queue, job.ready.demand
    size = demand.bytes(queue.budget.share)
    ticket = queue.enter(size, demand.milliseconds, session.gang.wake, session.check_interrupt)
    try:
        yield from _run(session, job, ticket)
    finally:
        queue.leave(ticket)


def _run(session: "Session", job: Job, ticket: Ticket) -> Generator[list[Vector], None, None]:
    started = time.perf_counter()
    gang, ready, share = session.gang, job.ready, session.coordinator.queue.budget.share
    request = Execute(
        ready.encoded,
        session.statement_text if ready.plan.filters else "",  # only filters write to the log
        with_filters_capped(session.settings, len(ready.plan.filters), share),
        job.parameters,
        session.transaction.now,
        job.timed,
        Memory(share, ticket.reserved, file_bytes(share)),
        load=job.load,
        exports=job.exports,
    )
    prefix = secrets.token_hex(8) if job.target else ""
    segments = range(session.segments)
    if ready.plan.key:
        request.one_segment = _segment_of_key(session, job)
        segments = range(request.one_segment, request.one_segment + 1)
    execution = _CoordinatorExecution(session, job, request, ticket)
    snapshots = ExitStack()
    try:
        if ready.remote_scans:
            request.sources = attachments.sources(session, ready.remote_scans, snapshots)
        if ready.needs_segments:
            gang.send(_requests(request, job, prefix, segments), segments.start)
        for batch in execution.batches():
            ticket.pause()
            yield [batch[column.id] for column in ready.plan.columns]
            ticket.resume()
        while gang.busy:
            execution.wait()
        execution.conclude()
    except BaseException:
        gang.cancel()
        if job.target is not None:
            # A segment that has died or hung has not told us the names of its files.
            session.coordinator.catalog.retire([{f"{prefix}-*"}] * session.segments)
        raise
    finally:
        execution.release()
        snapshots.close()
    if job.target is not None:
        added = [job.reports[segment].added for segment in range(session.segments)]
        session.transaction.wrote(job.target.oid, added)
    job.measurements.planning_seconds = job.planning_seconds
    job.measurements.execution_seconds = time.perf_counter() - started
    reads_user_table = ready.remote_scans or not ready.tables.isdisjoint(job.database.entries)
    if job.remembered and (job.target or reads_user_table):
        session.remember(job)


def _segment_of_key(session: "Session", job: Job) -> int:
    environment = PlanningEnvironment(job.parameters, session.settings, session.transaction.now)
    key = job.ready.plan.key
    vectors = [from_scalars([evaluate_constant(part, environment)], part.type) for part in key]
    return int(place(key_words(vectors, [part.type for part in key]), session.segments)[0])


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
    def __init__(self, session: "Session", job: Job, request: Execute, ticket: Ticket) -> None:
        gang, log, memory = session.gang, session.coordinator.log, session.coordinator.memory
        endpoint = gang.begin()
        directory = session.coordinator.directory.process_directory(COORDINATOR)
        super().__init__(
            job.ready.plan, request, endpoint, session.client, gang.command, log, directory, memory
        )
        self._session = session
        self._job = job
        self._ticket = ticket

    def conclude(self) -> None:
        job = self._job
        job.reports = self._session.gang.reports | {COORDINATOR: self.report()}
        for report in job.reports.values():
            job.measurements.add(report.nodes)
        filters = [each for report in job.reports.values() for each in report.filters]
        for node in job.ready.consumers:
            own = [report for report in filters if report.cond == node.spec.cond]
            job.measurements.filters[node.number] = summarize(
                node.spec, node.number, node.target, own, self.endpoint.topology.shape
            )

    def files(self, table: int) -> Iterable[TableFile]:
        if table == LOAD_SOURCE:
            return map(MemoryFile, self._ticket.paused_for(self._job.loaded))
        return [MemoryFile(system_rows(table, self._session, self._job.database))]

    def show_client(self, message: str, slice_number: int) -> None:
        self._session.notify(Notice(message, "LOG"))

    def inject_fault(self, dbid: int, order: Order) -> str:
        return self._session.inject_fault(dbid, order)

    def poll(self, deadline: float) -> None:
        self._session.check_interrupt()
        self._ticket.check()
        super().poll(min(deadline, self._session.deadline))
        self._session.gang.raise_failure()

    def receive(self, frame: Frame) -> None:
        if frame.kind == FrameKind.REPORT:
            self._session.gang.take_report(frame)
        elif frame.kind == FrameKind.LOG:
            self._relay(frame)
        elif frame.kind == FrameKind.PROGRESS:
            self._session.notify(Notice(f"{PROGRESS_NOTICE}{frame.motion}"))
        else:
            super().receive(frame)

    def _relay(self, frame: Frame) -> None:
        """Pass a segment's log line on with Cloudberry's suffix. `motion` holds its slice."""
        sender = self._session.coordinator.state().segments[frame.sender]
        in_slice = f" slice{frame.motion}" if frame.motion else ""
        origin = f"seg{sender.content}{in_slice} {sender.address}:{sender.port} pid={sender.pid}"
        self._session.notify(Notice(f"{bytes(frame.payload).decode()}  ({origin})", "LOG"))
