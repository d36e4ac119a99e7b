"""One gang's thread in a segment: takes a request, does it, and reports."""

import math
import time
from collections.abc import Iterable
from contextlib import closing, suppress

import msgspec

from mppsim import faults
from mppsim.errors import SqlError, SqlState, as_sql_error
from mppsim.executor.modify import TableChange
from mppsim.files.read import read_share
from mppsim.plan.nodes import Plan
from mppsim.runtime.csv_log import ForwardedLog
from mppsim.runtime.endpoint import Endpoint
from mppsim.runtime.execution import Execution
from mppsim.runtime.process import MemoryKeeper, Process
from mppsim.runtime.wait_loop import WaitLoop
from mppsim.settings import Settings
from mppsim.storage.directory import COORDINATOR
from mppsim.storage.statement_files import StatementFiles
from mppsim.storage.store import Store
from mppsim.storage.table_file import MemoryFile, TableFile
from mppsim.storage.value_index import ValueIndex
from mppsim.wire.frames import Frame, FrameKind
from mppsim.wire.messages import (
    Client,
    Discard,
    Execute,
    Failure,
    Load,
    LogLine,
    Migrate,
    Report,
    Request,
    Summarize,
    decode_request,
    encode,
)

_decode_plan = msgspec.msgpack.Decoder(Plan).decode
# After losing a peer, a segment waits this long for the coordinator to hang up. If it closed first,
# the coordinator could name it as the segment that was lost.
LINGER_SECONDS = 2.0
_INDEX_SHARE = 16  # the point-lookup indexes get this part of the process's memory


class Worker:
    client: Client  # of the current request

    def __init__(self, endpoint: Endpoint, store: Store, process: Process) -> None:
        self.endpoint = endpoint
        self.store = store
        self.process = process
        self.early: list[Frame] = []  # for a request that other segments have begun before us
        self._command = 0

    def serve(self) -> None:
        """Returns when a connection is lost, which is also how a gang ends."""
        with suppress(faults.Fatal):
            with suppress(SqlError):
                self._report(Report())  # the gang is ready
                while not self.endpoint.broken:
                    self.client, request = self._next_request()
                    with faults.serving(self.client.session, self.check_coordinator):
                        self._serve_request(request)
            if self.endpoint.broken:
                self.endpoint.has_lost(COORDINATOR, LINGER_SECONDS)

    def check_coordinator(self) -> None:
        if self.endpoint.has_lost(COORDINATOR):
            raise self.endpoint.topology.lost(COORDINATOR)

    def _serve_request(self, request: Request) -> None:
        taken = time.monotonic()
        self.endpoint.configure()  # not the previous client's link
        with self.process.memory.in_use():
            try:
                report = self._answer(request)
            except Exception as error:
                report = Report(Failure.of(as_sql_error(error)))
            if isinstance(log := self.process.log, ForwardedLog):
                report.log, report.midpoint = log.take(), (taken + time.monotonic()) / 2
            self._report(report)

    def _report(self, report: Report) -> None:
        if self.endpoint.last_arrival > time.monotonic():
            report.last_arrival = self.endpoint.last_arrival
        self.endpoint.send(COORDINATOR, FrameKind.REPORT, self._command, [encode(report)])

    def _next_request(self) -> tuple[Client, Request]:
        while True:
            self.early = [frame for frame in self.early if frame.command > self._command]
            for frame in self.early:
                if frame.kind == FrameKind.REQUEST:
                    self._command = frame.command
                    return decode_request(frame.payload)
            self.early += self.endpoint.poll(math.inf)

    def _answer(self, request: Request) -> Report:
        match request:
            case Execute():
                faults.reach(faults.Point.EXEC_MPP_QUERY_START)
                return self._execute(request)
            case Summarize():
                summary = self.store.summarize(request.files, request.types)
                return Report(summary=encode(summary) if summary else None)
            case Migrate():
                return Report(added=[self.store.migrate(request.file, request.types)])
            case Discard():
                self.store.discard(request.names)
                return Report()
            case faults.Order():
                return Report(reply=faults.obey(request))

    def _execute(self, request: Execute) -> Report:
        store, write, change = self.store, request.write, None
        store.file_bytes = request.memory.file_bytes
        ValueIndex.room = request.memory.share // _INDEX_SHARE
        if write:
            change = TableChange(store, write.prefix, write.table, write.files, write.rules)
        sources = change.sources if change else StatementFiles(store, writes=request.exports)

        def files(table: int) -> Iterable[TableFile]:
            if request.load and table == request.load.source.oid:
                return self._read_files(request.load, Settings(request.settings).timezone)
            return map(sources.open, request.files[table])

        plan, process = _decode_plan(request.plan), self.process
        loop = _SegmentLoop(self.endpoint, self._command, process.memory, sources)
        execution = Execution(plan, request, self.client, process, loop, files, change)
        with closing(execution):
            early, self.early = self.early, []
            try:
                loop.hand_out(early)
                for _ in execution.batches():
                    pass
                if change is None or write is None:
                    sources.confirm()
                    return execution.report()
                change.absorb(write.absorb)
                sources.confirm()
                # A coordinator that stopped waiting may have swept before these files were made.
                self.check_coordinator()
            except BaseException:
                if change is not None:
                    store.discard(entry.name for entry in change.added)
                raise
            summary = change.new_rows.summary
            return msgspec.structs.replace(
                execution.report(),
                inserted=change.inserted,
                deleted=change.deleted,
                added=change.added,
                removed=change.removed,
                summary=encode(summary) if summary else None,
            )

    def _read_files(self, load: Load, zone: str) -> Iterable[TableFile]:
        endpoint, scratch = self.endpoint, self.store.scratch
        for vectors in read_share(
            load.manifest, load.source, zone, endpoint.content, endpoint.segments, scratch
        ):
            file = MemoryFile(vectors)
            if load.shows_progress:
                endpoint.send(COORDINATOR, FrameKind.PROGRESS, self._command, [encode(file.rows)])
            yield file


class _SegmentLoop(WaitLoop):
    def __init__(
        self, endpoint: Endpoint, command: int, memory: MemoryKeeper, sources: StatementFiles
    ) -> None:
        super().__init__(endpoint, command, memory)
        self._sources = sources

    def show_client(self, message: str, slice_number: int) -> None:
        line = encode(LogLine(message, slice_number))
        self.endpoint.send(COORDINATOR, FrameKind.LOG, self.command, [line])

    def poll(self, deadline: float) -> None:
        super().poll(deadline)
        self._sources.check_if_due()

    def receive(self, frame: Frame) -> None:
        if frame.kind == FrameKind.CANCEL:
            raise SqlError(SqlState.QUERY_CANCELED, "cancelled by the coordinator")
        super().receive(frame)
