"""regclass and its like, and the catalog's answers as expressions.

A value of those types is held as the name that it shows, and becomes an oid where one is needed.
"""

import json

from mppsim.columns.types import INTEGER, NAME_KINDS, TEXT, Kind, SqlType
from mppsim.plan.casts import as_text, coerce
from mppsim.plan.expressions import Call, Constant, Expression
from mppsim.plan.functions import computing_once
from mppsim.sql.names import Names

_NOUNS = {
    Kind.REGCLASS: "relation",
    Kind.REGTYPE: "type",
    Kind.REGNAMESPACE: "schema",
    Kind.REGPROC: "function",
}


def look_up(function: str, key: Expression, type: SqlType, names: Names) -> Expression:
    """A bound statement lasts only as long as its snapshot, so the answers can be part of it."""
    return Call("look_up", (as_text(key), _answers(function, names)), type)


def oid_of(name: Expression, kind: Kind, names: Names, must_exist: bool = True) -> Expression:
    noun = _NOUNS[kind]
    args = (name, Constant(noun, TEXT), _answers(f"{noun}_oid", names))
    return Call("require_object" if must_exist else "find_object", args, INTEGER)


def as_oid(value: Expression, names: Names) -> Expression:
    """Anything but the name of an object stays as it is."""
    kind = value.type.kind
    return oid_of(value, kind, names) if kind in NAME_KINDS else value


def as_name(value: Expression, type: SqlType, names: Names) -> Expression:
    """An oid or any spelling of a name, as the name is shown. An unknown oid shows as a number."""
    oid = oid_of(value, type.kind, names) if value.type.is_text else coerce(value, INTEGER)

    def shown(oid: Expression) -> Expression:
        name = look_up(f"{_NOUNS[type.kind]}_name", oid, TEXT, names)
        return Call("coalesce", (name, as_text(oid)), TEXT)

    return Call("relabel", (computing_once([oid], shown),), type)


def _answers(function: str, names: Names) -> Constant:
    return Constant(json.dumps(names.catalog.answers(function, names.search_path)), TEXT)
