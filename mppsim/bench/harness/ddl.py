"""A benchmark's table definitions, made fit and safe for another kind of server."""

import postgast
import pyarrow as pa
from postgast import pg_query_pb2 as pg

from mppsim.cluster.driver import quote_name
from mppsim.columns.arrow_types import sql_type_of
from mppsim.errors import SqlError, SqlState
from mppsim.sql.cloudberry import lift_clauses
from mppsim.sql.parse import parse
from mppsim.sql.tokens import leading_keywords, scan, statements

_DEFINITIONS = ("create_stmt", "index_stmt", "view_stmt", "alter_table_stmt")


def create_table(name: str, schema: pa.Schema, is_distributed: bool) -> str:
    columns = ", ".join(f"{quote_name(field.name)} {sql_type_of(field.type)}" for field in schema)
    placement = f" DISTRIBUTED BY ({quote_name(schema.names[0])})" if is_distributed else ""
    return f"CREATE TABLE {quote_name(name)} ({columns}){placement};"


def for_postgres(ddl: str) -> str:
    """Without DISTRIBUTED and Cloudberry's other clauses. PostgreSQL's own statements are kept."""
    source = ddl.encode()
    remainder, kept = bytearray(source), []
    for tokens in statements(scan(ddl)):
        span = slice(tokens[0].start, tokens[-1].end)
        try:
            postgast.parse(source[span].decode())
        except postgast.PgQueryError:
            if storage := lift_clauses(source, tokens, remainder).storage:
                remainder[storage] = b" " * len(source[storage])
        kept.append(remainder[span].decode().rstrip("; ") + ";")
    return "\n".join(kept)


def table_names(ddl: str) -> list[str]:
    """But for partitions, which are loaded through their parents."""
    created = (each.stmt.create_stmt for each in postgast.parse(for_postgres(ddl)).stmts)
    return [t.relation.relname for t in created if t.relation.relname and not t.inh_relations]


def check_confined(ddl: str) -> None:
    """Refuse whatever could reach outside the first schema on the search path."""
    for statement in parse(ddl):
        node = statement.node
        if node.HasField("drop_stmt") and node.drop_stmt.remove_type == pg.OBJECT_TABLE:
            is_confined = all(len(name.list.items) == 1 for name in node.drop_stmt.objects)
        else:
            is_confined = node.WhichOneof("node") in _DEFINITIONS and not any(
                table.schemaname for table in postgast.find_nodes(node, pg.RangeVar)
            )
        if not is_confined:
            raise SqlError(
                SqlState.FEATURE_NOT_SUPPORTED,
                f"cannot run this {leading_keywords(statement.text)} of the schema file with --dsn",
                detail="It could reach outside the benchmark's own schema.",
                hint="Define only tables, indexes and views, and name no schema.",
            )
