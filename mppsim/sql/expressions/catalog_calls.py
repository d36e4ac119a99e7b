"""The functions that clients call when they read the catalog."""

from collections.abc import Callable, Sequence
from functools import partial

from mppsim.columns.types import BIGINT, BOOLEAN, INTEGER, TEXT, Kind, SqlType, array_of
from mppsim.plan.casts import note_type
from mppsim.plan.expressions import FALSE, TRUE, Call, Constant, Expression
from mppsim.plan.tables import TEMPORARY_SCHEMA
from mppsim.sql import objects
from mppsim.sql.context import Context
from mppsim.sql.expressions.arrays import constructed, unnested
from mppsim.sql.expressions.signatures import no_such_function
from mppsim.sql.names import SYSTEM_SCHEMA
from mppsim.sql.scope import Scope

Args = Sequence[Expression]
Binder = Callable[[str, Args, Context], Expression]


def bind_catalog_call(name: str, args: Args, context: Context) -> Expression:
    counts, bind = CATALOG_FUNCTIONS[name]
    if len(args) not in counts:
        raise no_such_function(name, args)
    return bind(name, args, context)


def partition_ancestors(table: Expression, scope: Scope) -> Expression:
    names, oid = scope.context.names, _relation(table, scope.context)
    oids = objects.look_up("pg_partition_ancestors", oid, array_of(INTEGER), names)
    return objects.as_name(unnested(oids, scope), SqlType(Kind.REGCLASS), names)


def _oid(value: Expression, context: Context) -> Expression:
    return value if value.type.is_integer else context.coerce(value, INTEGER)


def _relation(value: Expression, context: Context) -> Expression:
    """The oid of a relation that may be given by name."""
    if value.type.is_integer:
        return value
    return objects.oid_of(context.typed(value), Kind.REGCLASS, context.names)


def _by_oid(type: SqlType, name: str, args: Args, context: Context) -> Expression:
    return objects.look_up(name, _oid(args[0], context), type, context.names)


def _by_relation(type: SqlType, name: str, args: Args, context: Context) -> Expression:
    if name != "pg_get_viewdef":  # which takes text in PostgreSQL
        note_type(args[0], SqlType(Kind.REGCLASS))
    return objects.look_up(name, _relation(args[0], context), type, context.names)


def _database_size(name: str, args: Args, context: Context) -> Expression:
    return objects.look_up(name, context.typed(args[0]), BIGINT, context.names)


def _pretty_size(name: str, args: Args, context: Context) -> Expression:
    """A sum of sizes is a numeric."""
    return context.call(name, context.require(args[0], BIGINT, name))


def _index_definition(name: str, args: Args, context: Context) -> Expression:
    column = context.coerce(args[1], INTEGER) if args[1:] else Constant(0, INTEGER)
    form = context.coerce(args[2], BOOLEAN) if args[1:] else Constant(False, BOOLEAN)
    return _by_key(name, [args[0], column, form], context)


def _serial_sequence(name: str, args: Args, context: Context) -> Expression:
    return _by_key(name, [_relation(args[0], context), args[1]], context)


def _by_key(name: str, args: Args, context: Context) -> Expression:
    """Of an oid and further arguments."""
    parts = _oid(args[0], context), *map(context.typed, args[1:])
    key = context.call("concat_ws", Constant(" ", TEXT), *parts)
    return objects.look_up(name, key, TEXT, context.names)


def _to_name(name: str, args: Args, context: Context) -> Expression:
    type = SqlType(Kind(name.removeprefix("to_")))
    oid = objects.oid_of(context.coerce(args[0], TEXT), type.kind, context.names, must_exist=False)
    return objects.as_name(oid, type, context.names)


def _format_type(name: str, args: Args, context: Context) -> Expression:
    modifier = context.call("coalesce", context.coerce(args[1], INTEGER), Constant(-1, INTEGER))
    oid = _oid(args[0], context)
    own = objects.look_up("user_type_name", oid, TEXT, context.names)
    return Call("coalesce", (own, Call(name, (oid, modifier), TEXT)), TEXT)


