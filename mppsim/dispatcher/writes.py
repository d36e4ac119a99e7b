"""Statements that write rows: run the plan, then add the segments' new files to the transaction."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from mppsim.columns.vector import Vector
from mppsim.dispatcher import constraints
from mppsim.dispatcher.database import Database, Files, is_replicated
from mppsim.dispatcher.dispatch import Job, run
from mppsim.dispatcher.locks import LockMode
from mppsim.dispatcher.planning import SessionCatalog
from mppsim.dispatcher.system_catalog import LOAD_SOURCE
from mppsim.errors import SqlError
from mppsim.plan.nodes import Parameters
from mppsim.plan.query import Query
from mppsim.plan.tables import Distribution, Policy, Table
from mppsim.sql import statements as s
from mppsim.sql.bind import bind_insert_from
from mppsim.storage.summary import Summary, merge
from mppsim.wire.messages import Load, Report, Summarize

if TYPE_CHECKING:
    from mppsim.dispatcher.session import Session

# A scan pays about as much for opening a file as for this many rows of it.
_SMALL_FILE_ROWS = 32768
_MOST_SMALL_FILES = 8

# Batches that the coordinator reads, or files for the segments to read.
CopyInput = Iterable[Sequence[Vector]] | Load


class Written(NamedTuple):
    job: Job
    rows: int
    tag: str


def modify(
    session: "Session",
    query: Query,
    database: Database,
    parameters: Parameters,
    timed: bool = False,
) -> Written:
    change = query.change
    assert change is not None
    job = session.plan(query, database, parameters)
    job.timed = timed
    reports = _write(session, job, change.table)
    if not change.inserts:
        rows = sum(report.deleted for report in reports)
        return Written(job, rows, f"DELETE {rows}")
    rows = sum(report.inserted for report in reports)
    return Written(job, rows, f"UPDATE {rows}" if change.deletes else f"INSERT 0 {rows}")


def load_source(table: Table, positions: Sequence[int], policy: Policy = Policy.RANDOM) -> Table:
    """COPY's input, as a table that is scanned on the segments or on the coordinator."""
    columns = tuple(table.columns[position] for position in positions)
    return Table(LOAD_SOURCE, table.schema, table.name, columns, Distribution(policy))


def load(session: "Session", copy: s.CopyFrom, database: Database, input: CopyInput) -> str:
    job = _loading(session, copy.table, copy.positions, database, input)
    return f"COPY {sum(report.inserted for report in _write(session, job, copy.table))}"


def compact(session: "Session", oids: Iterable[int]) -> None:
    """After a transaction block has committed: merge its tables' small files by loading no rows."""
    for oid in oids:
        try:
            with session.coordinator.catalog.reading():
                database = session.transaction.snapshot()
                table = database.entries[oid].relation if oid in database.entries else None
                if isinstance(table, Table) and _small_files(session, database, table):
                    job = _loading(session, table, range(len(table.columns)), database, ())
                    job.remembered = False
                    _write(session, job, table)
            session.sync()
        except SqlError:
            session.fail()  # the client's commit stands, and a later one will try again


def _loading(
    session: "Session", table: Table, positions: Sequence[int], database: Database, input: CopyInput
) -> Job:
    policy = Policy.RANDOM if isinstance(input, Load) else Policy.COORDINATOR
    source = load_source(table, positions, policy)
    catalog = SessionCatalog(database, session, source)
    query = bind_insert_from(table, positions, source, catalog, session.settings)
    job = session.plan(query, database, {}, source)
    if isinstance(input, Load):
        job.load = input
    else:
        job.loaded = input
    return job


def redistribute(
    session: "Session", old: Table, distribution: Distribution, database: Database
) -> None:
    """Copy the rows from the old snapshot into an emptied table."""
    new = msgspec.structs.replace(old, distribution=distribution)
    catalog = SessionCatalog(database, session)
    query = bind_insert_from(new, tuple(range(len(old.columns))), old, catalog, session.settings)
    job = session.plan(query, database, {})
    session.transaction.change(lambda now: now.emptied([old.oid]).updated(old.oid, relation=new))
    _write(session, job, new)


def analyze(session: "Session", statement: s.Analyze, database: Database) -> str:
    """Statistics are gathered while writing, so only deletes leave anything to do."""
    named = [database.entries[t.oid] for t in statement.tables if t.oid in database.entries]
    for entry in named if statement.tables else database.visible_to(session.id):
        table = entry.relation
        if isinstance(table, Table) and entry.summary and entry.summary.rows != entry.rows:
            types = [column.type for column in table.columns]
            reports = session.gang.ask([Summarize(files, types) for files in entry.files])
            _set_summary(session, table.oid, _summary(_one_copy(reports, table)))
    return statement.tag


def _set_summary(session: "Session", oid: int, summary: Summary | None) -> None:
    session.transaction.change(
        lambda current: current.updated(oid, summary=summary) if oid in current.entries else current
    )


def _write(session: "Session", job: Job, table: Table) -> list[Report]:
    """Run a plan that changes `table`. Returns reports that count each row once."""
    job.target = table
    job.absorb = _small_files(session, job.database, table)
    for _ in run(session, job):
        pass
    reports = [job.reports[segment] for segment in range(session.segments)]
    added = [report.added for report in reports]
    removed = [frozenset(report.removed) for report in reports]
    summary = _summary(_one_copy(reports, table))
    if any(added) or any(removed):
        session.transaction.change(lambda now: now.written(table.oid, added, removed, summary))
    if summary is not None:
        for key in table.unique_keys:
            constraints.check_unique(session, table, key, summary)
    return _one_copy(reports, table)


def _small_files(session: "Session", database: Database, table: Table) -> Files | None:
    """Files to merge in passing. Only a statement that is its own transaction does that, and
    only if it need not wait, so that inserts never hold each other up for long."""
    entry = database.entries[table.oid]
    small = [[file for file in files if file.rows < _SMALL_FILE_ROWS] for files in entry.files]
    if session.transaction.explicit or max(map(len, small)) < _MOST_SMALL_FILES:
        return None
    if not session.coordinator.locks.try_acquire(session.id, table.oid, LockMode.REWRITE):
        return None
    return small if session.transaction.snapshot().entries[table.oid] is entry else None


def _one_copy(reports: list[Report], table: Table) -> list[Report]:
    return reports[:1] if is_replicated(table) else reports


def _summary(reports: list[Report]) -> Summary | None:
    parts = [msgspec.msgpack.decode(r.summary, type=Summary) for r in reports if r.summary]
    return merge(parts) if parts else None
