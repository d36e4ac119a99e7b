"""What the binder and the optimizer see of a session."""

from dataclasses import dataclass

from mppsim.dispatcher.database import Database
from mppsim.dispatcher.system_tables import LOAD_SOURCE, SYSTEM_SCHEMA, SYSTEM_TABLES
from mppsim.plan.nodes import Parameters
from mppsim.plan.tables import TEMPORARY_SCHEMA, Relation, Table
from mppsim.settings import Settings
from mppsim.storage.summary import Statistics

# Guesses, since neither is known before it is read.
_SYSTEM_TABLE_ROWS = 100
_LOADED_ROWS = 1_000_000


@dataclass(frozen=True)
class PlanningEnvironment:
    parameters: Parameters
    settings: Settings
    now: int

    def check_interrupt(self) -> None:
        """Planning is short, and the first poll of the wait loop notices a cancel."""


@dataclass(frozen=True)
class SessionCatalog:
    database: Database
    session: int
    segments: int
    load_source: Table | None = None

    def has_schema(self, schema: str) -> bool:
        return schema in self.database.schemas or schema in (SYSTEM_SCHEMA, TEMPORARY_SCHEMA)

    def relation(self, schema: str, name: str) -> Relation | None:
        if schema == SYSTEM_SCHEMA:
            return SYSTEM_TABLES.get(name)
        entry = self.database.find(self.session, schema, name)
        return entry and entry.relation

    def table(self, oid: int) -> Table:
        if oid in self.database.entries:
            table = self.database.entries[oid].relation
            assert isinstance(table, Table)
            return table
        others = (self.load_source, *SYSTEM_TABLES.values())
        return next(table for table in others if table is not None and table.oid == oid)

    def statistics(self, oid: int) -> Statistics:
        if oid in self.database.entries:
            return self.database.entries[oid].statistics
        rows = _LOADED_ROWS if oid == LOAD_SOURCE else _SYSTEM_TABLE_ROWS
        return Statistics(rows, None, [column.type for column in self.table(oid).columns])
