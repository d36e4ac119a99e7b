"""What a statement gets of its session: a way to look up names, to plan and to run."""

import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from mppsim.columns.vector import Vector
from mppsim.dispatcher.catalog.database import Database
from mppsim.dispatcher.catalog.garbage import Pin
from mppsim.dispatcher.catalog.transaction import Transaction
from mppsim.dispatcher.running.dispatch import Dispatcher
from mppsim.dispatcher.running.job import LOAD_SOURCE, Job, PlanningEnvironment, ReadyPlan
from mppsim.dispatcher.system_catalog import SYSTEM_TABLES, system_rows
from mppsim.dispatcher.system_catalog.answers import Answers, CatalogFunctions
from mppsim.dispatcher.system_catalog.viewpoint import Monitor, Viewpoint
from mppsim.optimizer import plan_query
from mppsim.plan.nodes import Parameters, Scan
from mppsim.plan.query import Query
from mppsim.plan.tables import Relation, Table, TableStatistics
from mppsim.plan.tree import descendants
from mppsim.prediction.planning import TargetPlan
from mppsim.sql.names import BUILT_IN_SCHEMAS
from mppsim.sql.statements import Notice
from mppsim.storage.summary import Statistics

if TYPE_CHECKING:
    from mppsim.federation.attached import AttachedDatabase

# Guesses, since neither is known before it is read.
_SYSTEM_TABLE_ROWS = 100
_LOADED_ROWS = 1_000_000


class SessionCatalog:
    """What the binder and the optimizer see."""

    def __init__(self, seen: Viewpoint, load_source: Table | None) -> None:
        self.database, self.session_id = seen.database, seen.session_id
        self.cluster, self.segments = seen.cluster.topology.shape, seen.cluster.topology.segments
        self.definitions, self.attached = seen.database.definitions, seen.attached
        self._seen = seen
        self._load_source = load_source

    def answers(self, function: str, search_path: Sequence[str]) -> Answers:
        make = getattr(CatalogFunctions(self._seen, search_path), function)
        return self._seen.remembered((function, *search_path), make)

    def has_schema(self, schema: str) -> bool:
        return schema in self.database.schemas or schema in BUILT_IN_SCHEMAS

    def relation(self, schema: str, name: str) -> Relation | None:
        entry = self.database.find(self.session_id, schema, name)
        return entry.relation if entry else SYSTEM_TABLES.get((schema, name))

    def table(self, oid: int) -> Table:
        if oid in self.database.entries:
            table = self.database.entries[oid].relation
            assert isinstance(table, Table)
            return table
        if attached := self._attached_with(oid):
            return attached.tables[oid]
        others = (self._load_source, *SYSTEM_TABLES.values())
        return next(table for table in others if table is not None and table.oid == oid)

    def statistics(self, oid: int) -> TableStatistics:
        if oid in self.database.entries:
            return self.database.contents(oid).statistics
        if attached := self._attached_with(oid):
            return attached.statistics(oid)
        rows = _LOADED_ROWS if oid == LOAD_SOURCE else _SYSTEM_TABLE_ROWS
        return Statistics(rows, None, [column.type for column in self.table(oid).columns])

    def _attached_with(self, oid: int) -> "AttachedDatabase | None":
        return next((each for each in self.attached.values() if oid in each.tables), None)


@dataclass
class Runner:
    """Plans and runs the queries of one statement, in its transaction."""

    transaction: Transaction
    dispatcher: Dispatcher
    monitor: Monitor
    binding_seconds: float = 0.0  # added to the planning time of its first query

    def catalog(self, database: Database, load_source: Table | None = None) -> SessionCatalog:
        return SessionCatalog(self._viewpoint(database), load_source)

    def notify(self, message: str, level: str = "NOTICE") -> None:
        self.dispatcher.notify(Notice(message, level))

    def plan(
        self, query: Query, database: Database, parameters: Parameters, source: Table | None = None
    ) -> Job:
        started, transaction = time.perf_counter(), self.transaction
        settings, catalog = transaction.settings, self.catalog(database, source)
        environment = partial(PlanningEnvironment, parameters, now=transaction.now)
        if settings.target_engine and _reads_user_table(query, database):
            planned = TargetPlan(query, catalog, database.definitions.tables, settings, environment)
            ready = ReadyPlan(planned.here, planned)
        else:
            ready = ReadyPlan(plan_query(query, catalog, environment(settings)))
        job = Job(ready, database, parameters, change=query.change)
        job.measurements.planning_seconds = self.binding_seconds + time.perf_counter() - started
        self.binding_seconds = 0.0
        return job

    def run(self, job: Job) -> Iterator[list[Vector]]:
        """Run a statement's plan. From here on, it keeps only the files of the tables it scans."""
        database = job.database
        with Pin(self.transaction.catalog.garbage) as pin:
            pin.hold(
                [database.contents(oid) for oid in job.ready.tables if oid in database.entries]
            )
            self.transaction.pin.release()
            yield from self.run_pinned(job)

    def run_pinned(self, job: Job) -> Generator[list[Vector], None, None]:
        """Run a plan whose files the caller keeps from being removed."""
        rows = partial(system_rows, seen=self._viewpoint(job.database))
        return self.dispatcher.run(job, self.transaction, rows)

    def _viewpoint(self, database: Database) -> Viewpoint:
        transaction, attached = self.transaction, self.dispatcher.attachments.databases
        return Viewpoint(
            database, transaction.session, transaction.settings, self.monitor, attached
        )


def _reads_user_table(query: Query, database: Database) -> bool:
    nodes = (node for root in (*query.before, query.root) for node in descendants(root))
    return any(type(node) is Scan and node.table in database.entries for node in nodes)
