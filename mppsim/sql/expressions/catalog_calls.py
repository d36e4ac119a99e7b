"""The functions that clients call when they read the catalog."""

from collections.abc import Sequence

from mppsim.columns.types import BIGINT, BOOLEAN, INTEGER, TEXT, Kind, SqlType, array_of
from mppsim.plan.casts import note_type
from mppsim.plan.expressions import FALSE, TRUE, Call, Constant, Expression
from mppsim.plan.tables import TEMPORARY_SCHEMA
from mppsim.sql.context import Context
from mppsim.sql.expressions.arrays import constructed, unnested
from mppsim.sql.names import DATABASE, SYSTEM_SCHEMA
from mppsim.sql.objects import as_name, look_up, oid_of
from mppsim.sql.scope import Scope

_REGCLASS = SqlType(Kind.REGCLASS)
_NO_TEXT, _NO_TRUTH = Constant(None, TEXT), Constant(None, BOOLEAN)
# The functions that always give one answer: how many arguments each may have, and that answer.
_CONSTANTS = {
    "pg_is_in_recovery": ([0], FALSE),
    # No advisory lock can be taken, so none is left to free. Connection pools call this.
    "pg_advisory_unlock_all": ([0], Constant("", TEXT)),
    # The one user may do everything.
    "has_database_privilege": ([2, 3], TRUE),
    "has_schema_privilege": ([2, 3], TRUE),
    "has_table_privilege": ([2, 3], TRUE),
    "pg_has_role": ([2, 3], TRUE),
    # The catalog lists no rules, functions, extended statistics or publications.
    "shobj_description": ([1, 2], _NO_TEXT),
    "pg_get_ruledef": ([1, 2], _NO_TEXT),
    "pg_get_function_result": ([1, 2], _NO_TEXT),
    "pg_get_function_arguments": ([1, 2], _NO_TEXT),
    "pg_get_statisticsobjdef_columns": ([1, 2], _NO_TEXT),
    "pg_function_is_visible": ([1], _NO_TRUTH),
    "pg_relation_is_publishable": ([1], _NO_TRUTH),
}


def bind_catalog_call(name: str, args: Sequence[Expression], scope: Scope) -> Expression | None:
    """None unless one of them has this name and takes so many arguments."""
    context, names = scope.context, scope.context.names
    match name, len(args):
        case "pg_table_is_visible" | "pg_type_is_visible" | "pg_collation_is_visible", 1:
            return look_up(name, _oid(args[0], context), BOOLEAN, names)
        case "pg_get_userbyid" | "pg_encoding_to_char", 1:
            return look_up(name, _oid(args[0], context), TEXT, names)
        case "pg_get_constraintdef" | "pg_get_triggerdef", 1 | 2:
            return look_up(name, _oid(args[0], context), TEXT, names)
        case "pg_get_viewdef", 1 | 2:  # which takes text in PostgreSQL, not a regclass
            return look_up(name, _relation(args[0], context), TEXT, names)
        case (
            "pg_get_table_distributedby" | "pg_get_partkeydef" | "pg_get_partition_constraintdef",
            1,
        ):
            return _by_regclass(name, args[0], TEXT, context)
        case "pg_relation_size" | "pg_table_size" | "pg_total_relation_size", 1:
            return _by_regclass(name, args[0], BIGINT, context)
        case "pg_database_size", 1:
            return look_up(name, context.typed(args[0]), BIGINT, names)
        case "pg_size_pretty", 1:  # a sum of sizes is a numeric
            return context.call(name, context.require(args[0], BIGINT, name))
        case "pg_get_indexdef", 1 | 3:
            column, is_pretty = args[1:] or (Constant(0, INTEGER), FALSE)
            rest = context.coerce(column, INTEGER), context.coerce(is_pretty, BOOLEAN)
            return _by_key(name, args[0], rest, context)
        case "pg_get_serial_sequence", 2:
            return _by_key(name, _relation(args[0], context), args[1:], context)
        case ("obj_description", 1 | 2) | ("col_description", 2):
            return _by_key(name, args[0], args[1:], context)
        case "pg_partition_ancestors", 1:
            oids = look_up(name, _relation(args[0], context), array_of(INTEGER), names)
            return as_name(unnested(oids, scope), _REGCLASS, names)
        case "to_regclass" | "to_regtype" | "to_regnamespace", 1:
            kind = Kind(name.removeprefix("to_"))
            oid = oid_of(context.coerce(args[0], TEXT), kind, names, must_exist=False)
            return as_name(oid, SqlType(kind), names)
        case "format_type", 2:
            return _format_type(args[0], args[1], context)
        case "pg_get_expr", 2 | 3:  # the catalog holds expressions as their text
            return context.coerce(args[0], TEXT)
        case "pg_backend_pid", 0:
            return Constant(names.catalog.session_id, INTEGER)
        case "current_database", 0:
            return Constant(DATABASE, TEXT)
        case "current_schema", 0:
            return Constant(names.current_schema(), TEXT)
        case "current_schemas", 1:
            return _current_schemas(args[0], context)
        case "pg_my_temp_schema", 0:
            return oid_of(Constant(TEMPORARY_SCHEMA, TEXT), Kind.REGNAMESPACE, names)
    if name not in _CONSTANTS or len(args) not in _CONSTANTS[name][0]:
        return None
    for arg in args:
        context.typed(arg)  # a parameter must get some type
    return _CONSTANTS[name][1]


def _oid(value: Expression, context: Context) -> Expression:
    return value if value.type.is_integer else context.coerce(value, INTEGER)


def _relation(value: Expression, context: Context) -> Expression:
    """The oid of a relation that may be given by name."""
    if value.type.is_integer:
        return value
    return oid_of(context.typed(value), Kind.REGCLASS, context.names)


def _by_regclass(name: str, relation: Expression, type: SqlType, context: Context) -> Expression:
    note_type(relation, _REGCLASS)
    return look_up(name, _relation(relation, context), type, context.names)


def _by_key(name: str, oid: Expression, rest: Sequence[Expression], context: Context) -> Expression:
    """The catalog's answer for an oid and further arguments, which are joined into one text."""
    parts = _oid(oid, context), *map(context.typed, rest)
    key = context.call("concat_ws", Constant(" ", TEXT), *parts)
    return look_up(name, key, TEXT, context.names)


def _format_type(oid: Expression, modifier: Expression, context: Context) -> Expression:
    modifier = context.call("coalesce", context.coerce(modifier, INTEGER), Constant(-1, INTEGER))
    oid = _oid(oid, context)
    own = look_up("user_type_name", oid, TEXT, context.names)
    return Call("coalesce", (own, Call("format_type", (oid, modifier), TEXT)), TEXT)


def _current_schemas(with_implicit: Expression, context: Context) -> Expression:
    path = [schema for schema in context.names.search_path if context.names.has_schema(schema)]
    whole, written = (
        constructed([Constant(schema, TEXT) for schema in dict.fromkeys(schemas)], TEXT)
        for schemas in (path if SYSTEM_SCHEMA in path else [SYSTEM_SCHEMA, *path], path)
    )
    return Call("case", (context.coerce(with_implicit, BOOLEAN), whole, written), whole.type)
