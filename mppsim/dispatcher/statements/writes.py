"""Statements that write rows: run the plan, then add the segments' new files to the transaction."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from mppsim.columns.vector import Vector
from mppsim.dispatcher.catalog.database import Database, Entry, Files, is_replicated
from mppsim.dispatcher.catalog.garbage import files_without
from mppsim.dispatcher.catalog.locks import Lock, LockMode
from mppsim.dispatcher.running.job import LOAD_SOURCE, Job
from mppsim.dispatcher.statements import constraints
from mppsim.dispatcher.statements.runner import Runner
from mppsim.plan.nodes import Parameters
from mppsim.plan.query import Query
from mppsim.plan.tables import Distribution, Policy, Table
from mppsim.sql import statements as s
from mppsim.sql.bind import bind_insert_from
from mppsim.storage.summary import Summary, merge
from mppsim.wire.messages import Load, Report, Summarize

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
    runner: Runner, query: Query, database: Database, parameters: Parameters, timed: bool = False
) -> Written:
    change = query.change
    assert change is not None
    job = runner.plan(query, database, parameters)
    job.timed = timed
    if change.deletes and not runner.transaction.explicit:
        # Under a stream of updates, `compact` would never get the lock that this statement holds.
        job.absorb = _worth_merging(database.contents(change.table.oid).files)
    reports = _write(runner, job)
    if not change.inserts:
        rows = sum(report.deleted for report in reports)
        return Written(job, rows, f"DELETE {rows}")
    rows = sum(report.inserted for report in reports)
    return Written(job, rows, f"UPDATE {rows}" if change.deletes else f"INSERT 0 {rows}")


def load_source(table: Table, positions: Sequence[int], policy: Policy = Policy.RANDOM) -> Table:
    """COPY's input, as a table that is scanned on the segments or on the coordinator."""
    columns = tuple(table.columns[position] for position in positions)
    return Table(LOAD_SOURCE, table.schema, table.name, columns, Distribution(policy))


def load(runner: Runner, copy: s.CopyFrom, database: Database, input: CopyInput) -> str:
    job = _loading(runner, copy.table, copy.positions, database, input, are_new=True)
    return f"COPY {sum(report.inserted for report in _write(runner, job))}"


def needs_compacting(database: Database, oid: int) -> bool:
    return oid in database.entries and _worth_merging(database.entries[oid].files) is not None


def compact(runner: Runner, oid: int) -> None:
    """Merge a table's small files, by loading no rows. It waits for no lock."""
    transaction = runner.transaction
    if not transaction.locks.try_acquire(transaction.session, Lock(oid, LockMode.MERGE)):
        return
    # Claims first: the writes of one that has already ended are then in the snapshot.
    rivals = transaction.catalog.claims.rivals(oid, transaction.session)
    database = transaction.refresh()
    claimed = set().union(*(rival.removed for rival in rivals))
    entry = database.entries.get(oid)
    if entry and (small := _worth_merging(files_without(entry.files, claimed))):
        table = database.definitions.get(oid, Table)
        job = _loading(runner, table, range(len(table.columns)), database, (), are_new=False)
        job.remembered, job.absorb = False, small
        _write(runner, job)


def _loading(
    runner: Runner,
    table: Table,
    positions: Sequence[int],
    database: Database,
    input: CopyInput,
    are_new: bool,
) -> Job:
    policy = Policy.RANDOM if isinstance(input, Load) else Policy.COORDINATOR
    source = load_source(table, positions, policy)
    catalog, settings = runner.catalog(database, source), runner.transaction.settings
    query = bind_insert_from(table, positions, source, catalog, settings, are_new)
    job = runner.plan(query, database, {}, source)
    if isinstance(input, Load):
        job.load = input
    else:
        job.loaded = input
    return job


def move(runner: Runner, old: Entry) -> None:
    """Write a table's former rows again, since its distribution or its parent has changed."""
    if not any(old.files):
        return
    transaction, database = runner.transaction, runner.transaction.snapshot()
    table = database.definitions.get(old.relation.oid, Table)
    source = old.standing_alone(next(transaction.catalog.oids))
    assert isinstance(source.relation, Table)
    database = dataclasses.replace(
        database, entries={**database.entries, source.relation.oid: source}
    )
    names = [column.name for column in table.columns]
    positions = [names.index(column.name) for column in old.relation.columns]
    catalog = runner.catalog(database)
    query = bind_insert_from(
        table, positions, source.relation, catalog, transaction.settings, False
    )
    modify(runner, query, database, {})


def analyze(runner: Runner, statement: s.Analyze, database: Database) -> str:
    """Statistics are gathered while writing, so only deletes leave anything to do."""
    roots = {database.definitions.root(table.oid) for table in statement.tables}
    named = [database.entries[oid] for oid in roots if oid in database.entries]
    entries = named if statement.tables else list(database.visible_to(runner.transaction.session))
    runner.transaction.pin.hold(entries)
    for entry in entries:
        table = entry.relation
        if isinstance(table, Table) and entry.summary and entry.summary.rows != entry.rows:
            types = [column.type for column in table.columns]
            reports = runner.dispatcher.ask([Summarize(files, types) for files in entry.files])
            summary = _summary(_one_copy(reports, table))
            runner.transaction.change(partial(Database.updated, oid=table.oid, summary=summary))
    return statement.tag


def _write(runner: Runner, job: Job) -> list[Report]:
    """Run a plan that changes a table. Returns reports that count each row once."""
    assert job.change is not None
    transaction, table = runner.transaction, job.change.table
    root = job.database.definitions.root(table.oid)
    if job.absorb is None and (own := transaction.own_files(root)):
        job.absorb = _worth_merging(own)
    for _ in runner.run(job):
        pass
    reports = job.segment_reports(runner.dispatcher.segments)
    added = [report.added for report in reports]
    removed = [frozenset(report.removed) for report in reports]
    summary = _summary(_one_copy(reports, table))
    if any(added) or any(removed):
        transaction.replace_files(root, added, removed, summary)
    if summary is not None:
        constraints.check_new_keys(runner, root, added, summary)
    transaction.settle([root])
    return _one_copy(reports, table)


def _worth_merging(files: Files) -> Files | None:
    """The small ones, if a segment has so many of one partition that they slow its scans."""
    small = [[file for file in each if file.rows < _SMALL_FILE_ROWS] for each in files]
    if max(map(len, small)) < _MOST_SMALL_FILES:
        return None
    counts = (Counter(file.partition for file in each) for each in small)
    crowded = {oid for each in counts for oid, count in each.items() if count >= _MOST_SMALL_FILES}
    return [[f for f in each if f.partition in crowded] for each in small] if crowded else None


def _one_copy(reports: list[Report], table: Table) -> list[Report]:
    return reports[:1] if is_replicated(table) else reports


def _summary(reports: list[Report]) -> Summary | None:
    parts = [msgspec.msgpack.decode(r.summary, type=Summary) for r in reports if r.summary]
    return merge(parts) if parts else None