def _temporary_schema(name: str, args: Args, context: Context) -> Expression:
    return objects.oid_of(Constant(TEMPORARY_SCHEMA, TEXT), Kind.REGNAMESPACE, context.names)


def _current_schemas(name: str, args: Args, context: Context) -> Expression:
    path = [schema for schema in context.names.search_path if context.names.has_schema(schema)]
    whole, written = (
        constructed([Constant(schema, TEXT) for schema in dict.fromkeys(schemas)], TEXT)
        for schemas in (path if SYSTEM_SCHEMA in path else [SYSTEM_SCHEMA, *path], path)
    )
    return Call("case", (context.coerce(args[0], BOOLEAN), whole, written), whole.type)


def _always(result: Constant, name: str, args: Args, context: Context) -> Expression:
    for arg in args:
        context.typed(arg)
    return result


def _each(
    names: str, counts: Sequence[int], bind: Binder
) -> dict[str, tuple[Sequence[int], Binder]]:
    return dict.fromkeys(names.split(), (counts, bind))


# By name: how many arguments a function may have, and what binds it.
CATALOG_FUNCTIONS = {
    **_each(
        "pg_table_is_visible pg_type_is_visible pg_collation_is_visible",
        [1],
        partial(_by_oid, BOOLEAN),
    ),
    **_each("pg_get_userbyid pg_encoding_to_char", [1], partial(_by_oid, TEXT)),
    **_each("pg_get_constraintdef pg_get_triggerdef", [1, 2], partial(_by_oid, TEXT)),
    **_each("pg_get_viewdef", [1, 2], partial(_by_relation, TEXT)),
    **_each(
        "pg_get_table_distributedby pg_get_partkeydef pg_get_partition_constraintdef",
        [1],
        partial(_by_relation, TEXT),
    ),
    **_each(
        "pg_relation_size pg_table_size pg_total_relation_size", [1], partial(_by_relation, BIGINT)
    ),
    **_each("pg_size_pretty", [1], _pretty_size),
    **_each("pg_database_size", [1], _database_size),
    **_each("pg_get_indexdef", [1, 3], _index_definition),
    **_each("pg_get_serial_sequence", [2], _serial_sequence),
    **_each("obj_description", [1, 2], _by_key),
    **_each("col_description", [2], _by_key),
    **_each("to_regclass to_regtype to_regnamespace", [1], _to_name),
    **_each("format_type", [2], _format_type),
    # The catalog holds expressions as their text.
    **_each("pg_get_expr", [2, 3], lambda name, args, context: context.coerce(args[0], TEXT)),
    **_each(
        "pg_backend_pid",
        [0],
        lambda name, args, context: Constant(context.names.catalog.session_id, INTEGER),
    ),
    **_each("current_schemas", [1], _current_schemas),
    **_each("pg_my_temp_schema", [0], _temporary_schema),
    **_each("pg_is_in_recovery", [0], partial(_always, FALSE)),
    # No advisory lock can be taken, so none is left to free. Connection pools call this.
    **_each("pg_advisory_unlock_all", [0], partial(_always, Constant("", TEXT))),
    # The one user may do everything.
    **_each(
        "has_database_privilege has_schema_privilege has_table_privilege pg_has_role",
        [2, 3],
        partial(_always, TRUE),
    ),
    # The catalog lists no rules, functions, extended statistics or publications.
    **_each(
        "shobj_description pg_get_ruledef pg_get_function_result pg_get_function_arguments "
        "pg_get_statisticsobjdef_columns",
        [1, 2],
        partial(_always, Constant(None, TEXT)),
    ),
    **_each(
        "pg_function_is_visible pg_relation_is_publishable",
        [1],
        partial(_always, Constant(None, BOOLEAN)),
    ),
}
