"""A database that a session has attached, and what it has learnt about its tables."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from typing import Any

from msgspec.structs import replace
from sqlglot import exp

from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.federation.dialects import DIALECTS
from mppsim.federation.dialects.base import CatalogColumn
from mppsim.federation.dialects.postgres import EXPORT_SNAPSHOT
from mppsim.federation.reader import Reader
from mppsim.federation.statistics import RemoteStatistics, counted_positions, statistics_query
from mppsim.plan.remote import RemoteTable, Source
from mppsim.plan.tables import Distribution, Policy, TableColumn

_TABLES = "SELECT t.TABLE_NAME FROM INFORMATION_SCHEMA.TABLES AS t WHERE t.TABLE_SCHEMA = a"


class AttachedDatabase:
    def __init__(
        self, source: Source, oids: Iterator[int], check_interrupt: Callable[[], None]
    ) -> None:
        if source.type not in DIALECTS:
            hint = f"Available types: {', '.join(DIALECTS)}."
            message = f'unknown type of database "{source.type}"'
            raise invalid_parameter(message, hint=hint)
        self.source = source
        self.tables: dict[int, RemoteTable] = {}  # those used so far, by oid
        self._by_name: dict[tuple[str, str], RemoteTable] = {}  # the same, by schema and name
        self._listed: dict[str, RemoteTable] | None = None
        self._dialect = DIALECTS[source.type]
        self._oids: dict[tuple[str, str], int] = defaultdict(lambda: next(oids))  # by name
        self._check_interrupt = check_interrupt
        self._statistics: dict[int, RemoteStatistics] = {}
        try:
            self._dialect.check_address(source.address)
        except ValueError:
            message = f'invalid connection string for "{source.name}"'
            hint = self._dialect.address_hint
            raise invalid_parameter(message, hint=hint) from None
        self._rows(exp.select("1"))

    def table(self, schema: str, name: str) -> RemoteTable | None:
        """An empty `schema` is the source's default one."""
        if (schema, name) not in self._by_name:
            with closing(Reader(self.source)) as reader:
                if table := self._describe(schema, name, reader):
                    self.tables[table.oid] = self._by_name[schema, name] = table
        return self._by_name.get((schema, name))

    def listed(self) -> Collection[RemoteTable]:
        """The default schema's tables, as they were when the catalog was first read or in use."""
        if self._listed is None:
            query = self._dialect.fill(_TABLES, self._dialect.fill(self._dialect.default_schema))
            with closing(Reader(self.source)) as reader:
                names = reader.rows(self._dialect.text(query), self._check_interrupt)
                found = [self._describe("", name, reader) for (name,) in names]
            self._listed = {table.name: table for table in found if table}
        used = {name: table for (schema, name), table in self._by_name.items() if not schema}
        return (self._listed | used).values()

    def statistics(self, oid: int) -> RemoteStatistics:
        if oid not in self._statistics:
            table = self.tables[oid]
            positions = counted_positions(table)
            try:
                (counts,) = self._rows(statistics_query(table, positions, self._dialect))
            except SqlError as error:
                if error.state is not SqlState.FDW_ERROR:
                    raise
                positions = []  # a column that cannot be read fails only the queries that use it
                (counts,) = self._rows(statistics_query(table, positions, self._dialect))
            self._statistics[oid] = RemoteStatistics(table, positions, counts)
        return self._statistics[oid]

    @contextmanager
    def shared_snapshot(self) -> Iterator[Source]:
        """The source as it is now, for any number of readers. Only PostgreSQL has that."""
        with closing(Reader(self.source)) as holder:
            ((snapshot,),) = holder.rows(EXPORT_SNAPSHOT, self._check_interrupt)
            yield replace(self.source, snapshot=snapshot)

    def _rows(self, query: exp.Expr) -> list[tuple[Any, ...]]:
        with closing(Reader(self.source)) as reader:
            return reader.rows(self._dialect.text(query), self._check_interrupt)

    def _describe(self, schema: str, name: str, reader: Reader) -> RemoteTable | None:
        names = exp.convert(schema or None), exp.convert(name)
        query = self._dialect.text(self._dialect.fill(self._dialect.columns_query, *names))
        columns = [CatalogColumn.of(row) for row in reader.rows(query, self._check_interrupt)]
        if not columns:
            return None
        pairs = [(column, self._dialect.reading(column)) for column in columns]
        return RemoteTable(
            oid=self._oids[schema, name],
            schema=self.source.name,
            name=name,
            columns=tuple(TableColumn(column.name, reading.type) for column, reading in pairs),
            distribution=Distribution(Policy.RANDOM),
            source_type=self.source.type,
            remote_schema=schema,
            catalog_query=query,
            readings=tuple(reading._replace(definition=c.digest) for c, reading in pairs),
            rows=float(columns[0].table_rows),
            pages=columns[0].table_pages,
        )
