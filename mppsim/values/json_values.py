"""Whole vectors of values as JSON text. NULL flags are ignored, unless a function says more."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.combine import repeat
from mppsim.columns.strict import spread
from mppsim.columns.types import JSON_KINDS, TEXT, Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.values import array_text, json_text
from mppsim.values.array_text import Elements
from mppsim.values.formatting import to_text
from mppsim.values.parsing import elements_of
from mppsim.values.text import (
    array_values,
    choose,
    from_strings,
    join,
    matches,
    on_strings,
    only_where,
    regroup,
    rewrite_rows,
    to_strings,
    with_rows,
)


def to_json(values: Vector, type: SqlType, zone: str) -> Vector:
    """As SQL's function of that name."""
    kind = type.kind
    if type.is_array:
        return _arrays_to_json(elements_of(values, type), type.element, zone)
    if kind is Kind.BOOLEAN:
        return choose(["false", "true"], values.values)
    texts = to_text(values, type, zone)
    if kind in JSON_KINDS or type.is_integer or kind is Kind.NUMERIC:
        return texts
    if type.is_float:
        return rewrite_rows(texts, ~np.isfinite(values.values), json.dumps)
    if kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ):  # as ISO 8601 has them
        texts = from_strings(pc.replace_substring(to_strings(texts), " ", "T", max_replacements=1))
    if kind is Kind.TIMESTAMPTZ:
        texts = on_strings(texts, "replace_substring_regex", r"(T.*[+-]\d\d)($| )", r"\1:00\2")
    if kind is Kind.BYTEA:
        return join('"\\', texts, '"')
    if type.is_text:
        texts = rewrite_rows(texts, matches(texts, r'["\\\x00-\x1f]'), json_text.escape)
    return join('"', texts, '"')


def scalars_to_jsonb(values: Vector, type: SqlType) -> Vector:
    """jsonb writes no exponent and no negative zero."""
    texts = to_json(values, type, "UTC")
    if not type.is_float:
        return texts
    return rewrite_rows(texts, matches(texts, "e|^-0$"), json_text.parse_jsonb)


def with_null_words(documents: Vector, nulls: np.ndarray | None) -> Vector:
    """With `null` in the marked rows."""
    if nulls is None:
        return documents
    return join(only_where(~nulls, documents), choose(["", "null"], nulls))


def enclose(items: Vector, firsts: np.ndarray, brackets: str = "[]", comma: str = ", ") -> Vector:
    """Row i lists `items[firsts[i]:firsts[i + 1]]`."""
    if not len(items):
        return repeat(brackets, TEXT, len(firsts) - 1)
    is_first = np.zeros(len(items) + 1, np.bool_)
    is_first[firsts] = True
    commas = choose([comma, ""], is_first[:-1])
    return join(brackets[0], regroup(join(commas, items), firsts), brackets[1])


def jsonb_records(names: Sequence[str], fields: Sequence[Vector], count: int) -> Vector:
    """Objects that all have the same keys."""
    members = json_text.in_key_order(dict(zip(names, fields, strict=True)))
    if len(members) < len(names):
        raise _repeated_key()
    pieces: list[Vector | str] = []
    for name, values in members.items():
        pieces += f"{', ' if pieces else ''}{json_text.write(name)}: ", values
    return spread(join("{", *pieces, "}"), count)


def jsonb_maps(keys: Vector, values: Vector, firsts: np.ndarray) -> Vector:
    """Object i has the keys and values from `firsts[i]` up to `firsts[i + 1]`."""
    if not len(keys):
        return enclose(keys, firsts, "{}")
    coded = to_strings(keys).dictionary_encode()
    distinct = pa.table({"size": pc.binary_length(coded.dictionary), "key": coded.dictionary})
    in_key_order = pc.sort_indices(distinct, [("size", "ascending"), ("key", "ascending")])
    ranks = array_values(in_key_order).argsort()[array_values(coded.indices)]
    places = Elements(firsts, keys, {}).owners.astype(np.int64) * len(distinct) + ranks
    order = places.argsort(kind="stable").astype(np.uint32)
    if not np.diff(places[order]).all():
        raise _repeated_key()
    return enclose(join(to_json(keys, TEXT, "UTC"), ": ", values).take(order), firsts, "{}")


def _arrays_to_json(elements: Elements, type: SqlType, zone: str) -> Vector:
    items, firsts = elements.values, elements.firsts
    if len(items):
        items = with_null_words(to_json(items, type, zone), items.nulls)
    nested = [
        array_text.nest(items.take(slice(firsts[row], firsts[row + 1])), shape, "[]")
        for row, shape in elements.shapes.items()
    ]
    arrays = enclose(items, firsts, comma=",")
    return with_rows(arrays, np.array(list(elements.shapes), np.intp), nested)


def _repeated_key() -> SqlError:
    return SqlError(SqlState.DATA_EXCEPTION, "jsonb cannot hold a map or struct that repeats a key")
