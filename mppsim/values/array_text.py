"""Taking the text of arrays apart and putting it together. A NULL array has no elements.

An array is held as the text that PostgreSQL writes for it, such as `{1,NULL,"a b"}`. Kernels do the
arrays of one dimension; the shape of any other is found in Python.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.effort import checkpoint, spend
from mppsim.columns.pool import Pool
from mppsim.columns.rows import Rows, first_rows, rows_where
from mppsim.columns.types import TEXT
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.kernels.jit import inline, kernel
from mppsim.values.text import Spans, matches, pool_of, reserve, rewrite_rows, spans_of, with_rows

MOST_DIMENSIONS = 6

_OPEN, _CLOSE, _COMMA, _QUOTE, _BACKSLASH = b'{},"\\'
_NULL = int.from_bytes(b"NULL", "little")
_LOWER_CASE_BITS = 0x20202020
_BLANKS = " \t\n\r\f\v"
_NEEDS_QUOTES = np.isin(np.arange(256), list(f'{{}},"\\{_BLANKS}'.encode()))

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PLAIN = rf'[^{{}},"\\{_BLANKS}]'
_TIDY_ITEM = rf'(?:{_QUOTED}|{_PLAIN}(?:[^{{}},"\\]*{_PLAIN})?)'
_TIDY = rf"(?s)^\{{(?:{_TIDY_ITEM}(?:,{_TIDY_ITEM})*)?\}}$"
_TOKEN = re.compile(rf"(?sa){_QUOTED}|(?:{_PLAIN}|\\.)(?:\s*(?:{_PLAIN}|\\.))*|\S")

Shape = tuple[int, ...]  # the length of each dimension


class Elements(NamedTuple):
    """The elements of some arrays, end to end: array i has `values[firsts[i]:firsts[i + 1]]`."""

    firsts: np.ndarray
    values: Vector
    shapes: dict[int, Shape]  # by row, for the arrays of several dimensions

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.firsts)

    @property
    def owners(self) -> Rows:
        """The array that each element is in."""
        return first_rows(len(self.firsts) - 1).repeat(self.counts)

    def count_where(self, mask: np.ndarray) -> np.ndarray:
        """For each array, how many of its elements are marked."""
        return np.diff(np.flatnonzero(mask).searchsorted(self.firsts))

    def where(self, mask: np.ndarray) -> "Elements":
        """Only the marked ones, in arrays of one dimension."""
        kept = rows_where(mask)
        return Elements(kept.searchsorted(self.firsts), self.values.take(kept), {})


def count_elements(arrays: Vector) -> np.ndarray:
    counts = np.empty(len(arrays), np.int64)
    _count(*_spans(arrays), counts)
    return counts


def shapes_of(arrays: Vector) -> dict[int, Shape]:
    """As `Elements.shapes`."""
    data, starts, stops = _spans(arrays)
    rows = np.flatnonzero(stops - starts > 2)
    pool, nested = pool_of(arrays), rows[data[starts[rows] + 1] == _OPEN]
    return {row: _parse(pool[arrays.values[row]])[1] for row in nested.tolist()}


def split(arrays: Vector) -> Elements:
    """The elements as text, without their quotes."""
    spans = _spans(arrays)
    firsts, size = np.append(0, count_elements(arrays).cumsum()), (spans.stops - spans.starts).sum()
    count = int(firsts[-1])
    spend(int(size) + 16 * count)
    offsets, data = np.zeros(count + 1, np.int64), np.empty(size, np.uint8)
    nulls = np.zeros(count, np.bool_)
    _split(*spans, firsts, offsets, data, nulls)
    texts = Vector.of_pool(
        Pool(offsets, data[: offsets[-1]]), count, nulls if nulls.any() else None
    )
    return Elements(firsts, texts, shapes_of(arrays))


def build(elements: Elements) -> Vector:
    """Undo `split`."""
    firsts, texts, shapes = elements
    arrays = _write(firsts, texts, with_braces=True)
    nested = [
        nest(as_items(texts.take(slice(firsts[at], firsts[at + 1]))), shapes[at]) for at in shapes
    ]
    return with_rows(arrays, np.array(list(shapes), np.intp), nested)


def as_items(texts: Vector) -> Vector:
    """Each text as it stands in an array: in quotes if it needs them, or the word NULL."""
    return _write(np.arange(len(texts) + 1), texts, with_braces=False)


def tidy(literals: Vector) -> Vector:
    """Check what users wrote, and remove the blanks and escapes that `split` does not expect."""

    def rewrite(literal: str) -> str:
        items, shape = _parse(literal)
        return nest(as_items(from_scalars(items, TEXT)), shape)

    return rewrite_rows(literals, ~matches(literals, _TIDY), rewrite)


def nest(items: Vector, shape: Shape, brackets: str = "{}") -> str:
    """One array, from its elements as they are to be written."""
    parts, (before, after) = [str(item) for item in to_scalars(items, TEXT)], tuple(brackets)
    for size in reversed(shape):
        parts = [
            before + ",".join(parts[at : at + size]) + after for at in range(0, len(parts), size)
        ]
    return parts[0] if parts else brackets


def _spans(arrays: Vector) -> Spans:
    data, starts, stops = spans_of(arrays)
    return Spans(
        data, starts, stops if arrays.nulls is None else np.where(arrays.nulls, starts, stops)
    )


def _write(firsts: np.ndarray, texts: Vector, with_braces: bool) -> Vector:
    spans, count = spans_of(texts), len(firsts) - 1
    nulls = np.zeros(len(texts), np.bool_) if texts.nulls is None else texts.nulls
    room = 2 * int((spans.stops - spans.starts).sum()) + 5 * len(texts) + 2 * count
    offsets, data = np.zeros(count + 1, np.int64), np.empty(room, np.uint8)
    _write_arrays(*spans, nulls, firsts, with_braces, _NEEDS_QUOTES, offsets, data)
    reserve(np.diff(offsets))
    return Vector.of_pool(Pool(offsets, data[: offsets[-1]]), count)


def _parse(literal: str) -> tuple[Sequence[str | None], Shape]:
    checkpoint()
    bounds = re.match(r"\s*((?:\[[\d:+-]+\])+)\s*=", literal)
    if bounds and re.search(r"\[(?!1:)[\d+-]+:", bounds[1]):
        raise unsupported("an array whose subscripts do not start at 1")
    tokens = iter(_TOKEN.findall(literal, bounds.end() if bounds else 0))
    items: list[str | None] = []
    message = f'malformed array literal: "{literal}"'
    malformed = SqlError(SqlState.INVALID_TEXT_REPRESENTATION, message)

    def read(token: str, depth: int) -> Shape:
        if token != "{":
            if token in ("", "}", ",", '"', "\\") or not depth:
                raise malformed
            item = re.sub(r"(?s)\\(.)", r"\1", token[1:-1] if token[0] == '"' else token)
            items.append(None if token.upper() == "NULL" else item)
            return ()
        if depth == MOST_DIMENSIONS:
            message = f"number of array dimensions exceeds the maximum allowed ({MOST_DIMENSIONS})"
            raise SqlError(SqlState.PROGRAM_LIMIT_EXCEEDED, message)
        if (token := next(tokens, "")) == "}":
            return (0,)
        inner = [read(token, depth + 1)]
        while (token := next(tokens, "")) == ",":
            inner.append(read(next(tokens, ""), depth + 1))
        if token != "}" or len(set(inner)) > 1:
            raise malformed
        return len(inner), *inner[0]

    shape = read(next(tokens, ""), 0)
    if next(tokens, None):
        raise malformed
    return items, shape if items else ()


@inline
def _is_null_word(data: np.ndarray, start: int, stop: int) -> bool:
    if stop - start != 4:
        return False
    word = 0
    for at in range(4):
        word |= int(np.int64(data[start + at])) << 8 * at
    return word & ~_LOWER_CASE_BITS == _NULL


@kernel
def _count(data: np.ndarray, starts: np.ndarray, stops: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(counts)):
        text = data[starts[row] : stops[row]]
        commas = quotes = np.int32(0)
        for at in range(len(text)):  # without branches, so that it takes many bytes a step
            commas = np.int32(commas + (text[at] == _COMMA))
            quotes = np.int32(quotes + (text[at] == _QUOTE))
        if quotes:
            is_quoted = is_escaped = False
            for byte in text:
                is_quoted ^= byte == _QUOTE and not is_escaped
                is_escaped = byte == _BACKSLASH and not is_escaped
                commas = np.int32(commas - (is_quoted and byte == _COMMA))
        counts[row] = commas + 1 if len(text) > 2 else 0


@kernel
def _split(
    data: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    firsts: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
    nulls: np.ndarray,
) -> None:
    """Stays within each string, whatever it holds: under a NULL there may be any text."""
    size = 0
    for row in range(len(starts)):
        at, stop = starts[row], stops[row] - 1
        for element in range(firsts[row], firsts[row + 1]):
            at += 1
            while at < stop and data[np.uint64(at)] == _OPEN:
                at += 1
            if at < stop and data[np.uint64(at)] == _QUOTE:
                at += 1
                while at < stop and data[np.uint64(at)] != _QUOTE:
                    at += data[np.uint64(at)] == _BACKSLASH
                    out[np.uint64(size)] = data[np.uint64(at)]
                    at, size = at + 1, size + 1
            else:
                start = at
                while at < stop and data[np.uint64(at)] not in (_COMMA, _CLOSE):
                    out[np.uint64(size)] = data[np.uint64(at)]
                    at, size = at + 1, size + 1
                nulls[element] = _is_null_word(data, start, at)
            while at < stop and data[np.uint64(at)] != _COMMA:
                at += 1
            offsets[element + 1] = size


@kernel
def _write_arrays(
    data: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    nulls: np.ndarray,
    firsts: np.ndarray,
    with_braces: bool,
    needs_quotes: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    size = 0
    for row in range(len(firsts) - 1):
        out[size] = _OPEN
        size += with_braces
        for element in range(firsts[row], firsts[row + 1]):
            out[size] = _COMMA
            size += element > firsts[row]
            start, stop = starts[element], stops[element]
            if nulls[element]:
                for at in range(4):
                    out[size + at] = _NULL >> 8 * at
                size += 4
                continue
            is_quoted = start == stop or _is_null_word(data, start, stop)
            for at in range(stop - start):
                byte = data[np.uint64(start + at)]
                out[np.uint64(size + at)] = byte
                is_quoted |= needs_quotes[byte]
            if not is_quoted:
                size += stop - start
                continue
            out[size] = _QUOTE
            for byte in data[start:stop]:
                out[np.uint64(size + 1)] = _BACKSLASH
                size += 1 + (byte in (_QUOTE, _BACKSLASH))
                out[np.uint64(size)] = byte
            out[size + 1] = _QUOTE
            size += 2
        out[size] = _CLOSE
        size += with_braces
        offsets[row + 1] = size
