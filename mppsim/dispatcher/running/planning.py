"""What the binder and the optimizer see of a session."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mppsim import faults
from mppsim.dispatcher.catalog.database import Database
from mppsim.dispatcher.system_catalog import LOAD_SOURCE, SYSTEM_TABLES
from mppsim.dispatcher.system_catalog.answers import Answers, CatalogFunctions
from mppsim.exchange.port import ClusterShape
from mppsim.plan.nodes import Parameters
from mppsim.plan.tables import Relation, Table, TableStatistics
from mppsim.settings import Settings
from mppsim.sql.names import BUILT_IN_SCHEMAS
from mppsim.storage.summary import Statistics

if TYPE_CHECKING:
    from mppsim.dispatcher.session import Session
    from mppsim.federation.attached import AttachedDatabase

# Guesses, since neither is known before it is read.
_SYSTEM_TABLE_ROWS = 100
_LOADED_ROWS = 1_000_000


@dataclass(frozen=True)
class PlanningEnvironment:
    parameters: Parameters
    settings: Settings
    now: int

    def check_interrupt(self) -> None:
        faults.check_interrupt()


@dataclass(frozen=True)
class SessionCatalog:
    database: Database
    session: "Session"
    load_source: Table | None = None

    @property
    def segments(self) -> int:
        return self.session.segments

    @property
    def cluster(self) -> ClusterShape:
        return self.session.coordinator.topology.shape

    @property
    def session_id(self) -> int:
        return self.session.id

    @property
    def attached(self) -> Mapping[str, "AttachedDatabase"]:
        return self.session.attached

    def answers(self, function: str, search_path: Sequence[str]) -> Answers:
        return getattr(CatalogFunctions(self.session, self.database, search_path), function)()

    def has_schema(self, schema: str) -> bool:
        return schema in self.database.schemas or schema in BUILT_IN_SCHEMAS

    def relation(self, schema: str, name: str) -> Relation | None:
        entry = self.database.find(self.session.id, schema, name)
        return entry.relation if entry else SYSTEM_TABLES.get((schema, name))

    def table(self, oid: int) -> Table:
        if oid in self.database.entries:
            table = self.database.entries[oid].relation
            assert isinstance(table, Table)
            return table
        if attached := self._attached_with(oid):
            return attached.tables[oid]
        others = (self.load_source, *SYSTEM_TABLES.values())
        return next(table for table in others if table is not None and table.oid == oid)

    def statistics(self, oid: int) -> TableStatistics:
        if oid in self.database.entries:
            return self.database.entries[oid].statistics
        if attached := self._attached_with(oid):
            return attached.statistics(oid)
        rows = _LOADED_ROWS if oid == LOAD_SOURCE else _SYSTEM_TABLE_ROWS
        return Statistics(rows, None, [column.type for column in self.table(oid).columns])

    def _attached_with(self, oid: int) -> "AttachedDatabase | None":
        return next((each for each in self.attached.values() if oid in each.tables), None)
