"""Functions of json and jsonb.

Those that pick members out scan the documents' text in a kernel. Those that compare or change
documents read each distinct one in Python.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mppsim.columns.combine import from_scalars, repeat, to_scalars
from mppsim.columns.strict import row_count, spread
from mppsim.columns.types import TEXT, Kind
from mppsim.columns.vector import Vector, either_null
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.executor.functions.branches import select
from mppsim.executor.functions.comparison import compare
from mppsim.executor.functions.site import Implementation, Site, by_option, in_python, words
from mppsim.kernels.jit import inline, kernel
from mppsim.values import array_text, json_text
from mppsim.values.array_text import Elements
from mppsim.values.json_text import Document, in_key_order
from mppsim.values.json_values import to_json
from mppsim.values.text import (
    Spans,
    choose,
    from_spans,
    join,
    literal,
    on_strings,
    only_where,
    rewrite_rows,
    spans_of,
)

_OBJECT, _OBJECT_END, _ARRAY, _ARRAY_END, _QUOTE, _BACKSLASH, _COMMA, _BLANK = b'{}[]"\\, '
_TYPES = {"object": "{", "array": "[", "string": '"', "boolean": "tf", "null": "n"}
_USUAL_MEMBERS = 8  # of a document; with more, the scan is repeated


class _Members(NamedTuple):
    """Of the outermost object or array of some documents, as in `Elements`."""

    openers: np.ndarray  # the first byte of each document
    firsts: np.ndarray
    keys: Spans  # without their quotes; empty in an array
    values: Spans

    @classmethod
    def of(cls, documents: Vector) -> "_Members":
        spans, count = spans_of(documents), _USUAL_MEMBERS * len(documents)
        openers, firsts = np.zeros(len(documents), np.uint8), np.zeros(len(documents) + 1, np.int64)
        ends = np.empty((4, 0), np.int64)
        while count > ends.shape[1]:
            ends = np.empty((4, count), np.int64)
            count = _find_members(*spans, openers, firsts, ends)
        ends = ends[:, :count]
        return cls(openers, firsts, Spans(spans.data, *ends[:2]), Spans(spans.data, *ends[2:]))

    def elements(self, values: Vector) -> Elements:
        return Elements(self.firsts, values, {})

    def at(self, places: np.ndarray, exists: np.ndarray) -> Vector:
        data, starts, stops = self.values
        if not exists.any():
            return repeat(None, TEXT, len(exists))
        starts, stops = (ends.take(places, mode="clip") * exists for ends in (starts, stops))
        return from_spans(Spans(data, starts, stops)).with_nulls(None if exists.all() else ~exists)

    def by_key(self, keys: Vector) -> Vector:
        """Of members with the same key, the last counts."""
        own = self.elements(_unescaped(self.keys))
        if not len(own.values):
            return repeat(None, TEXT, len(self.openers))
        other = keys if len(keys) == 1 else keys.take(own.owners)
        found = np.append(-1, np.flatnonzero(compare("=", own.values, other, TEXT)))
        last = found[found.searchsorted(self.firsts[1:]) - 1]
        return self.at(last, (last >= self.firsts[:-1]) & (self.openers == _OBJECT))

    def by_index(self, indexes: np.ndarray) -> Vector:
        starts, stops = self.firsts[:-1], self.firsts[1:]
        places = np.where(indexes < 0, stops, starts) + indexes
        return self.at(places, (places >= starts) & (places < stops) & (self.openers == _ARRAY))


def _unescaped(contents: Spans) -> Vector:
    """The strings that stand between some quotes."""
    strings = from_spans(contents)
    data, starts, _ = spans_of(strings)
    has_escape = np.zeros(len(strings), np.bool_)
    has_escape[starts.searchsorted(np.flatnonzero(data == _BACKSLASH), "right") - 1] = True
    return rewrite_rows(strings, has_escape, json_text.unescape)


def _as_text(values: Vector) -> Vector:
    """A string without its quotes, NULL for null, and anything else as it is."""
    data, starts, stops = spans_of(values)
    if not len(data):
        return values
    openers = np.where(starts < stops, data.take(starts, mode="clip"), 0)
    is_string, is_null = (openers == _QUOTE) & (stops - starts > 1), openers == ord("n")
    texts = _unescaped(Spans(data, starts + is_string, np.where(is_string, stops - 1, starts)))
    if not is_string.all():
        texts = join(texts, only_where(~is_string, values))
    return texts.with_nulls(either_null(values.nulls, is_null if is_null.any() else None))


def _member(site: Site, documents: Vector, key: Vector) -> Vector:
    documents = spread(documents, row_count(documents, key))
    members = _Members.of(documents)
    found = members.by_index(words(key)) if key.pool is None else members.by_key(key)
    if key.pool is None and site.kinds[0] is Kind.JSONB:  # a scalar counts as an array of one
        is_itself = ~np.isin(members.openers, (_OBJECT, _ARRAY)) & np.isin(key.values, (0, -1))
        found = select(is_itself, documents, found) if is_itself.any() else found
    return _as_text(found) if site.type == TEXT else found


def _steps(path: str) -> list[str | None]:
    steps = to_scalars(array_text.split(from_scalars([path], TEXT)).values, TEXT)
    return [None if step is None else str(step) for step in steps]


def _index(step: str) -> int | None:
    return int(step) if re.fullmatch(r"\s*[+-]?[0-9]{1,9}", step) else None


def _at_path(site: Site, documents: Vector, paths: Vector) -> Vector:
    def follow(found: Vector, path: str) -> Vector:
        found = on_strings(found, "ascii_trim_whitespace") if site.kinds[0] is Kind.JSON else found
        for step in _steps(path):
            if step is None:
                return repeat(None, TEXT, len(found))
            members = _Members.of(found)
            found = members.by_key(literal(step))
            if (index := _index(step)) is not None:
                found = select(members.openers == _ARRAY, members.by_index(np.array(index)), found)
        return _as_text(found) if site.type == TEXT else found

    return by_option(follow, [paths], spread(documents, row_count(documents, paths)))


def _members_of(documents: Vector, opener: int) -> _Members:
    members = _Members.of(documents)
    if (members.openers != opener).any():
        raise invalid_parameter(
            f"the JSON value is not an {'array' if opener == _ARRAY else 'object'}"
        )
    return members


def _listed(opener: int, part: Callable[[_Members], Vector]) -> Implementation:
    """A function that gives a part of each member, as an array."""

    def apply(site: Site, documents: Vector) -> Vector:
        members = _members_of(documents, opener)
        values = part(members) if members.firsts[-1] else from_scalars([], TEXT)
        return array_text.build(members.elements(values))

    return apply


def _typeof(site: Site, documents: Vector) -> Vector:
    codes = np.full(256, len(_TYPES))
    for code, openers in enumerate(_TYPES.values()):
        codes[list(openers.encode())] = code
    return choose([*_TYPES, "number"], codes[_Members.of(documents).openers])


def _json_key(site: Site, keys: Vector) -> Vector:
    if keys.nulls is not None and keys.nulls.any():
        raise SqlError(SqlState.NULL_VALUE_NOT_ALLOWED, "the key of a JSON object cannot be null")
    return keys


def _same_scalar(one: Document, other: Document) -> bool:
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _contains(whole: Document, part: Document, is_root: bool = True) -> bool:
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(
            key in whole and _contains(whole[key], value, False) for key, value in part.items()
        )
    if isinstance(whole, list) and (isinstance(part, list) or is_root):
        wanted = part if isinstance(part, list) else [part]
        return all(any(_contains(item, each, False) for item in whole) for each in wanted)
    return _same_scalar(whole, part)


def _has_key(document: Document, key: str | None) -> bool:
    return key in (document if isinstance(document, dict | list) else [document])


def _concatenation(left: Document, right: Document) -> Document:
    if isinstance(left, dict) and isinstance(right, dict):
        return in_key_order(left | right)
    return [item for side in (left, right) for item in (side if isinstance(side, list) else [side])]


def _delete(document: Document, unwanted: int | str | list[str | None]) -> Document:
    if isinstance(document, list) and isinstance(unwanted, int):
        return [
            item for at, item in enumerate(document) if unwanted not in (at, at - len(document))
        ]
    if isinstance(unwanted, int) or not isinstance(document, dict | list):
        raise invalid_parameter("cannot delete from a scalar, or from an object by an index")
    keys = [
        key for key in (unwanted if isinstance(unwanted, list) else [unwanted]) if key is not None
    ]
    if isinstance(document, list):
        return [item for item in document if item not in keys]
    return {key: value for key, value in document.items() if key not in keys}


def _set(
    document: Document, path: list[str | None], new: Document, creates: bool = True
) -> Document:
    if not isinstance(document, dict | list):
        raise invalid_parameter("cannot set path in scalar")
    return _set_below(document, path, new, creates) if path else document


def _set_below(node: Document, path: list[str | None], new: Document, creates: bool) -> Document:
    if not path:
        return new
    (step, *rest), adds = path, creates and len(path) == 1
    if step is None:
        raise SqlError(SqlState.NULL_VALUE_NOT_ALLOWED, "a path element is null")
    if isinstance(node, dict) and (step in node or adds):
        return in_key_order(node | {step: _set_below(node.get(step), rest, new, creates)})
    if not isinstance(node, list):
        return node
    if (index := _index(step)) is None:
        message = f'path element is not an integer: "{step}"'
        raise SqlError(SqlState.INVALID_TEXT_REPRESENTATION, message)
    if -len(node) <= index < len(node):
        node[index] = _set_below(node[index], rest, new, creates)
    elif adds:
        node.insert(0 if index < 0 else len(node), new)
    return node


def _strip_nulls(node: Document) -> Document:
    if isinstance(node, dict):
        return {key: _strip_nulls(value) for key, value in node.items() if value is not None}
    return list(map(_strip_nulls, node)) if isinstance(node, list) else node


def _pretty(node: Document, margin: str = "\n") -> str:
    if not isinstance(node, dict | list):
        return json_text.write(node)
    inner = margin + "    "
    if isinstance(node, list):
        return "[" + ",".join(inner + _pretty(item, inner) for item in node) + margin + "]"
    lines = [f"{inner}{json_text.write(key)}: {_pretty(item, inner)}" for key, item in node.items()]
    return "{" + ",".join(lines) + margin + "}"


def _on_documents(function: Callable[..., Any]) -> Implementation:
    """A function that takes and returns jsonb as Python values, and takes text[] as a list."""
    readers: dict[Kind, Callable[[str], Any]] = {
        Kind.JSONB: json_text.read,
        Kind.TEXT_ARRAY: _steps,
    }

    def apply(site: Site, *args: Vector) -> Vector:
        kinds = site.kinds

        def compute(*row: Any) -> Any:
            values = [readers[k](v) if k in readers else v for k, v in zip(kinds, row, strict=True)]
            try:
                result = function(*values)
            except RecursionError:
                raise json_text.too_deep() from None
            return json_text.write(result) if site.type.kind is Kind.JSONB else result

        return in_python(compute)(site, *args)

    return apply


@inline
def _string_end(data: np.ndarray, at: int, stop: int) -> int:
    """Where the quote is that closes the one at `at`."""
    at += 1
    while at < stop and data[np.uint64(at)] != _QUOTE:
        at += 1 + (data[np.uint64(at)] == _BACKSLASH)
    return min(at, stop)


@inline
def _after_blanks(data: np.ndarray, at: int, stop: int) -> int:
    while at < stop and data[np.uint64(at)] <= _BLANK:
        at += 1
    return min(at, stop)


@inline
def _value_end(data: np.ndarray, at: int, stop: int) -> int:
    """Where the comma or bracket is that follows the value at `at`."""
    depth = 0
    while at < stop:
        byte = data[np.uint64(at)]
        if byte == _QUOTE:
            at = _string_end(data, at, stop)
        depth += (byte in (_OBJECT, _ARRAY)) - (byte in (_OBJECT_END, _ARRAY_END))
        if depth < 0 or (depth == 0 and byte == _COMMA):
            break
        at += 1
    return min(at, stop)


@kernel
def _find_members(
    data: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    openers: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Counts all members, but notes only those for which `ends` has room.

    It stays within each string, whatever that holds: under a NULL there may be any text.
    """
    count = 0
    for row in range(len(starts)):
        stop = stops[row]
        at = _after_blanks(data, starts[row], stop)
        openers[row] = opener = data[at] if at < stop else np.uint8(0)
        while (opener in (_OBJECT, _ARRAY)) and at < stop:
            at = key = key_end = _after_blanks(data, at + 1, stop)
            if at == stop or data[at] == _OBJECT_END or data[at] == _ARRAY_END:
                break
            if opener == _OBJECT:
                key, key_end = at + 1, _string_end(data, at, stop)
                at = _after_blanks(data, _after_blanks(data, key_end + 1, stop) + 1, stop)
            value = at
            at = value_end = _value_end(data, at, stop)
            while value_end > value and data[value_end - 1] <= _BLANK:
                value_end -= 1
            if count < ends.shape[1]:
                ends[0, count], ends[1, count] = key, key_end
                ends[2, count], ends[3, count] = value, value_end
            count += 1
        firsts[row + 1] = count
    return count


