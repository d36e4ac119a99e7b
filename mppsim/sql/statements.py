"""Bound statements: names are resolved and types known, and nothing has been changed yet."""

from dataclasses import dataclass

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import SqlType
from mppsim.plan.expressions import Expression
from mppsim.plan.query import Query
from mppsim.plan.remote import Source
from mppsim.plan.tables import Distribution, Relation, Table, View
from mppsim.sql.parse import ParsedStatement


@dataclass(frozen=True)
class Select:
    query: Query
    names: tuple[str, ...]


@dataclass(frozen=True)
class Modify:
    """INSERT, UPDATE or DELETE; `query.change` says what to do."""

    query: Query


@dataclass(frozen=True)
class Explain:
    statement: "Select | Modify | CreateTable"
    analyze: bool = False
    verbose: bool = False
    costs: bool = True
    timing: bool = True
    summary: bool = True
    json: bool = False


@dataclass(frozen=True)
class CreateTable:
    table: Table  # its oid is 0 until it is made
    if_not_exists: bool = False
    query: Query | None = None  # AS: inserts into `table`
    tag: str = "CREATE TABLE"  # if there is no query


@dataclass(frozen=True)
class CreateView:
    view: View  # its oid is that of the view that it replaces, or else 0 until it is made


@dataclass(frozen=True)
class CreateSchema:
    name: str
    if_not_exists: bool = False


@dataclass(frozen=True)
class DropRelations:
    tag: str  # DROP TABLE or DROP VIEW
    relations: tuple[Relation, ...]  # those that exist
    cascade: bool = False


@dataclass(frozen=True)
class DropSchemas:
    names: tuple[str, ...]  # those that exist
    cascade: bool = False


@dataclass(frozen=True)
class Truncate:
    tables: tuple[Table, ...]


@dataclass(frozen=True)
class Redistribute:
    """ALTER TABLE ... SET DISTRIBUTED."""

    table: Table
    distribution: Distribution


@dataclass(frozen=True)
class AlterTable:
    """A change of names, defaults or constraints; the stored columns stay as they are."""

    old: Table
    new: Table
    tag: str = "ALTER TABLE"


@dataclass(frozen=True)
class NoEffect:
    """A statement that is accepted and leaves nothing to do."""

    tag: str


@dataclass(frozen=True)
class Analyze:
    """ANALYZE or VACUUM."""

    tag: str
    tables: tuple[Table, ...]  # none means all


@dataclass(frozen=True)
class Set:
    name: str | None  # None with a None value is RESET ALL
    value: str | None  # None resets
    local: bool = False
    tag: str = "SET"


@dataclass(frozen=True)
class Show:
    name: str | None  # None is SHOW ALL


@dataclass(frozen=True)
class Transaction:
    action: str  # BEGIN, START TRANSACTION, COMMIT, ROLLBACK, SAVEPOINT, RELEASE, ROLLBACK TO
    savepoint: str | None = None
    read_only: bool = False


@dataclass(frozen=True)
class Deallocate:
    name: str | None  # None is ALL


@dataclass(frozen=True)
class Prepare:
    name: str
    statement: ParsedStatement
    parameter_types: tuple[SqlType, ...]


@dataclass(frozen=True)
class Execute:
    name: str
    arguments: tuple[Expression, ...]
    explain: pg.ExplainStmt | None = None


@dataclass(frozen=True)
class DeclareCursor:
    name: str
    query: ParsedStatement
    scroll: bool
    hold: bool


@dataclass(frozen=True)
class Fetch:
    name: str
    direction: str  # forward, backward, absolute or relative
    count: int | None  # None is ALL
    is_move: bool


@dataclass(frozen=True)
class CloseCursor:
    name: str | None  # None is ALL


# These make or use what a session keeps by name.
ByName = Prepare | Execute | Deallocate | DeclareCursor | Fetch | CloseCursor


@dataclass(frozen=True)
class CopyFrom:
    table: Table
    positions: tuple[int, ...]  # of the columns that the input gives
    path: str | None  # None is the client's stream
    options: dict[str, str | tuple[str, ...]]


@dataclass(frozen=True)
class CopyTo:
    select: Select
    path: str | None
    options: dict[str, str | tuple[str, ...]]


@dataclass(frozen=True)
class Attach:
    source: Source


@dataclass(frozen=True)
class Detach:
    name: str


Statement = (
    Select
    | Modify
    | Explain
    | CreateTable
    | CreateView
    | CreateSchema
    | DropRelations
    | DropSchemas
    | Truncate
    | Redistribute
    | AlterTable
    | NoEffect
    | Analyze
    | Set
    | Show
    | Transaction
    | ByName
    | CopyFrom
    | CopyTo
    | Attach
    | Detach
)


@dataclass(frozen=True)
class Notice:
    message: str
    level: str = "NOTICE"
    hint: str | None = None


@dataclass(frozen=True)
class Bound:
    statement: Statement
    parameter_types: tuple[SqlType, ...] = ()  # of $1, $2, ...
    notices: tuple[Notice, ...] = ()
    relations: frozenset[int] = frozenset()  # oids of the tables and views that it reads
