"""Writing rows in COPY's text and CSV formats, and as Parquet."""

import codecs
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mppsim.columns.combine import from_scalars
from mppsim.columns.nested import leaves
from mppsim.columns.types import (
    NUMERIC,
    NUMERIC_DIGITS,
    TEXT,
    Kind,
    SqlType,
    array_of,
    numeric_overflow,
)
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.files.parquet import BATCH_BYTES, BATCH_ROWS, gathered
from mppsim.files.strict import CONTROL_ESCAPES
from mppsim.plan.manifest import CopyOptions
from mppsim.plan.tables import TableColumn
from mppsim.values.arrow import to_arrow
from mppsim.values.formatting import to_text

Batches = Iterable[Sequence[Vector]]

_OF_ANY_SCALE = (NUMERIC, array_of(NUMERIC))


def lines_of(
    batches: Batches, columns: Sequence[TableColumn], options: CopyOptions, zone: str
) -> Iterator[pa.Array]:
    """Without their newlines."""
    if options.header == "true":
        yield _lines([pa.array([c.name]) for c in columns], [False] * len(columns), options)
    forced = [column.name in options.force_quote for column in columns]
    for vectors in batches:
        texts = [to_text(v, c.type, zone) for v, c in zip(vectors, columns, strict=True)]
        yield _lines([to_arrow(text, TEXT) for text in texts], forced, options)


def write_lines(batches: Iterable[pa.Array], encoding: str, sink: Any) -> None:
    encode = codecs.getincrementalencoder(encoding)().encode
    for lines in batches:
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_py()
        try:
            sink.write(encode(text + "\n") if len(lines) else b"")
        except UnicodeEncodeError as error:
            message = f'character "{text[error.start]}" has no equivalent in encoding "{encoding}"'
            raise SqlError(SqlState.UNTRANSLATABLE_CHARACTER, message) from None


def write_parquet(batches: Batches, columns: Sequence[TableColumn], sink: Any) -> None:
    tables: Iterator[pa.Table] = (_as_table(vectors, columns) for vectors in batches)
    schema = _as_table([from_scalars([], column.type) for column in columns], columns).schema
    with tempfile.TemporaryFile() as spool:
        if open_scales := [at for at, c in enumerate(columns) if c.type in _OF_ANY_SCALE]:
            schema, tables = _with_common_scales(schema, open_scales, tables, spool)
        with pq.ParquetWriter(sink, schema, store_decimal_as_integer=True) as writer:
            for held in gathered(tables, BATCH_ROWS, 2 * BATCH_BYTES):
                writer.write_table(pa.concat_tables(held))


def _as_table(vectors: Sequence[Vector], columns: Sequence[TableColumn]) -> pa.Table:
    arrays = [_as_array(v, column.type) for v, column in zip(vectors, columns, strict=True)]
    return pa.table(arrays, [column.name for column in columns])


def _as_array(vector: Vector, type: SqlType) -> pa.Array:
    """Arrow cannot write intervals, so they go as text."""
    if type.kind is Kind.INTERVAL:
        return to_arrow(to_text(vector, type, "UTC"), TEXT)
    return to_arrow(vector, array_of(TEXT) if type.kind is Kind.INTERVAL_ARRAY else type)


def _with_common_scales(
    schema: pa.Schema, numerics: list[int], tables: Iterator[pa.Table], spool: Any
) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """A file has one scale for a column, which is known only after the last row."""
    whole = dict.fromkeys(numerics, 0)
    types, count = schema.types, 0
    for table in tables:
        with pa.ipc.new_stream(spool, table.schema) as writer:
            writer.write_table(table)
        count += 1
        for at in whole:
            whole[at] = max(whole[at], _whole_digits(*leaves(table[at].combine_chunks())))
            types[at] = _wider(types[at], table[at].type, whole[at])
    spool.seek(0)
    schema = pa.schema(zip(schema.names, types, strict=True))
    return schema, (pa.ipc.open_stream(spool).read_all().cast(schema) for _ in range(count))


def _whole_digits(decimals: pa.Array) -> int:
    ends = pc.min_max(decimals).as_py().values()
    return max((end.adjusted() + 1 for end in ends if end), default=0)


def _wider(left: pa.DataType, right: pa.DataType, whole_digits: int) -> pa.DataType:
    if pa.types.is_list(left):
        return pa.list_(_wider(left.value_type, right.value_type, whole_digits))
    scale, precision = max(left.scale, right.scale), max(left.precision, right.precision)
    if whole_digits + scale > NUMERIC_DIGITS:
        raise numeric_overflow()
    if whole_digits + scale > precision:
        precision = NUMERIC_DIGITS
    return (pa.decimal128 if precision <= NUMERIC_DIGITS // 2 else pa.decimal256)(precision, scale)


def _lines(columns: Sequence[pa.Array], forced: Sequence[bool], options: CopyOptions) -> pa.Array:
    fields = []
    for text, is_forced in zip(columns, forced, strict=True):
        if options.quote:
            text = _quoted(text, options, is_forced, alone=len(columns) == 1)
        else:
            text = _escaped(text, options.delimiter)
        fields.append(text.fill_null(options.null))
    ending = [""] * options.trailing_delimiter
    return pc.binary_join_element_wise(*fields, *ending, options.delimiter)


def _has_any(text: pa.Array, characters: str) -> pa.Array:
    literals = "".join(f"\\x{ord(character):02x}" for character in characters)
    return pc.match_substring_regex(text, f"[{literals}]")


def _escaped(text: pa.Array, delimiter: str) -> pa.Array:
    escapes = {"\\": "\\", delimiter: delimiter}
    escapes |= {control: letter for letter, control in CONTROL_ESCAPES.items()}
    if _has_any(text, "".join(escapes)).true_count:
        for character, letter in escapes.items():
            text = pc.replace_substring(text, character, f"\\{letter}")
    return text


def _quoted(text: pa.Array, options: CopyOptions, is_forced: bool, alone: bool) -> pa.Array:
    quote, escape = options.quote, options.escape
    assert quote and escape
    # Unquoted, these would read as NULL or as the end of the data.
    is_ambiguous = pc.is_in(text, pa.array([options.null, "\\."] if alone else [options.null]))
    needs_quotes = pc.or_(_has_any(text, f"{options.delimiter}{quote}\r\n"), is_ambiguous)
    if not (is_forced or needs_quotes.true_count):
        return text
    inside = text
    for character in dict.fromkeys([escape, quote]):
        inside = pc.replace_substring(inside, character, escape + character)
    quoted = pc.binary_join_element_wise(quote, inside, quote, "")
    return quoted if is_forced else pc.if_else(needs_quotes, quoted, text)
