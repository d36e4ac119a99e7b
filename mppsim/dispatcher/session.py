"""One client's session: its settings and transaction, and the way of a statement through them."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from mppsim import faults
from mppsim.columns.types import Scalar, SqlType
from mppsim.columns.vector import Vector
from mppsim.dispatcher.catalog.database import Database
from mppsim.dispatcher.catalog.garbage import Pin
from mppsim.dispatcher.catalog.locks import Lock, LockMode
from mppsim.dispatcher.catalog.transaction import Transaction
from mppsim.dispatcher.running.dispatch import Job, ReadyPlan, run
from mppsim.dispatcher.running.gang import HOUSEKEEPING, Gang
from mppsim.dispatcher.running.planning import PlanningEnvironment, SessionCatalog
from mppsim.dispatcher.statements import commands, session_objects, writes
from mppsim.dispatcher.statements.cursors import Cursor, PausedResult
from mppsim.dispatcher.statements.result import Outcome, Prepared, Result
from mppsim.dispatcher.statements.writes import CopyInput
from mppsim.errors import SqlError, SqlState
from mppsim.exchange.reports import FilterSummary
from mppsim.interrupts import Interrupts
from mppsim.optimizer import plan_query
from mppsim.plan.nodes import Parameters
from mppsim.plan.query import Query
from mppsim.plan.tables import Table
from mppsim.settings import MESSAGE_LEVELS, Settings
from mppsim.sql import statements as s
from mppsim.sql.bind import bind
from mppsim.sql.parse import ParsedStatement
from mppsim.storage.directory import COORDINATOR
from mppsim.wire.messages import Client

if TYPE_CHECKING:
    from mppsim.dispatcher.coordinator import Coordinator
    from mppsim.federation.attached import AttachedDatabase

_CACHED_STATEMENTS = 256
_LONGEST_CACHED_TEXT = 50_000


class Session:
    def __init__(
        self,
        coordinator: "Coordinator",
        user: str,
        database: str,
        client_address: tuple[str, int],
        notify: Callable[[s.Notice], None],
        options: dict[str, str],
    ) -> None:
        self.defaults = coordinator.defaults
        for name, value in options.items():
            self.defaults = self.defaults.set(name, value)
        self.coordinator = coordinator
        self.segments = coordinator.topology.segments
        self.id = next(coordinator.session_ids)
        self.client = Client(self.id, user, database, *client_address, time.time())
        self.interrupts = Interrupts()
        self.check_interrupt = self.interrupts.check
        self.gang = Gang(coordinator, self.client, self.check_interrupt)
        self._fault_gang = Gang(coordinator, HOUSEKEEPING, self.check_interrupt)
        self.statement_text = ""
        self.statement_started = 0.0
        self.is_active = False  # between a client's request and its answer
        self.statements: dict[str, Prepared | None] = {}  # None for an empty query
        self.cursors: dict[str, Cursor] = {}
        self.attached: dict[str, AttachedDatabase] = {}
        self.last_filters: list[FilterSummary] = []
        self.last_costs: tuple[float, float, float, int, int, int | None] | None = None
        self._notify = notify
        self._settings = self.defaults
        self._transaction: Transaction | None = None
        self._paused: list[PausedResult] = []  # at most one of them has the segments
        self._binding_seconds = 0.0
        self._cache: dict[object, Prepared] = {}
        self._cached_for: Database | None = None
        coordinator.sessions[self.id] = self

    @property
    def settings(self) -> Settings:
        transaction = self._transaction  # read once, since pg_stat_activity asks from other threads
        return transaction.settings if transaction else self._settings

    @property
    def deadline(self) -> float:
        return self.interrupts.deadline

    @property
    def status(self) -> str:
        transaction = self._transaction
        if transaction is None or not transaction.explicit:
            return "I"
        return "E" if transaction.failed else "T"

    @property
    def transaction(self) -> Transaction:
        """The current transaction; an implicit one begins if there is none."""
        if self._transaction is None:
            catalog, locks = self.coordinator.catalog, self.coordinator.locks
            self._transaction = Transaction(catalog, locks, self.id, self._settings)
        return self._transaction

    def prepare(
        self, parsed: ParsedStatement, parameter_types: Sequence[SqlType | None] = ()
    ) -> Prepared:
        self._refuse_if_failed(parsed)
        if _controls_transaction(parsed):  # which must work when no snapshot can be made
            return self._bound(parsed, parameter_types, self.transaction.snapshot())
        with self.transaction.pin:
            return self._bound(parsed, parameter_types, self.transaction.refresh())

    def _bound(
        self, parsed: ParsedStatement, parameter_types: Sequence[SqlType | None], database: Database
    ) -> Prepared:
        if database is not self._cached_for or len(self._cache) > _CACHED_STATEMENTS:
            self._cache, self._cached_for = {}, database
        key = (parsed.text, tuple(parameter_types), self.settings.key)
        prepared = self._cache.get(key)
        if prepared is None:
            started = time.perf_counter()
            catalog = SessionCatalog(database, self)
            bound = bind(parsed, catalog, self.settings, parameter_types)
            columns = commands.result_columns(self, bound.statement)
            prepared = Prepared(parsed, bound, columns, database, self.settings, self.attached)
            self._binding_seconds = time.perf_counter() - started
            is_stable = not isinstance(bound.statement, s.ByName | s.Attach)
            is_cacheable = is_stable and self.settings.enable_plan_cache
            if is_cacheable and len(parsed.source) <= _LONGEST_CACHED_TEXT:
                self._cache[key] = prepared
        return prepared

    def execute(
        self,
        prepared: Prepared,
        values: Sequence[Scalar] = (),
        copy_input: CopyInput | None = None,
    ) -> Result:
        outcome = self._execute(prepared, dict(enumerate(values, 1)), copy_input or ())
        result = Result(prepared.columns, outcome, self.check_interrupt)
        if prepared.columns is None:
            next(result.batches, None)
        return result

    def pause(self, prepared: Prepared, values: Sequence[Scalar]) -> PausedResult:
        """Begin a statement whose rows are read later. The next to run first finishes it."""
        directory = self.coordinator.directory_of(COORDINATOR)
        paused = PausedResult(self.execute(prepared, values), directory)
        self._paused.append(paused)
        return paused

    def sync(self) -> None:
        if (transaction := self._transaction) is not None and not transaction.explicit:
            self.end_transaction(commit=True)
            writes.compact(self, transaction.written_tables)

    def fail(self) -> None:
        if self.status == "I":
            self.end_transaction(commit=False)
            return
        if not self.transaction.has_savepoints:  # so no cursor can be read again
            self._close_paused()
        self.transaction.fail()
        self._collect_garbage()

    def cancel(self) -> None:
        self.interrupts.cancelled = True
        self.gang.wake()

    def close(self) -> None:
        try:
            self.end_transaction(commit=False)  # first: it stops an open cursor's segments
            self.gang.close()
            self._fault_gang.close()
            entries = self.coordinator.catalog.latest.entries
            if temporary := {oid for oid, entry in entries.items() if entry.session == self.id}:
                self.transaction.change(lambda database: database.without(temporary))
                self.end_transaction(commit=True)
        finally:
            del self.coordinator.sessions[self.id]

    def end_transaction(self, commit: bool) -> None:
        self._close_paused()
        session_objects.end_cursors(self, commit)
        transaction, self._transaction = self._transaction, None
        if transaction is None:
            return
        try:
            transaction.end(commit)
            if commit:
                self._settings = transaction.lasting_settings
        finally:
            self._collect_garbage()

    def notify(self, notice: s.Notice) -> None:
        lowest = MESSAGE_LEVELS.index(self.settings.client_min_messages)
        if MESSAGE_LEVELS.index(notice.level.lower()) >= lowest:
            self._notify(notice)

    def set_attached(self, attached: dict[str, "AttachedDatabase"]) -> None:
        self.attached, self._cache = attached, {}

    def inject_fault(self, dbid: int, order: faults.Order) -> str:
        """Pass a call of gp_inject_fault to its process, by a way that no fault can block."""
        content = dbid - 2
        if not COORDINATOR <= content < self.segments:
            hint = "See gp_segment_configuration."
            message = f"no process has dbid {dbid}"
            raise SqlError(SqlState.INVALID_PARAMETER_VALUE, message, hint=hint)
        if content == COORDINATOR:
            return faults.obey(order)
        with faults.serving(faults.NO_SESSION, self.check_interrupt):
            return self._fault_gang.ask_one(content, order).reply

    def plan(
        self, query: Query, database: Database, parameters: Parameters, source: Table | None = None
    ) -> Job:
        started = time.perf_counter()
        catalog = SessionCatalog(database, self, source)
        environment = PlanningEnvironment(parameters, self.settings, self.transaction.now)
        ready = ReadyPlan(plan_query(query, catalog, environment))
        seconds = self._binding_seconds + time.perf_counter() - started
        self._binding_seconds = 0.0
        return Job(ready, database, parameters, seconds)

    def run(self, job: Job) -> Iterator[list[Vector]]:
        """Run a statement's plan. From here on, it keeps only the files of the tables it scans."""
        entries = job.database.entries
        with Pin(self.coordinator.catalog.garbage) as pin:
            pin.hold([entries[oid] for oid in job.ready.tables if oid in entries])
            self.transaction.pin.release()
            yield from run(self, job)

    def remember(self, job: Job) -> None:
        """Keep a finished statement's figures for the system tables."""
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

    def _execute(self, prepared: Prepared, parameters: Parameters, loaded: CopyInput) -> Outcome:
        self.statement_text, self.statement_started = prepared.parsed.text, time.time()
        self._refuse_if_failed(prepared.parsed)
        if isinstance(prepared.statement, s.Transaction):
            tag = commands.control_transaction(self, prepared.statement)
            self._collect_garbage()
            return tag
        if isinstance(prepared.statement, s.ByName):
            return (yield from session_objects.perform(self, prepared, parameters))
        while self._paused and not isinstance(prepared.statement, s.Set | s.Show):
            self._paused[0].finish()
            del self._paused[0]
        transaction, locks = self.transaction, self.coordinator.locks
        earlier_locks = locks.count(self.id)
        with transaction.pin, self.coordinator.memory.in_use():
            prepared, held = self._locked(prepared)
            for notice in prepared.bound.notices:
                self.notify(notice)
            tag = yield from commands.perform(self, prepared, parameters, loaded)
        if held:
            transaction.settle(oid for oid, mode in held if mode is LockMode.EXCLUSIVE)
            locks.release_from(self.id, earlier_locks, LockMode.MERGE)
        self._collect_garbage()
        return tag

    def _locked(self, prepared: Prepared) -> tuple[Prepared, list[Lock]]:
        """Take the statement's locks, and bind it to a snapshot that was taken with them held."""
        held: list[Lock] = []
        while True:
            database = self.transaction.refresh()
            stale = prepared.database is not database or prepared.attached is not self.attached
            if stale or prepared.settings.key != self.settings.key:
                old = prepared
                prepared = self._bound(old.parsed, old.parameter_types, database)
                old.check_columns(prepared.columns)
            needed = commands.locks_for(prepared.statement, database)
            if needed == held:
                return prepared, held
            self.transaction.pin.release()
            for lock in needed:
                self.coordinator.locks.acquire(self.id, lock, self.check_interrupt)
            held = needed

    def _collect_garbage(self) -> None:
        self.coordinator.janitor.collect(self.interrupts)

    def _close_paused(self) -> None:
        while self._paused:
            self._paused.pop().close()

    def _refuse_if_failed(self, parsed: ParsedStatement) -> None:
        if self.transaction.failed and not _controls_transaction(parsed):
            raise commands.transaction_is_aborted()


def _controls_transaction(parsed: ParsedStatement) -> bool:
    return parsed.node.HasField("transaction_stmt")
