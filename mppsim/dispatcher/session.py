"""One client's session: its settings and transaction, and the way of a statement through them."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from mppsim.columns.types import Scalar, SqlType
from mppsim.dispatcher.catalog.database import Database
from mppsim.dispatcher.catalog.locks import Lock, LockMode
from mppsim.dispatcher.catalog.transaction import Transaction
from mppsim.dispatcher.coordinator import Coordinator
from mppsim.dispatcher.running.cursors import Cursor, PausedResult, fetched
from mppsim.dispatcher.running.dispatch import Dispatcher
from mppsim.dispatcher.running.job import PlanningEnvironment
from mppsim.dispatcher.running.result import Outcome, Prepared, Result
from mppsim.dispatcher.running.session_objects import Cursors, PreparedStatements
from mppsim.dispatcher.statements import commands, writes
from mppsim.dispatcher.statements.recursion import deep_enough
from mppsim.dispatcher.statements.runner import Runner
from mppsim.dispatcher.statements.writes import CopyInput
from mppsim.errors import SqlError, SqlState
from mppsim.executor.expressions import evaluate_constant
from mppsim.plan.nodes import Parameters
from mppsim.plan.tables import TableColumn
from mppsim.settings import MESSAGE_LEVELS, Settings
from mppsim.sql import statements as s
from mppsim.sql.bind import bind
from mppsim.sql.parse import ParsedStatement
from mppsim.sql.reusable import arguments_for, explained
from mppsim.wire.messages import Client

_CACHED_STATEMENTS = 256
_LONGEST_CACHED_TEXT = 50_000


class Session:
    def __init__(
        self,
        coordinator: Coordinator,
        user: str,
        database: str,
        client_address: tuple[str, int],
        notify: Callable[[s.Notice], None],
        options: dict[str, str],
    ) -> None:
        self.defaults = coordinator.defaults
        for name, value in options.items():
            self.defaults = self.defaults.set(name, value)
        self.id = next(coordinator.session_ids)
        self.client = Client(self.id, user, database, *client_address, time.time())
        self.dispatcher = Dispatcher(
            coordinator.gangs, coordinator.queue, coordinator.process, self.client, self.notify
        )
        self.interrupts = self.dispatcher.interrupts
        self.check_interrupt = self.interrupts.check
        self.statement_started = 0.0
        self.is_active = False  # between a client's request and its answer
        self.statements = PreparedStatements()
        self.cursors = Cursors()
        self.uploads = coordinator.directory.uploads  # for the files that COPY FROM is sent
        self.segments_are_local = coordinator.topology.is_local
        self._coordinator = coordinator
        self._notify = notify
        self._settings = self.defaults
        self._transaction: Transaction | None = None
        self._paused: list[PausedResult] = []  # at most one of them has the segments
        self._cache: dict[object, Prepared] = {}
        self._cached_for: Database | None = None
        coordinator.sessions[self.id] = self

    @property
    def settings(self) -> Settings:
        transaction = self._transaction  # read once, since pg_stat_activity asks from other threads
        return transaction.settings if transaction else self._settings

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
            catalog, locks = self._coordinator.catalog, self._coordinator.locks
            self._transaction = Transaction(catalog, locks, self.id, self._settings)
        return self._transaction

    def prepare(
        self,
        parsed: ParsedStatement,
        parameter_types: Sequence[SqlType | None] = (),
        zone: str = "",
    ) -> Prepared:
        """`zone`: in which to read its timestamptz literals, if not the session's."""
        zone = zone or self.settings.timezone
        self._refuse_if_failed(parsed)
        if _controls_transaction(parsed):  # which must work when no snapshot can be made
            return self._bound(parsed, parameter_types, self.transaction.snapshot(), zone)
        with self.transaction.pin:
            return self._bound(parsed, parameter_types, self.transaction.refresh(), zone)

    def _bound(
        self,
        parsed: ParsedStatement,
        parameter_types: Sequence[SqlType | None],
        database: Database,
        zone: str,
    ) -> Prepared:
        if database is not self._cached_for or len(self._cache) > _CACHED_STATEMENTS:
            self._cache, self._cached_for = {}, database
        key = (parsed.text, tuple(parameter_types), self.settings.key, zone)
        prepared, attached = self._cache.get(key), self.dispatcher.attachments.databases
        if prepared is None or prepared.attached is not attached:
            started = time.perf_counter()
            catalog = self._runner().catalog(database)
            bound = bind(parsed, catalog, self.settings, parameter_types, zone)
            columns, seconds = self._columns(bound.statement), time.perf_counter() - started
            prepared = Prepared(
                parsed, bound, columns, database, self.settings, zone, attached, seconds
            )
            is_stable = not isinstance(bound.statement, s.ByName | s.Attach)
            is_cacheable = is_stable and self.settings.enable_plan_cache
            if is_cacheable and len(parsed.source) <= _LONGEST_CACHED_TEXT:
                self._cache[key] = prepared
        return prepared

    def _columns(self, statement: s.Statement) -> tuple[TableColumn, ...] | None:
        match statement:
            case s.Fetch(name, is_move=False):
                return self.cursors[name].rows.result.columns
            case s.Execute():
                return self._executed(statement).columns
        return commands.result_columns(statement)

    def execute(
        self,
        prepared: Prepared,
        values: Sequence[Scalar] = (),
        copy_input: CopyInput | None = None,
    ) -> Result:
        """A statement without rows runs to its end here; any other runs as its result is read."""
        run = partial(self._execute, prepared, dict(enumerate(values, 1)), copy_input or ())
        if prepared.bound.is_recursive and not isinstance(prepared.statement, s.ByName):
            self._refuse_if_failed(prepared.parsed)
            outcome = deep_enough(run, self.transaction, self.dispatcher.process.directory)
        else:
            outcome = run()
        result = Result(prepared.columns, outcome, self.check_interrupt)
        if prepared.columns is None:
            next(result.batches, None)
        return result

    def pause(self, prepared: Prepared, values: Sequence[Scalar]) -> PausedResult:
        """Begin a statement whose rows are read later. Before another runs, they are spooled."""
        paused = PausedResult(self.execute(prepared, values), self.dispatcher.process.directory)
        self._paused.append(paused)
        return paused

    def sync(self) -> None:
        if self._transaction is not None and not self._transaction.explicit:
            self._commit()

    def fail(self) -> None:
        if self.status == "I":
            self._end_transaction(commit=False)
            return
        if not self.transaction.has_savepoints:  # so no cursor can be read again
            self._close_paused()
        self.transaction.fail()
        self._collect_garbage()

    def close(self) -> None:
        try:
            self._end_transaction(commit=False)  # first: it stops an open cursor's segments
            self._drop_temporary()
        finally:
            del self._coordinator.sessions[self.id]

    def _drop_temporary(self) -> None:
        """In a transaction of its own."""
        if temporary := self._coordinator.catalog.latest.owned_by(self.id):
            self.transaction.change(lambda database: database.without(temporary))
            self._end_transaction(commit=True)

    def _discard_all(self) -> str:
        """Make the session as it was at its start, as a pooler does for its next client."""
        if self.transaction.explicit:
            message = "DISCARD ALL cannot run inside a transaction block"
            raise SqlError(SqlState.ACTIVE_SQL_TRANSACTION, message)
        self.cursors.close(None)
        self._commit()
        self._settings = self.defaults
        self._drop_temporary()
        self.statements.deallocate(None)
        self.dispatcher.drawn.clear()
        for name in self.dispatcher.attachments.databases:
            self.dispatcher.attachments.detach(name)
        return "DISCARD ALL"

    def _end_transaction(self, commit: bool) -> None:
        self._close_paused()
        self.cursors.end_transaction(commit)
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

    def _runner(self) -> Runner:
        return Runner(self.transaction, self.dispatcher, self._coordinator)

    def _execute(self, prepared: Prepared, parameters: Parameters, loaded: CopyInput) -> Outcome:
        self.dispatcher.statement_text, self.statement_started = prepared.parsed.text, time.time()
        self._refuse_if_failed(prepared.parsed)
        if isinstance(prepared.statement, s.Transaction):
            tag = self._control_transaction(prepared.statement)
            self._collect_garbage()
            return tag
        if isinstance(prepared.statement, s.ByName):
            return (yield from self._by_name(prepared, prepared.statement, parameters))
        while self._paused and not isinstance(prepared.statement, s.Set | s.Show):
            self._paused[0].finish()
            del self._paused[0]
        transaction, locks = self.transaction, self._coordinator.locks
        earlier_locks = locks.count(self.id)
        with transaction.pin, self._coordinator.process.memory.in_use():
            prepared, held = self._locked(prepared)
            for notice in prepared.bound.notices:
                self.notify(notice)
            runner = self._runner()
            runner.binding_seconds, prepared.binding_seconds = prepared.binding_seconds, 0.0
            tag = yield from commands.perform(runner, prepared, parameters, loaded, self.defaults)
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
            attached = self.dispatcher.attachments.databases
            stale = prepared.database is not database or prepared.attached is not attached
            if stale or prepared.settings.key != self.settings.key:
                old = prepared
                prepared = self._bound(old.parsed, old.parameter_types, database, old.literal_zone)
                old.check_columns(prepared.columns)
            needed = commands.locks_for(prepared.statement, database)
            if needed == held:
                return prepared, held
            self.transaction.pin.release()
            for lock in needed:
                self._coordinator.locks.acquire(self.id, lock, self.check_interrupt)
            held = needed

    def _control_transaction(self, statement: s.Transaction) -> str:
        if statement.action not in ("COMMIT", "ROLLBACK"):
            return commands.control_transaction(self._runner(), statement)
        if not self.transaction.explicit:
            self.notify(s.Notice("there is no transaction in progress", "WARNING"))
        if statement.action == "COMMIT" and not self.transaction.failed:
            self._commit()
            return "COMMIT"
        self._end_transaction(commit=False)
        return "ROLLBACK"

    def _commit(self) -> None:
        """Commit, then merge each written table's small files in a transaction of its own."""
        written = self.transaction.written_tables
        self._end_transaction(commit=True)
        for oid in written:
            if writes.needs_compacting(self._coordinator.catalog.latest, oid):
                try:
                    writes.compact(self._runner(), oid)
                    self._end_transaction(commit=True)
                except SqlError:
                    self.fail()  # the client's commit stands, and a later one will try again

    def _by_name(self, prepared: Prepared, statement: s.ByName, parameters: Parameters) -> Outcome:
        """The statements about cursors and prepared statements, which run other statements."""
        match statement:
            case s.DeclareCursor():
                self._declare(prepared, statement, parameters)
                return "DECLARE CURSOR"
            case s.Fetch(name):
                if not statement.is_move:
                    prepared.check_columns(self.cursors[name].rows.result.columns)
                return (yield from fetched(self.cursors[name], statement))
            case s.CloseCursor(name):
                return self.cursors.close(name)
            case s.Prepare(name, parsed, types):
                self.statements.check_is_new(name)
                self.statements[name] = self.prepare(parsed, types)
                return "PREPARE"
            case s.Deallocate(name):
                return self.statements.deallocate(name)
            case s.DiscardAll():
                return self._discard_all()
        target = self._executed(statement)
        prepared.check_columns(target.columns)
        environment = PlanningEnvironment(parameters, self.settings, self.transaction.now)
        arguments = arguments_for(statement, target.parameter_types)
        values = [evaluate_constant(argument, environment) for argument in arguments]
        with closing(self.execute(target, values)) as result:
            yield from result.batches
        return result.tag

    def _executed(self, statement: s.Execute) -> Prepared:
        """What EXECUTE or EXPLAIN EXECUTE runs."""
        prepared = self.statements[statement.name]
        if prepared is None or isinstance(prepared.statement, s.Execute | s.CopyFrom | s.CopyTo):
            message = f'prepared statement "{statement.name}" cannot be run by EXECUTE'
            raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)
        if statement.explain is None:
            return prepared
        parsed = explained(prepared.parsed, statement.explain)
        return self.prepare(parsed, prepared.parameter_types, prepared.literal_zone)

    def _declare(
        self, prepared: Prepared, statement: s.DeclareCursor, parameters: Parameters
    ) -> None:
        if not (statement.hold or self.transaction.explicit):
            message = "DECLARE CURSOR can only be used in transaction blocks"
            raise SqlError(SqlState.NO_ACTIVE_SQL_TRANSACTION, message)
        if statement.name in self.cursors:
            raise SqlError(SqlState.DUPLICATE_CURSOR, f'cursor "{statement.name}" already exists')
        query = self.prepare(statement.query, prepared.parameter_types)
        rows = self.pause(query, list(parameters.values()))
        if statement.hold or statement.scroll:
            rows.finish()
        self.cursors[statement.name] = Cursor(statement, prepared.parsed.text, rows)

    def _collect_garbage(self) -> None:
        self._coordinator.janitor.collect(self.interrupts)

    def _close_paused(self) -> None:
        while self._paused:
            self._paused.pop().close()

    def _refuse_if_failed(self, parsed: ParsedStatement) -> None:
        if self.transaction.failed and not _controls_transaction(parsed):
            raise commands.transaction_is_aborted()


def _controls_transaction(parsed: ParsedStatement) -> bool:
    return parsed.node.HasField("transaction_stmt")
