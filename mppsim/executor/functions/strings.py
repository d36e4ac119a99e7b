"""Functions of text. Letters outside ASCII have no case, as in the C collation."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.sizes import BATCH_BYTES
from mppsim.columns.strict import row_count, spread
from mppsim.columns.types import TEXT
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.executor.functions import regex
from mppsim.executor.functions.comparison import compare
from mppsim.executor.functions.md5 import md5
from mppsim.executor.functions.site import (
    Implementation,
    Site,
    by_option,
    in_python,
    with_options,
    words,
)
from mppsim.values.identifiers import quote_identifier
from mppsim.values.text import (
    Spans,
    array_values,
    byte_lengths,
    from_spans,
    from_strings,
    join,
    literal,
    on_strings,
    only_where,
    pad_blanks,
    pool_of,
    repeat_text,
    reserve,
    spans_of,
    to_strings,
)

_BLANK = literal(" ")


def cut(spans: Spans, before: np.ndarray, count: np.ndarray | None = None) -> Vector:
    """SQL's substring. Where `before` is negative, the count starts ahead of the string."""
    spans = spans.skip(before)
    if count is None:
        return from_spans(spans)
    if (count < 0).any():
        raise SqlError(SqlState.SUBSTRING_ERROR, "negative substring length not allowed")
    return from_spans(spans.first(count + np.minimum(before, 0)))


def _spans(text: Vector, *others: Vector) -> Spans:
    """One span for each row of any of the arguments."""
    return spans_of(spread(text, row_count(text, *others)))


def _substring(site: Site, text: Vector, start: Vector, *count: Vector) -> Vector:
    if site.call.args[1].type.is_text:
        return regex.substring(site, text, start, *count)
    return cut(_spans(text, start, *count), words(start) - 1, *map(words, count))


def _left(site: Site, text: Vector, count: Vector) -> Vector:
    spans, counts = _spans(text, count), words(count)
    if (counts < 0).any():
        counts = np.where(counts < 0, spans.lengths() + counts, counts)
    return from_spans(spans.first(counts))


def _right(site: Site, text: Vector, count: Vector) -> Vector:
    spans, counts = _spans(text, count), words(count)
    return from_spans(spans.skip(np.where(counts < 0, -counts, spans.lengths() - counts)))


def _overlay(
    site: Site, text: Vector, new: Vector, start: Vector, count: Vector | None = None
) -> Vector:
    replaced = spans_of(new).lengths() if count is None else count.values
    before = words(start) - 1
    head, after = cut(_spans(text, start), np.zeros(1, np.int64), before), before + replaced
    return join(head, new, cut(_spans(text, Vector(after)), after))


