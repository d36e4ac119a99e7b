"""Binding queries in the client, with the cluster's own binder, on a copy of its definitions."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import cast

import msgspec

from mppsim.cluster.connection import Connection
from mppsim.plan.definitions import Definition, Definitions, FullCatalog
from mppsim.plan.query import Query
from mppsim.plan.tables import AttachedTables, Relation, Table
from mppsim.settings import Settings
from mppsim.sql import statements as s
from mppsim.sql.bind import bind
from mppsim.sql.parse import parse


def read_definitions(connection: Connection) -> Definitions:
    texts = connection.sql("SELECT definition FROM mppsim_definitions")[0].to_pylist()
    return definitions_of(map(msgspec.json.Decoder(Definition).decode, texts))


def definitions_of(everything: Iterable[Definition]) -> Definitions:
    by_oid = {each.oid: each for each in everything}
    relations = {oid: each for oid, each in by_oid.items() if isinstance(each, Relation)}
    objects = {oid: each for oid, each in by_oid.items() if not isinstance(each, Relation)}
    return Definitions(relations, objects, count(max(by_oid, default=0) + 1))


class Script:
    """Statements that are bound one after another, and never run. As much of a catalog as the
    binder needs."""

    session_id = 0

    def __init__(self, definitions: Definitions, search_path: str) -> None:
        self.attached: Mapping[str, AttachedTables] = {}
        self.settings = Settings().set("search_path", search_path)
        self._search_path = search_path
        self._use(definitions)

    def query_of(self, text: str) -> Query | None:
        """Later statements see the search path, view or table that this one makes."""
        (parsed,) = parse(text)
        if parsed.node.variable_set_stmt.name not in ("", "search_path"):
            return None  # it may be a setting that only the source has
        statement = bind(parsed, cast(FullCatalog, self), self.settings).statement
        match statement:
            case s.Set(name="search_path", value=str(path)):
                self.settings = self.settings.set("search_path", f"{path}, {self._search_path}")
            case s.Define():
                self._change(statement.put, statement.dropped)
            case s.CreateTable():
                self._change([statement.table], frozenset())
            case s.Prepare():
                return self.query_of(statement.statement.text)
            case s.Explain():
                statement = statement.statement
        return getattr(statement, "query", None)

    def has_schema(self, schema: str) -> bool:
        return schema == "public" or any(name[0] == schema for name in self._by_name)

    def relation(self, schema: str, name: str) -> Relation | None:
        return self._by_name.get((schema, name))

    def table(self, oid: int) -> Table:
        return self.definitions.get(oid, Table)

    def _change(self, put: Iterable[Definition], dropped: frozenset[int]) -> None:
        kept = [each for each in self.definitions.everything() if each.oid not in dropped]
        self._use(definitions_of([*kept, *put]))

    def _use(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self._by_name = {(each.schema, each.name): each for each in definitions.relations.values()}
