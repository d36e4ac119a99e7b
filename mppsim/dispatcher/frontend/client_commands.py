"""What an admitted client asks for, in PostgreSQL's simple and extended query protocols."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache

from mppsim.columns.types import Scalar, SqlType, array_of
from mppsim.dispatcher.frontend.client_results import Results
from mppsim.dispatcher.frontend.client_socket import ClientSocket
from mppsim.dispatcher.frontend.copy_from import copy_from
from mppsim.dispatcher.frontend.copy_to import copy_to
from mppsim.dispatcher.running.cursors import PausedResult
from mppsim.dispatcher.session import Prepared, Session
from mppsim.errors import SqlError, SqlState, as_sql_error, unsupported
from mppsim.interrupts import interruptibly
from mppsim.pgwire import backend, frontend
from mppsim.pgwire.oids import USER_ARRAY_OFFSET, parameter_type
from mppsim.pgwire.parameters import decode_parameters
from mppsim.plan.definitions import FIRST_USER_OID
from mppsim.plan.objects import UserType
from mppsim.plan.tables import TableColumn
from mppsim.settings import Settings
from mppsim.sql.parse import ParsedStatement, parse
from mppsim.sql.statements import CopyFrom, CopyTo

# Longer texts are parsed in another thread, so that a cancel need not wait for the parser.
_LONG_TEXT = 20_000
_SHORT_TEXT = 1000  # the trees of recent shorter texts are kept

# Clients are told these at the start, and whenever one changes.
_REPORTED_SETTINGS = (
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "server_encoding",
    "server_version",
    "standard_conforming_strings",
    "TimeZone",
)


@dataclass
class Portal:
    """A statement with its parameter values, ready to run or partly fetched."""

    prepared: Prepared | None  # None for an empty query
    values: Sequence[Scalar]
    binary: Sequence[bool]
    has_run: bool = False
    unfetched: PausedResult | None = None
    tag: str = ""


class Conversation:
    def __init__(self, client: ClientSocket, session: Session, results: Results) -> None:
        self._client = client
        self._session = session
        self._results = results
        self._statements = session.statements
        self._portals: dict[str, Portal] = {}
        self._parse_cached = lru_cache(maxsize=32)(parse)
        self._reported_settings: Settings | None = None
        self._skipping_to_sync = False

    def run(self) -> None:
        self._ready()
        while not isinstance(message := self._next_request(), frontend.Terminate):
            if isinstance(message, frontend.CopyData | frontend.CopyDone | frontend.CopyFail):
                continue  # the rest of a COPY that has failed
            if self._skipping_to_sync and not isinstance(message, frontend.Sync):
                continue
            ends_cycle = isinstance(message, frontend.Query | frontend.Sync) or (
                isinstance(message, frontend.Malformed) and message.is_query
            )
            self._session.is_active = True
            try:
                self._handle(message)
            except Exception as error:
                self._fail(error)
                self._skipping_to_sync = True
            if ends_cycle:
                self._ready()

    def _next_request(self) -> frontend.Message:
        """A cancel counts from a request's first bytes on. One sent while idle is forgotten."""
        if self._client.await_request() or not self._session.is_active:
            self._session.interrupts.cancelled = False
            self._start_clock()
        return self._client.next_request()

    def _start_clock(self) -> None:
        self._session.interrupts.start_clock(self._session.settings.statement_timeout)

    def _parsed(self, text: str) -> list[ParsedStatement]:
        if len(text) < _SHORT_TEXT and self._session.settings.enable_plan_cache:
            return self._parse_cached(text)
        if len(text) < _LONG_TEXT:
            return parse(text)
        return interruptibly(lambda: parse(text), self._session.check_interrupt)

    def _handle(self, message: frontend.Message) -> None:
        match message:
            case frontend.Query():
                self._query(message.text)
            case frontend.Parse():
                self._parse(message)
            case frontend.Bind():
                self._bind(message)
            case frontend.Describe():
                self._describe(message)
            case frontend.Execute():
                self._session.interrupts.check_cancel()
                self._execute(self._portal(message.portal), message.max_rows)
                self._start_clock()  # for the next statement of a pipeline
            case frontend.Close():
                if message.is_portal:
                    self._close_portal(message.name)
                else:
                    self._statements.pop(message.name, None)
                self._client.send(backend.CLOSE_COMPLETE)
            case frontend.Flush():
                self._client.flush()
            case frontend.Sync():
                self._session.sync()
            case frontend.Malformed():
                raise message.error

    def _fail(self, error: Exception) -> None:
        self._session.fail()
        self._client.send(backend.error_response(as_sql_error(error)))
        self._client.flush()

    def _ready(self) -> None:
        self._skipping_to_sync = self._session.is_active = False
        if self._session.status != "T":
            self._portals.clear()
        self._report_settings()
        self._client.send(backend.ready_for_query(self._session.status))
        self._client.flush()

    def _report_settings(self) -> None:
        old, new = self._reported_settings, self._session.settings
        if new is not old:
            for name in _REPORTED_SETTINGS:
                if old is None or old.show(name) != new.show(name):
                    self._client.send(backend.parameter_status(name, new.show(name)))
            self._reported_settings = new

    def _query(self, text: str) -> None:
        reply = b""
        for parsed in self._parsed(text):
            if reply:  # each statement has the whole timeout
                self._client.send(reply)
                self._start_clock()
            self._session.interrupts.check_cancel()
            prepared = self._session.prepare(parsed)
            if prepared.parameter_types:
                number = len(prepared.parameter_types)
                raise SqlError(SqlState.UNDEFINED_PARAMETER, f"there is no parameter ${number}")
            portal = Portal(prepared, (), [False] * len(prepared.columns or ()))
            if (columns := _row_columns(prepared)) is not None:
                self._results.describe(columns, portal.binary)
            reply = backend.command_complete(self._run(prepared, portal))
        self._session.sync()  # before the last reply, since the commit can fail
        self._client.send(reply or backend.EMPTY_QUERY)

    def _parse(self, message: frontend.Parse) -> None:
        name = message.statement
        self._statements.check_is_new(name)
        self._statements.pop(name, None)
        statements = self._parsed(message.text)
        if len(statements) > 1:
            raise SqlError(
                SqlState.SYNTAX_ERROR, "cannot insert multiple commands into a prepared statement"
            )
        types = [self._declared_type(oid) for oid in message.type_oids]
        self._statements[name] = self._session.prepare(statements[0], types) if statements else None
        self._client.send(backend.PARSE_COMPLETE)

    def _declared_type(self, oid: int) -> SqlType | None:
        if oid >= FIRST_USER_OID:
            with (transaction := self._session.transaction).pin:
                objects = transaction.refresh().definitions.objects
            if isinstance(own := objects.get(oid % USER_ARRAY_OFFSET), UserType):
                return own.type.plain if oid == own.oid else array_of(own.type.plain)
        return parameter_type(oid)

    def _bind(self, message: frontend.Bind) -> None:
        if message.portal and message.portal in self._portals:
            raise SqlError(SqlState.DUPLICATE_CURSOR, f'cursor "{message.portal}" already exists')
        prepared = self._statements[message.statement]
        values = decode_parameters(message, _parameter_types(prepared), self._time_zone)
        column_count = len(_row_columns(prepared) or ())
        binary = frontend.binary_flags(message.result_formats, column_count, "columns")
        self._close_portal(message.portal)
        self._portals[message.portal] = Portal(prepared, values, binary)
        self._client.send(backend.BIND_COMPLETE)

    def _describe(self, message: frontend.Describe) -> None:
        columns: Sequence[TableColumn] | None
        binary: Sequence[bool] = ()  # all text, except in a portal
        if not message.is_portal:
            prepared = self._statements[message.name]
            self._client.send(backend.parameter_description(_parameter_types(prepared)))
            columns = _row_columns(prepared)
        elif message.name in self._session.cursors:
            columns = self._session.cursors[message.name].rows.result.columns
        else:
            portal = self._portal(message.name)
            columns, binary = _row_columns(portal.prepared), portal.binary
        if columns is None:
            self._client.send(backend.NO_DATA)
        else:
            self._results.describe(columns, binary or [False] * len(columns))

    def _execute(self, portal: Portal, max_rows: int) -> None:
        if portal.prepared is None:
            self._client.send(backend.EMPTY_QUERY)
            return
        columns = _row_columns(portal.prepared)
        if not portal.has_run and not (columns and max_rows):
            portal.has_run = True
            portal.tag = self._run(portal.prepared, portal)
            self._client.send(backend.command_complete(portal.tag))
        elif columns:
            self._fetch(portal.prepared, portal, columns, max_rows)
        else:
            raise SqlError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, "portal cannot be run")

    def _run(self, prepared: Prepared, portal: Portal) -> str:
        """Run a statement to its end, streaming its rows, and return its command tag."""
        statement = prepared.statement
        if isinstance(statement, CopyFrom):
            return copy_from(self._client, self._session, prepared, statement)
        if isinstance(statement, CopyTo):
            return copy_to(self._client, self._session, prepared, statement)
        with closing(self._session.execute(prepared, portal.values)) as result:
            if (columns := _row_columns(prepared)) is not None:
                self._results.send(result.batches, columns, portal.binary, self._time_zone)
        return result.tag

    def _fetch(
        self, prepared: Prepared, portal: Portal, columns: Sequence[TableColumn], max_rows: int
    ) -> None:
        """Send some of a portal's rows."""
        if not portal.has_run:
            portal.has_run, portal.unfetched = True, self._session.pause(prepared, portal.values)
        batches = []
        if portal.unfetched is not None:
            batches = list(portal.unfetched.take(max_rows or None))
            portal.tag = portal.unfetched.result.tag
        self._results.send(batches, columns, portal.binary, self._time_zone)
        self._session.check_interrupt()
        count = sum(len(vectors[0]) for vectors in batches)
        if max_rows and count == max_rows:
            self._client.send(backend.PORTAL_SUSPENDED)
        else:
            tag = f"SELECT {count}" if portal.tag.startswith("SELECT") else portal.tag
            self._client.send(backend.command_complete(tag))

    def _close_portal(self, name: str) -> None:
        portal = self._portals.pop(name, None)
        if portal is not None and portal.unfetched is not None:
            portal.unfetched.close()

    def _portal(self, name: str) -> Portal:
        if name not in self._portals:
            raise SqlError(SqlState.INVALID_CURSOR_NAME, f'portal "{name}" does not exist')
        return self._portals[name]

    @property
    def _time_zone(self) -> str:
        return self._session.settings.timezone


def _row_columns(prepared: Prepared | None) -> Sequence[TableColumn] | None:
    """The columns that the statement returns as rows, if it returns any."""
    if prepared is None or isinstance(prepared.statement, CopyTo):
        return None
    if prepared.columns == ():
        raise unsupported("a result with no columns")
    return prepared.columns


def _parameter_types(prepared: Prepared | None) -> Sequence[SqlType]:
    return prepared.parameter_types if prepared else ()