def _pad(site: Site, text: Vector, length: Vector, fill: Vector = _BLANK) -> Vector:
    kept = _spans(text, length, fill).first(words(length))
    missing = words(length) - kept.lengths()
    filler = repeat_text(fill, -(-missing // np.maximum(spans_of(fill).lengths(), 1)))
    pieces = [from_spans(spans_of(filler).first(missing)), from_spans(kept)]
    return join(*pieces) if site.name == "lpad" else join(*reversed(pieces))


def _trim(function: str) -> Implementation:
    return with_options(lambda text, unwanted=" ": on_strings(text, function, unwanted))


def _position(text: Vector, needle: str) -> Vector:
    offsets = array_values(pc.find_substring(to_strings(text), needle))
    data, starts, _ = spans_of(text)
    return Vector(Spans(data, starts, starts + np.maximum(offsets, 0)).lengths() + (offsets >= 0))


def _starts_with(site: Site, text: Vector, prefix: Vector) -> Vector:
    head = from_spans(_spans(text, prefix).first(spans_of(prefix).lengths()))
    return Vector(compare("=", head, prefix, site.call.args[0].type))


def _replace(text: Vector, old: str, new: str) -> Vector:
    if not old:
        return text
    growth = len(new.encode()) - len(old.encode())
    if growth * pool_of(text).bytes_at(text.values) > BATCH_BYTES:
        matches = array_values(pc.count_substring(to_strings(text), old))
        reserve(byte_lengths(text) + growth * matches)
    return on_strings(text, "replace_substring", old, new)


def _translate(text: Vector, old: str, new: str) -> Vector:
    changes = {ord(old[at]): new[at : at + 1] for at in reversed(range(len(old)))}
    # All rows in one call of Python's. No text contains a NUL.
    whole = spans_of(join(text, "\0")).data.tobytes().decode().translate(changes)
    return from_strings(pc.split_pattern(pa.array([whole], pa.large_string()), "\0").values[:-1])


def _initcap(site: Site, text: Vector) -> Vector:
    spans = spans_of(from_spans(spans_of(on_strings(text, "ascii_lower"))))
    data = spans.data
    is_letter = (data >= ord("a")) & (data <= ord("z"))
    follows_word = np.roll(is_letter | ((data >= ord("0")) & (data <= ord("9"))), 1)
    follows_word[spans.starts[spans.starts < len(data)]] = False
    data[is_letter & ~follows_word] -= ord("a") - ord("A")
    return from_spans(spans)


def _split_part(text: Vector, number: Vector, delimiter: str) -> Vector:
    numbers = words(number)
    if not numbers.all():
        raise invalid_parameter("field position must not be zero")
    lists = pc.split_pattern(to_strings(spread(text, row_count(text, number))), delimiter or "\0")
    ends = array_values(lists.offsets).astype(np.int64)
    positions = np.where(numbers > 0, ends[:-1] + numbers - 1, ends[1:] + numbers)
    exists = (ends[:-1] <= positions) & (positions < ends[1:])
    return only_where(exists, from_strings(lists.values).take((positions * exists).astype("u4")))


def _ascii(site: Site, text: Vector) -> Vector:
    firsts = join(
        from_spans(spans_of(text).first(1)), only_where(byte_lengths(text) == 0, literal("\0"))
    )
    return Vector(
        np.frombuffer(spans_of(firsts).data.tobytes().decode().encode("utf-32-le"), "i4").copy()
    )


def _character(code: int) -> str:
    if code < 0:
        raise invalid_parameter("character number must be positive")
    if code == 0 or code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        message = f"requested character not valid for encoding: {code}"
        raise SqlError(
            SqlState.PROGRAM_LIMIT_EXCEEDED, message if code else "null character not permitted"
        )
    return chr(code)


def _chr(site: Site, codes: Vector) -> Vector:
    distinct, positions = np.unique(codes.values, return_inverse=True)
    return in_python(_character)(site, Vector(distinct)).take(positions.astype(np.uint32))


def _to_hex(site: Site, number: Vector) -> Vector:
    modulus = 256 ** site.call.args[0].type.dtype.itemsize
    return in_python(lambda value: f"{value % max(modulus, 2**32):x}")(site, number)


def _quote_literal(text: str) -> str:
    return "E" * ("\\" in text) + "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def _blank_if_null(text: Vector) -> Vector:
    return text if text.nulls is None else only_where(~text.nulls, text)


def _concat_with(site: Site, separator: Vector, *texts: Vector) -> Vector:
    count = row_count(separator, *texts)
    pieces, has_text = [], np.zeros(count, np.bool_)
    for text in texts:
        is_present = True if text.nulls is None else ~text.nulls
        pieces += [only_where(has_text & is_present, separator), _blank_if_null(text)]
        has_text = has_text | is_present
    return join(*pieces).with_nulls(spread(separator, count).nulls)


def _format(site: Site, template: Vector, *args: Vector) -> Vector:
    def fill(*values_and_text: Any) -> Vector:
        *values, text = values_and_text
        pieces: list[Vector | str] = [""]
        position = 0
        for part in re.finditer(
            r"%%|%(?:([1-9]\d{0,8})\$)?(-?)(\d{0,8})(.?)|[^%]+", text, re.DOTALL
        ):
            if part[4] is None:
                pieces.append(part[0].replace("%%", "%"))
                continue
            position = int(part[1] or position + 1)
            if part[4] not in ("s", "I", "L"):
                raise invalid_parameter(f'unrecognized format() type specifier "{part[4]}"')
            if position > len(values):
                raise invalid_parameter("too few arguments for format()")
            piece = _format_one(part[4], values[position - 1])
            pieces.append(pad_blanks(piece, int(part[3] or 0), on_left=not part[2]))
        return join(*pieces)

    result = by_option(fill, [_blank_if_null(template)], *args)
    count = row_count(result, template)
    return spread(result, count).with_nulls(spread(template, count).nulls)


def _format_one(conversion: str, value: Vector) -> Vector:
    if conversion == "s":
        return _blank_if_null(value)
    strings = to_scalars(value, TEXT)
    if conversion == "I" and None in strings:
        message = "null values cannot be formatted as an SQL identifier"
        raise SqlError(SqlState.NULL_VALUE_NOT_ALLOWED, message)
    quote = quote_identifier if conversion == "I" else _quote_literal
    return from_scalars(["NULL" if each is None else quote(str(each)) for each in strings], TEXT)


def _plain(function: Callable[..., Vector]) -> Implementation:
    """A function that needs nothing but its arguments."""
    return lambda site, *args: function(*args)


FUNCTIONS: dict[str, Implementation] = {
    "||": _plain(join),
    "concat": _plain(lambda *texts: join(*map(_blank_if_null, texts))),
    "concat_ws": _concat_with,
    "format": _format,
    "length": _plain(lambda text: Vector(spans_of(text).lengths())),
    "octet_length": _plain(lambda text: Vector(byte_lengths(text))),
    "bit_length": _plain(lambda text: Vector(byte_lengths(text) * 8)),
    "lower": _plain(lambda text: on_strings(text, "ascii_lower")),
    "upper": _plain(lambda text: on_strings(text, "ascii_upper")),
    "reverse": _plain(lambda text: on_strings(text, "utf8_reverse")),
    "initcap": _initcap,
    "substring": _substring,
    "left": _left,
    "right": _right,
    "overlay": _overlay,
    "lpad": _pad,
    "rpad": _pad,
    "btrim": _trim("utf8_trim"),
    "ltrim": _trim("utf8_ltrim"),
    "rtrim": _trim("utf8_rtrim"),
    "repeat": _plain(lambda text, times: repeat_text(text, times.values)),
    "strpos": with_options(_position),
    "starts_with": _starts_with,
    "replace": with_options(_replace),
    "translate": with_options(_translate),
    "split_part": _plain(lambda text, by, number: by_option(_split_part, [by], text, number)),
    "ascii": _ascii,
    "chr": _chr,
    "to_hex": _to_hex,
    "md5": _plain(md5),
    "quote_ident": in_python(quote_identifier),
    "quote_literal": in_python(_quote_literal),
}
