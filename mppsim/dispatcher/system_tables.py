"""The tables in pg_catalog. The coordinator makes their rows when a scan reads them."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from mppsim.columns.combine import from_scalars
from mppsim.columns.types import BIGINT, BOOLEAN, DOUBLE, INTEGER, SMALLINT, TEXT, Scalar, SqlType
from mppsim.columns.vector import Vector
from mppsim.dispatcher.database import Database
from mppsim.plan.tables import Distribution, Policy, Relation, Table, TableColumn
from mppsim.runtime.topology import LOOPBACK

if TYPE_CHECKING:
    from mppsim.dispatcher.session import Session

SYSTEM_SCHEMA = "pg_catalog"
LOAD_SOURCE = 1  # the oid under which COPY's input is scanned

Row = Sequence[Scalar]
RowMaker = Callable[["Session", Database], Iterable[Row]]

SYSTEM_TABLES: dict[str, Table] = {}
_ROW_MAKERS: dict[int, tuple[Table, RowMaker]] = {}


def on_coordinator(oid: int, name: str, columns: Iterable[TableColumn]) -> Table:
    return Table(oid, SYSTEM_SCHEMA, name, tuple(columns), Distribution(Policy.COORDINATOR))


def system_rows(oid: int, session: "Session", database: Database) -> list[Vector]:
    table, make = _ROW_MAKERS[oid]
    return as_vectors(list(make(session, database)), table.columns)


def as_vectors(rows: Sequence[Row], columns: Sequence[TableColumn]) -> list[Vector]:
    return [from_scalars([row[at] for row in rows], c.type) for at, c in enumerate(columns)]


def _system_table(**types: SqlType) -> Callable[[RowMaker], RowMaker]:
    """Declares a table with the function's name."""

    def register(make: RowMaker) -> RowMaker:
        oid = LOAD_SOURCE + 1 + len(SYSTEM_TABLES)
        table = on_coordinator(oid, make.__name__, (TableColumn(*c) for c in types.items()))
        SYSTEM_TABLES[table.name] = table
        _ROW_MAKERS[oid] = (table, make)
        return make

    return register


@_system_table(
    dbid=SMALLINT,
    content=SMALLINT,
    role=TEXT,
    preferred_role=TEXT,
    mode=TEXT,
    status=TEXT,
    port=INTEGER,
    hostname=TEXT,
    address=TEXT,
    datadir=TEXT,
    warehouseid=INTEGER,
)
def gp_segment_configuration(session: "Session", database: Database) -> Iterable[Row]:
    state = session.coordinator.state()
    for process in (state.coordinator, *state.segments):
        directory = str(session.coordinator.directory.process_directory(process.content))
        place = (process.port, f"host{process.host}", LOOPBACK, directory)
        yield (process.content + 2, process.content, "p", "p", "n", "u", *place, 0)


@_system_table(
    cond=INTEGER,
    source=TEXT,
    target=TEXT,
    kind=TEXT,
    state=TEXT,
    keys=BIGINT,
    filter_bytes=BIGINT,
    wire_bytes=BIGINT,
    density=DOUBLE,
    rows_checked=BIGINT,
    rows_pruned=BIGINT,
    wait_ms=DOUBLE,
    pickup_ms=DOUBLE,
    fold_ms=DOUBLE,
    exchange_ms=DOUBLE,
)
def anser_last_query(session: "Session", database: Database) -> Iterable[Row]:
    columns = SYSTEM_TABLES["anser_last_query"].columns
    for summary in session.last_filters:
        yield [getattr(summary, column.name) for column in columns]


@_system_table(
    planning_ms=DOUBLE, execution_ms=DOUBLE, cpu_ms=DOUBLE, link_bytes=BIGINT, filter_bytes=BIGINT
)
def mppsim_last_statement(session: "Session", database: Database) -> Iterable[Row]:
    return [session.last_costs] if session.last_costs else []


@_system_table(oid=INTEGER, schema=TEXT, name=TEXT, kind=TEXT, distribution=TEXT, rows=BIGINT)
def mppsim_relations(session: "Session", database: Database) -> Iterable[Row]:
    for entry in database.visible_to(session.id):
        relation = entry.relation
        identity = (relation.oid, relation.schema, relation.name)
        if isinstance(relation, Table):
            yield (*identity, "table", _distribution_clause(relation), entry.rows)
        else:
            yield (*identity, "view", None, None)


@_system_table(oid=INTEGER, position=INTEGER, name=TEXT, type=TEXT, not_null=BOOLEAN, default=TEXT)
def mppsim_columns(session: "Session", database: Database) -> Iterable[Row]:
    relations: list[Relation] = [entry.relation for entry in database.visible_to(session.id)]
    for relation in relations:
        for position, c in enumerate(relation.columns, 1):
            yield (relation.oid, position, c.name, str(c.type), c.not_null, c.default)


def _distribution_clause(table: Table) -> str:
    if table.distribution.policy is Policy.HASH:
        names = (table.columns[position].name for position in table.distribution.columns)
        return f"DISTRIBUTED BY ({', '.join(names)})"
    replicated = table.distribution.policy is Policy.REPLICATED
    return "DISTRIBUTED REPLICATED" if replicated else "DISTRIBUTED RANDOMLY"
