"""A catalog in memory, for binding and planning without a cluster."""

from collections.abc import Sequence

from mppsim.columns.types import SqlType
from mppsim.dispatcher.catalog.database import Database, Entry
from mppsim.exchange.port import ClusterShape
from mppsim.plan.query import Query
from mppsim.plan.tables import Relation, Table, TableStatistics
from mppsim.settings import Settings
from mppsim.sql import statements as s
from mppsim.sql.bind import bind
from mppsim.sql.parse import parse


class MemoryCatalog:
    """Made from DDL text. A test that plans puts what it needs in `statistics_by_name`."""

    def __init__(self, ddl: str = "", segments: int = 3) -> None:
        self.segments = segments
        self.cluster = ClusterShape.even(segments, segments)
        self.attached = {}
        self.session_id = 1
        self.database = Database()
        self.statistics_by_name: dict[str, TableStatistics] = {}
        self.define(ddl)

    @property
    def definitions(self):
        return self.database.definitions

    @property
    def relations(self):
        return self.definitions.relations

    def define(self, ddl: str) -> None:
        for parsed in parse(ddl):
            match bind(parsed, self, Settings()).statement:
                case s.Define(put=put):
                    objects = {o.oid: o for o in put if not isinstance(o, Relation)}
                    entries = {r.oid: Entry(r, []) for r in put if isinstance(r, Relation)}
                    self.database = self.database.with_objects(objects).with_entries(entries)
                case s.CreateSchema(name=name):
                    self.database = self.database.with_schema(name)
                case other:
                    assert isinstance(other, s.NoEffect), f"not a definition: {parsed.text}"

    def bind(
        self, sql: str, settings: Settings | None = None, types: Sequence[SqlType | None] = ()
    ) -> s.Bound:
        (parsed,) = parse(sql)
        return bind(parsed, self, settings or Settings(), types)

    def query(self, sql: str) -> Query:
        """The bound form of a SELECT, INSERT, UPDATE or DELETE."""
        statement = self.bind(sql).statement
        assert isinstance(statement, s.Select | s.Modify)
        return statement.query

    def has_schema(self, schema: str) -> bool:
        return schema in self.database.schemas

    def relation(self, schema: str, name: str) -> Relation | None:
        entry = self.database.find(None, schema, name)
        return entry and entry.relation

    def table(self, oid: int) -> Table:
        table = self.relations[oid]
        assert isinstance(table, Table)
        return table

    def statistics(self, oid: int) -> TableStatistics:
        return self.statistics_by_name[self.table(oid).name]
