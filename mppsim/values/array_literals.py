"""Arrays, which are held as the text that PostgreSQL writes for them.

They serve catalog queries and lists that clients pass as parameters: they have one dimension, no
table stores them, and each distinct array is taken apart in Python.
"""

import re

import numpy as np

from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.types import TEXT, Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.values.parsing import from_text

# An element that matches this, in any case, is written in quotes.
NEEDS_QUOTES = r'^$|^null$|[{},"\\\s]'

_ELEMENT = re.compile(
    r'\s*(?:"((?:[^"\\]|\\.)*)"\s*|((?:[^{},"\\\s]|\\.)(?:[^{},"\\]|\\.)*))(?:,(?=.)|\Z)', re.DOTALL
)


def elements(array: str, type: SqlType, time_zone: str) -> Vector:
    strings = array.split() if type.kind is Kind.INT2VECTOR else _split(array)
    return from_text(from_scalars(strings, TEXT), type.element, time_zone)


def array_text(strings: Vector, type: SqlType) -> str:
    """The array whose elements are written as `strings`."""
    items = to_scalars(strings, TEXT)
    if type.kind is Kind.INT2VECTOR:
        return " ".join(map(str, items))
    return "{" + ",".join("NULL" if item is None else _quoted(str(item)) for item in items) + "}"


def element_at(values: Vector, positions: np.ndarray, type: SqlType) -> Vector:
    """Positions count from 1, and one that is out of range gives NULL."""
    if not len(values):
        return from_scalars([None] * len(positions), type)
    found = values.take((positions.clip(1, len(values)) - 1).astype(np.uint32))
    missing = (positions < 1) | (positions > len(values))
    return found.with_nulls(missing if found.nulls is None else missing | found.nulls)


def _quoted(item: str) -> str:
    if re.search(NEEDS_QUOTES, item, re.IGNORECASE | re.ASCII):
        return '"' + re.sub(r'["\\]', r"\\\g<0>", item) + '"'
    return item


def _split(array: str) -> list[str | None]:
    text = array.strip()
    if re.match(r"\[|\{\s*\{", text):
        raise unsupported("an array with several dimensions or with bounds")
    malformed = SqlError(
        SqlState.INVALID_TEXT_REPRESENTATION, f'malformed array literal: "{array}"'
    )
    if not (text.startswith("{") and text.endswith("}")):
        raise malformed
    body, at = text[1:-1].strip(), 0
    items: list[str | None] = []
    while at < len(body):
        if not (match := _ELEMENT.match(body, at)):
            raise malformed
        quoted, bare, at = match[1], (match[2] or "").rstrip(), match.end()
        item = re.sub(r"(?s)\\(.)", r"\1", bare if quoted is None else quoted)
        items.append(None if bare.lower() == "null" else item)
    return items
