"""One session's thread in a segment: takes a request, does it, and reports."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from mppsim import faults
from mppsim.errors import SqlError, SqlState, as_sql_error
from mppsim.executor.context import Batches
from mppsim.executor.modify import TableChange
from mppsim.files.read import read_share
from mppsim.plan.nodes import Delete, Insert, Node, Plan
from mppsim.runtime.csv_log import CsvLog, ForwardedLog
from mppsim.runtime.endpoint import Endpoint
from mppsim.runtime.execution import Execution
from mppsim.runtime.process import MemoryKeeper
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
    Report,
    Request,
    Summarize,
    decode_request,
    encode,
)

_decode_plan = msgspec.msgpack.Decoder(Plan).decode
# Were we to close first, the coordinator could take us for the one who was lost.
LINGER_SECONDS = 2.0
_INDEX_SHARE = 16  # the point-lookup indexes get this part of the process's memory


class Worker:
    def __init__(
        self, endpoint: Endpoint, client: Client, store: Store, log: CsvLog, memory: MemoryKeeper
    ) -> None:
        self.endpoint = endpoint
        self.client = client
        self.store = store
        self.log = log
        self.early: list[Frame] = []  # for a request that other segments have begun before us
        self.memory = memory
        self._command = 0

    def serve(self) -> None:
        """Returns when a connection is lost, which is also how a session ends."""
        with suppress(faults.Fatal), faults.serving(self.client.session, self.check_coordinator):
            with suppress(SqlError):
                while not self.endpoint.broken:
                    self._serve_request(self._next_request())
            if self.endpoint.broken:
                self.endpoint.has_lost(COORDINATOR, LINGER_SECONDS)

    def check_coordinator(self) -> None:
        if self.endpoint.has_lost(COORDINATOR):
            raise self.endpoint.topology.lost(COORDINATOR)

    def _serve_request(self, request: Request) -> None:
        taken = time.monotonic()
        with self.memory.in_use():
            try:
                report = self._answer(request)
            except Exception as error:
                report = Report(Failure.of(as_sql_error(error)))
            if isinstance(self.log, ForwardedLog):
                report.log, report.midpoint = self.log.take(), (taken + time.monotonic()) / 2
            self.endpoint.send(COORDINATOR, FrameKind.REPORT, self._command, [encode(report)])

    def _next_request(self) -> Request:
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
                execution = SegmentExecution(self, request, self._command)
                try:
                    return execution.complete()
                finally:
                    execution.release()
            case Summarize():
                summary = self.store.summarize(request.files, request.types)
                return Report(summary=encode(summary) if summary else None)
            case Discard():
                self.store.discard(request.names)
                return Report()
            case faults.Order():
                return Report(reply=faults.obey(request))


class SegmentExecution(Execution):
    def __init__(self, worker: Worker, request: Execute, command: int) -> None:
        plan = _decode_plan(request.plan)
        directory = worker.store.path.parent
        super().__init__(
            plan,
            request,
            worker.endpoint,
            worker.client,
            command,
            worker.log,
            directory,
            worker.memory,
        )
        self._worker = worker
        worker.store.file_bytes = request.memory.file_bytes
        ValueIndex.room = request.memory.share // _INDEX_SHARE
        self._change = None
        self._sources = StatementFiles(worker.store, writes=request.exports)
        if write := request.write:
            self._change = TableChange(worker.store, write.prefix, write.table, write.files)
            self._sources = self._change.sources

    def complete(self) -> Report:
        change, write = self._change, self._request.write
        early, self._worker.early = self._worker.early, []
        try:
            self.hand_out(early)
            for _ in self.batches():
                pass
            if change is None or write is None:
                self._sources.confirm()
                return self.report()
            change.absorb(write.absorb)
            self._sources.confirm()
            # A coordinator that has stopped waiting may have swept before these files were made.
            self._worker.check_coordinator()
        except BaseException:
            if change is not None:
                self._worker.store.discard(entry.name for entry in change.added)
            raise
        summary = change.new_rows.summary
        return msgspec.structs.replace(
            self.report(),
            inserted=change.inserted,
            deleted=change.deleted,
            added=change.added,
            removed=change.removed,
            summary=encode(summary) if summary else None,
        )

    def files(self, table: int) -> Iterable[TableFile]:
        if self._request.load and table == self._request.load.source.oid:
            return self._read_files(self._request.load)
        return map(self._sources.open, self._request.files[table])

    def _read_files(self, load: Load) -> Iterable[TableFile]:
        zone, scratch = self.settings.timezone, self._worker.store.scratch
        share = read_share(load.manifest, load.source, zone, self.segment, self.segments, scratch)
        for vectors in share:
            file = MemoryFile(vectors)
            if load.shows_progress:
                self.endpoint.send(COORDINATOR, FrameKind.PROGRESS, self.command, motion=file.rows)
            yield file

    def show_client(self, message: str, slice_number: int) -> None:
        self.endpoint.send(
            COORDINATOR, FrameKind.LOG, self.command, [message.encode()], slice_number
        )

    def poll(self, deadline: float) -> None:
        super().poll(deadline)
        self._sources.check_if_due()

    def receive(self, frame: Frame) -> None:
        if frame.kind == FrameKind.CANCEL:
            raise SqlError(SqlState.QUERY_CANCELED, "cancelled by the coordinator")
        super().receive(frame)

    def operate(self, node: Node) -> Batches:
        if self._change is not None and isinstance(node, Insert):
            return self._change.insert(node, self)
        if self._change is not None and isinstance(node, Delete):
            return self._change.delete(node, self)
        return super().operate(node)
