"""A running PostgreSQL, Greenplum or Cloudberry. Only its catalog is read, and nothing written."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mppsim.cluster.driver import open_connection, quote_text, sql_errors
from mppsim.errors import invalid_parameter
from mppsim.files.blocks import Place
from mppsim.passwords import libpq_options
from mppsim.stand_ins.dump import SYSTEM_SCHEMAS, Dump, Statement, TableName
from mppsim.stand_ins.reading.tables import add_row
from mppsim.values.identifiers import qualified

Query = Callable[[str], Sequence[Sequence[Any]]]

_CONNECT_SECONDS = "10"
_PARTITIONS_SINCE = 100_000  # PostgreSQL's version number
_SESSION = """
    BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL search_path = pg_catalog;
    SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL lock_timeout = '10s'"""
_USERS = f"nspname !~ '^pg_' AND nspname NOT IN {SYSTEM_SCHEMAS}"
_CLASSES = f"FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE {_USERS}"
_STATISTICS_FIELDS = (
    *("schemaname", "tablename", "attname", "inherited", "null_frac", "avg_width", "n_distinct"),
    *("most_common_vals", "most_common_freqs", "histogram_bounds", "correlation"),
)
_STATISTICS = f"""
    SELECT {", ".join(f"{name}::text" for name in _STATISTICS_FIELDS)}
    FROM pg_stats JOIN pg_namespace ON nspname = schemaname WHERE {_USERS}"""
_TABLES = f"""
    SELECT c.oid, nspname, relname, reltuples::float8::text {_CLASSES}
    AND relkind IN ('r', 'p', 'm') ORDER BY c.oid"""
_VIEWS = f"""
    SELECT c.oid::regclass::text, pg_get_viewdef(c.oid) {_CLASSES}
    AND relkind = 'v' ORDER BY c.oid"""
_SCHEMAS = f"SELECT nspname FROM pg_namespace WHERE {_USERS} ORDER BY oid"
_ENUMS = "SELECT enumtypid::regtype::text, enumlabel FROM pg_enum ORDER BY enumtypid, enumsortorder"
_DOMAINS = f"""
    SELECT format('CREATE DOMAIN %s AS %s', t.oid::regtype, format_type(typbasetype, typtypmod))
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
    WHERE typtype = 'd' AND {_USERS} ORDER BY t.oid"""
_COLUMNS = """
    SELECT attrelid, format('%I %s %s', attname, format_type(atttypid, atttypmod),
                            CASE WHEN attnotnull THEN 'NOT NULL' END)
    FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum"""
_PARENTS = "SELECT inhrelid, inhparent FROM pg_inherits WHERE inhseqno = 1"
_CONSTRAINTS = """
    SELECT conrelid, confrelid, pg_get_constraintdef(oid) FROM pg_constraint
    WHERE contype IN ('p', 'u', 'f') ORDER BY contype = 'f', contype, oid"""
_UNIQUE_INDEXES = """
    SELECT indrelid, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indisunique
    AND indexrelid NOT IN (SELECT conindid FROM pg_constraint WHERE contype <> 'f')"""
_IS_DISTRIBUTED = "SELECT 1 FROM pg_proc WHERE proname = 'pg_get_table_distributedby'"
_DISTRIBUTIONS = "SELECT localoid, pg_get_table_distributedby(localoid) FROM gp_distribution_policy"
_SEGMENTS = "SELECT count(*) FROM gp_segment_configuration WHERE role = 'p' AND content >= 0"
_PARTITION_KEYS = """
    SELECT partrelid, 'PARTITION BY ' || pg_get_partkeydef(partrelid) FROM pg_partitioned_table"""
_BOUNDS = "SELECT oid, pg_get_expr(relpartbound, oid) FROM pg_class WHERE relpartbound IS NOT NULL"


def read_server(url: str, dump: Dump) -> None:
    try:
        timeout = libpq_options(url).get("connect_timeout", _CONNECT_SECONDS)
    except ValueError:  # libpq's own message may quote the password
        raise invalid_parameter("--from is not a valid connection URL") from None
    with open_connection(url, connect_timeout=timeout, client_encoding="UTF8") as connection:

        def query(sql: str) -> Sequence[Sequence[Any]]:
            with sql_errors():
                cursor = connection.execute(sql)
                return cursor.fetchall() if cursor.description else []

        query(_SESSION)
        _read_catalog(query, connection.info.server_version, dump)


def _read_catalog(query: Query, version: int, dump: Dump) -> None:
    catalog = _Catalog(query, version)
    for _, schema, name, rows in catalog.tables:
        dump.add_row_count(Place(), TableName(schema, name), {"reltuples": rows})
    for row in query(_STATISTICS):
        fields = {name: text for name, text in zip(_STATISTICS_FIELDS, row, strict=True) if text}
        add_row(Place(column=".".join(row[:3])), fields, dump)
    if catalog.is_distributed:
        dump.segments = query(_SEGMENTS)[0][0]
    dump.parents |= {catalog.names[a]: catalog.names[b] for a, b in catalog.parents.items()}
    dump.definitions += [Statement(text, Place()) for text in catalog.statements()]


class _Catalog:
    """Writes DDL with only what bears on a plan. A materialized view becomes a table, and a table
    that inherits becomes part of its parent, which is how Greenplum 6 keeps partitions."""

    def __init__(self, query: Query, version: int) -> None:
        self._query, self._has_partitions = query, version >= _PARTITIONS_SINCE
        self.is_distributed = bool(query(_IS_DISTRIBUTED))
        self.tables = query(_TABLES)
        self.names = {oid: TableName(schema, name) for oid, schema, name, _ in self.tables}
        self.parents = {a: b for a, b in query(_PARENTS) if a in self.names and b in self.names}

    def statements(self) -> Iterator[str]:
        for (schema,) in self._query(_SCHEMAS):
            yield f"CREATE SCHEMA IF NOT EXISTS {qualified(schema)}"
        for type, labels in self._grouped(_ENUMS).items():
            yield f"CREATE TYPE {type} AS ENUM ({', '.join(map(quote_text, labels))})"
        yield from (sql for (sql,) in self._query(_DOMAINS))
        yield from self._tables()
        roots = self.names.keys() - self.parents.keys()
        for oid, referenced, constraint in self._query(_CONSTRAINTS):
            if oid in roots and (referenced in roots or not referenced):
                yield f"ALTER TABLE {self._name(oid)} ADD {constraint}"
        yield from (sql for oid, sql in self._query(_UNIQUE_INDEXES) if oid in roots)
        yield from (f"CREATE VIEW {name} AS {sql}" for name, sql in self._query(_VIEWS))

    def _tables(self) -> Iterator[str]:
        columns = self._grouped(_COLUMNS)
        distributions = self._grouped(_DISTRIBUTIONS) if self.is_distributed else {}
        keys, bounds = (
            self._grouped(sql) if self._has_partitions else {} for sql in (_PARTITION_KEYS, _BOUNDS)
        )
        for oid in sorted(self.names, key=self._depth):
            if oid not in self.parents:
                parts = [f"({', '.join(columns[oid])})", *keys.get(oid, ())]
                parts += distributions.get(oid, ())
            elif oid in bounds:
                parts = ["PARTITION OF", self._name(self.parents[oid])]
                parts += [*bounds[oid], *keys.get(oid, ())]
            else:
                continue
            yield f"CREATE TABLE {self._name(oid)} {' '.join(parts)}"

    def _grouped(self, sql: str) -> dict[Any, list[str]]:
        groups = defaultdict(list)
        for key, text in self._query(sql):
            groups[key].append(text or "")
        return groups

    def _name(self, oid: int) -> str:
        return qualified(*filter(None, self.names[oid]))

    def _depth(self, oid: int) -> int:
        return 1 + self._depth(self.parents[oid]) if oid in self.parents else 0
