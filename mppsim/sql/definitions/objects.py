"""CREATE SCHEMA, ATTACH and DETACH."""

from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState
from mppsim.sql import statements as s
from mppsim.sql.cloudberry import Clauses
from mppsim.sql.context import Context
from mppsim.sql.names import BUILT_IN_SCHEMAS, DATABASE, USER
from mppsim.sql.syntax import refuse


def bind_attachment(clauses: Clauses, context: Context) -> s.Attach | s.Detach:
    attached = context.names.catalog.attached
    if (source := clauses.attaches) is None:
        if clauses.detaches is None or clauses.detaches not in attached:
            message = f'database "{clauses.detaches}" is not attached'
            raise SqlError(SqlState.INVALID_CATALOG_NAME, message)
        return s.Detach(clauses.detaches)
    if source.name in (*attached, DATABASE) or context.names.catalog.has_schema(source.name):
        message = f'a database or schema named "{source.name}" already exists'
        raise SqlError(SqlState.DUPLICATE_OBJECT, message)
    return s.Attach(source)


def bind_create_schema(node: pg.CreateSchemaStmt, context: Context) -> s.CreateSchema:
    refuse(node, schema_elts="a statement within CREATE SCHEMA")
    name = node.schemaname or node.authrole.rolename or USER
    if name.startswith("pg_") or name in BUILT_IN_SCHEMAS:
        raise SqlError(
            SqlState.RESERVED_NAME,
            f'unacceptable schema name "{name}"',
            detail='The prefix "pg_" is reserved for system schemas.',
        )
    if node.HasField("authrole"):
        context.notify_no_effect("AUTHORIZATION")
    # A dump of chosen schemas makes even this one.
    return s.CreateSchema(name, node.if_not_exists or (context.is_restoring and name == "public"))
