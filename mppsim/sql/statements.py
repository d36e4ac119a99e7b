"""Bound statements: names are resolved and types known, and nothing has been changed yet."""

from msgspec import Struct
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import SqlType
from mppsim.plan.definitions import Definition
from mppsim.plan.explain.describe import Options
from mppsim.plan.expressions import Expression
from mppsim.plan.query import Query
from mppsim.plan.remote import Source
from mppsim.plan.row_rules import RowCheck
from mppsim.plan.tables import Table
from mppsim.sql.parse import ParsedStatement


class Statement(Struct, frozen=True):
    """What the binder makes of one SQL statement."""


class Select(Statement, frozen=True):
    query: Query
    names: tuple[str, ...]
    origins: tuple[tuple[int, int], ...] = ()  # for each `plan.tables.ResultColumn`


class Modify(Statement, frozen=True):
    """INSERT, UPDATE or DELETE; `query.change` says what to do."""

    query: Query


class Explain(Options, Statement, frozen=True):
    statement: "Select | Modify | CreateTable"


class CreateTable(Statement, frozen=True):
    """CREATE TABLE AS, or CREATE MATERIALIZED VIEW."""

    table: Table
    if_not_exists: bool = False
    query: Query | None = None  # inserts into `table`
    tag: str = "CREATE TABLE AS"  # if there is no query


class Define(Statement, frozen=True):
    """Any other statement that makes, changes or drops definitions, or empties tables."""

    tag: str
    put: tuple[Definition, ...] = ()  # new ones, and new versions
    dropped: frozenset[int] = frozenset()
    verified: tuple[tuple[int, RowCheck], ...] = ()  # what a table's present rows must pass
    moved: Table | None = None  # as it was: its rows must be placed anew
    schemas: frozenset[str] = frozenset()  # that are dropped
    emptied: frozenset[int] = frozenset()
    filling: Query | None = None  # runs last


class CreateSchema(Statement, frozen=True):
    name: str
    if_not_exists: bool = False


class NoEffect(Statement, frozen=True):
    """A statement that is accepted and leaves nothing to do."""

    tag: str


class Analyze(Statement, frozen=True):
    """ANALYZE or VACUUM."""

    tag: str
    tables: tuple[Table, ...]  # none means all


class Set(Statement, frozen=True):
    name: str | None  # None with a None value is RESET ALL
    value: str | None  # None resets
    local: bool = False
    tag: str = "SET"


class Show(Statement, frozen=True):
    name: str | None  # None is SHOW ALL


class Transaction(Statement, frozen=True):
    action: str  # BEGIN, START TRANSACTION, COMMIT, ROLLBACK, SAVEPOINT, RELEASE, ROLLBACK TO
    savepoint: str | None = None
    read_only: bool | None = None


class Deallocate(Statement, frozen=True):
    name: str | None  # None is ALL


class Prepare(Statement, frozen=True):
    name: str
    statement: ParsedStatement
    parameter_types: tuple[SqlType, ...]


class Execute(Statement, frozen=True):
    name: str
    arguments: tuple[Expression, ...]
    explain: pg.ExplainStmt | None = None


class DeclareCursor(Statement, frozen=True):
    name: str
    query: ParsedStatement
    scroll: bool
    hold: bool


class Fetch(Statement, frozen=True):
    name: str
    direction: str  # forward, backward, absolute or relative
    count: int | None  # None is ALL
    is_move: bool


class CloseCursor(Statement, frozen=True):
    name: str | None  # None is ALL


class DiscardAll(Statement, frozen=True):
    pass


# These make or use what a session keeps by name.
ByName = Prepare | Execute | Deallocate | DeclareCursor | Fetch | CloseCursor | DiscardAll


class CopyFrom(Statement, frozen=True):
    table: Table
    positions: tuple[int, ...]  # of the columns that the input gives
    path: str | None  # None is the client's stream
    options: dict[str, str | tuple[str, ...]]


class CopyTo(Statement, frozen=True):
    select: Select
    path: str | None
    options: dict[str, str | tuple[str, ...]]


class Attach(Statement, frozen=True):
    source: Source


class Detach(Statement, frozen=True):
    name: str


class Notice(Struct, frozen=True):
    message: str
    level: str = "NOTICE"
    hint: str | None = None


class Bound(Struct, frozen=True):
    statement: Statement
    parameter_types: tuple[SqlType, ...] = ()  # of $1, $2, ...
    notices: tuple[Notice, ...] = ()
    relations: frozenset[int] = frozenset()  # oids of the tables and views that it reads
    is_recursive: bool = False