_JSONB_ONLY: dict[str, Callable[..., Any]] = {
    "@>": _contains,
    "<@": lambda part, whole: _contains(whole, part),
    "?": _has_key,
    "?|": lambda document, keys: any(_has_key(document, key) for key in keys if key is not None),
    "?&": lambda document, keys: all(_has_key(document, key) for key in keys if key is not None),
    "jsonb_concat": _concatenation,
    "jsonb_delete": _delete,
    "jsonb_set": _set,
    "jsonb_strip_nulls": _strip_nulls,
    "jsonb_pretty": _pretty,
}

FUNCTIONS: dict[str, Implementation] = {
    "->": _member,
    "->>": _member,
    "#>": _at_path,
    "#>>": _at_path,
    "json_typeof": _typeof,
    "json_array_length": lambda site, arrays: Vector(np.diff(_members_of(arrays, _ARRAY).firsts)),
    "json_elements": _listed(_ARRAY, lambda members: from_spans(members.values)),
    "json_elements_text": _listed(_ARRAY, lambda members: _as_text(from_spans(members.values))),
    "json_keys": _listed(_OBJECT, lambda members: _unescaped(members.keys)),
    "json_values": _listed(_OBJECT, lambda members: from_spans(members.values)),
    "json_values_text": _listed(_OBJECT, lambda members: _as_text(from_spans(members.values))),
    "to_json": lambda site, values: to_json(values, site.call.args[0].type, site.zone),
    "json_key": _json_key,
    **{name: _on_documents(function) for name, function in _JSONB_ONLY.items()},
}
