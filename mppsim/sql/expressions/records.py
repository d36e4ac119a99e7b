"""The few functions that return records, which are held as their text: (1,2)."""

from collections.abc import Sequence
from functools import cache

import postgast
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BOOLEAN, INTEGER, TEXT, Kind, NamedType, SqlType, array_of
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.expressions import Call, Constant, Expression
from mppsim.plan.functions import no_such_function
from mppsim.plan.signatures import RECORDS
from mppsim.sql import objects
from mppsim.sql.context import Context
from mppsim.sql.expressions import arrays
from mppsim.sql.scope import Scope

_RECORD_OID = 2249
_REGCLASS = SqlType(Kind.REGCLASS)
_EXPAND_ARRAY = "information_schema._pg_expandarray"
# Each returns a set of records with these fields.
RECORD_SETS = {
    _EXPAND_ARRAY: {"x": INTEGER, "n": INTEGER},
    "pg_get_keywords": {"word": TEXT, "catcode": TEXT},
    "pg_partition_tree": {
        "relid": _REGCLASS, "parentrelid": _REGCLASS, "isleaf": BOOLEAN, "level": INTEGER,
    },
}  # fmt: skip
_KEYWORD_CODES = {
    pg.UNRESERVED_KEYWORD: "U",
    pg.COL_NAME_KEYWORD: "C",
    pg.TYPE_FUNC_NAME_KEYWORD: "T",
    pg.RESERVED_KEYWORD: "R",
}


def bind_record_set(name: str, args: Sequence[Expression], scope: Scope) -> Expression:
    context, texts = scope.context, array_of(TEXT)
    match args:
        case [] if name == "pg_get_keywords":
            text = arrays.unnested(Constant(_keywords(), texts), scope)
        case [table] if name == "pg_partition_tree":
            oid = context.coerce(context.coerce(table, _REGCLASS), INTEGER)
            text = arrays.unnested(objects.look_up(name, oid, texts, context.names), scope)
        case [array] if name == _EXPAND_ARRAY and array.type.is_array:
            if not array.type.element.is_integer:
                raise unsupported(f"_pg_expandarray of {array.type.name}")
            element = arrays.bind_array_call("unnest", args, scope)
            fields = element, arrays.positions(scope)
            text = context.call("format", Constant("(%s,%s)", TEXT), *fields)
        case _:
            raise no_such_function(name, args)
    return Call("relabel", (text,), SqlType(Kind.OPAQUE, named=NamedType(name, _RECORD_OID)))


def field_types(value: Expression) -> dict[str, SqlType]:
    """Empty unless it is a record."""
    if value.type.named and value.type.named.oid == _RECORD_OID:
        return RECORD_SETS[value.type.named.name]
    return RECORDS.get(value.function, {}) if isinstance(value, Call) else {}


def fields_of(
    record: Expression, types: dict[str, SqlType], context: Context
) -> dict[str, Expression]:
    listed = context.call("btrim", Call("relabel", (record,), TEXT), Constant("()", TEXT))
    fields = {}
    for number, (name, type) in enumerate(types.items(), 1):
        text = context.call("split_part", listed, Constant(",", TEXT), Constant(number, INTEGER))
        text = context.call("nullif", text, Constant("", TEXT))
        fields[name] = context.coerce(text, type, "explicit")
    return fields


def bind_indirection(node: pg.A_Indirection, scope: Scope) -> Expression:
    """A record's field, or else subscripts."""
    name = node.indirection[0].string.sval
    if not name or len(node.indirection) > 1:
        return arrays.bind_subscript(node, scope)
    record = scope.bind(node.arg)
    if not (types := field_types(record)):
        raise unsupported("a field selection")
    if name not in types:
        message = f'could not identify column "{name}" in record data type'
        raise SqlError(SqlState.UNDEFINED_COLUMN, message)
    return fields_of(record, types, scope.context)[name]


@cache
def _keywords() -> str:
    """The parser names each keyword's token after it, some with _P added."""
    words = sorted({name.removesuffix("_P").lower() for name in pg.Token.keys()})  # noqa: SIM118
    kinds = {word: postgast.scan(word).tokens[0].keyword_kind for word in words}
    records = [f'"({word},{_KEYWORD_CODES[kind]})"' for word, kind in kinds.items() if kind]
    return "{" + ",".join(records) + "}"
