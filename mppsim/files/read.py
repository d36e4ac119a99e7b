"""One segment's share of the files of a manifest, as vectors."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.strict import apply_to_present
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.files.blocks import Cells, Place
from mppsim.files.convert import (
    Converter,
    convert_arrow,
    convert_copy_text,
    convert_text,
    to_vectors,
)
from mppsim.files.generated import join_batches, join_schema, tpc_files
from mppsim.files.lenient import lenient_cells, wrong_guess
from mppsim.files.parquet import is_int96, parquet_batches, parquet_schema
from mppsim.files.partitions import constant_column
from mppsim.files.spark import from_int96, has_julian_dates, refuse_julian_dates
from mppsim.files.spellings import SPELLINGS, iso_order, tidy, without
from mppsim.files.streams import read_pieces
from mppsim.files.strict import strict_cells
from mppsim.plan.manifest import JoinRows, LenientFile, Manifest, ParquetFile, StrictFile, TpcTable
from mppsim.plan.tables import Table
from mppsim.values.modifiers import fit
from mppsim.values.parsing import parse_plain
from mppsim.values.text import from_strings

Batches = Iterator[list[Vector]]


def read_share(
    manifest: Manifest, table: Table, time_zone: str, segment: int, segments: int, scratch: Path
) -> Batches:
    """The segments take the pieces in turn. `table` has just the columns that are loaded."""
    turns = (number % segments == segment for number in itertools.count())
    for file in manifest:
        match file:
            case ParquetFile():
                yield from _read_parquet(file, table, time_zone, turns, scratch)
            case StrictFile():
                yield from _read_strict(file, table, time_zone, turns)
            case LenientFile():
                yield from _read_lenient(file, table, time_zone, turns)
            case JoinRows():
                names = _generated_columns(join_schema(file), table)
                for batch in join_batches(file, turns):
                    cells = numbered_cells(batch.select(names).columns, None, 0)
                    yield to_vectors(cells, table, time_zone, convert_arrow)
            case TpcTable():
                for path in map(bytes, tpc_files(file, segment, segments, scratch)):
                    part = ParquetFile(path, _generated_columns(parquet_schema(path), table))
                    every = itertools.repeat(True)
                    yield from _read_parquet(part, table, time_zone, every, scratch)


def _generated_columns(schema: pa.Schema, table: Table) -> list[str]:
    names = [column.name for column in table.columns]
    if missing := [name for name in names if name not in schema.names]:
        message = f'the generator makes no column "{missing[0]}" for table "{table.name}"'
        raise SqlError(SqlState.UNDEFINED_COLUMN, message)
    return names


def numbered_cells(columns: list[pa.Array], path: bytes | None, before: int) -> Cells:
    """Cells that have no lines, after `before` other rows."""
    return Cells(columns, lambda row: Place(path, row=before + row + 1))


def _read_parquet(
    file: ParquetFile, table: Table, zone: str, turns: Iterator[bool], scratch: Path
) -> Batches:
    is_julian = cache(partial(has_julian_dates, file.path))  # read only if a turn comes
    stored = [name for name in file.names if name not in file.partitions]
    for before, batch in parquet_batches(file.path, stored, turns, scratch):
        columns = []
        for name, column in zip(file.names, table.columns, strict=True):
            if name in file.partitions:
                columns.append(constant_column(file.partitions[name], len(batch)))
                continue
            array, first = batch[name], Place(file.path, row=before + 1, column=column.name)
            if is_int96(array):
                array = from_int96(array, column.type, first)
            if is_julian():
                refuse_julian_dates(array, first)
            columns.append(array)
        yield to_vectors(numbered_cells(columns, file.path, before), table, zone, convert_arrow)


def _read_strict(file: StrictFile, table: Table, zone: str, turns: Iterator[bool]) -> Batches:
    names = [column.name for column in table.columns]
    pieces = itertools.compress(file.pieces, turns)
    for piece, block in read_pieces(file.path, file.options.encoding, pieces):
        cells = strict_cells(block, Place(file.path, piece.line), names, file.options)
        yield to_vectors(cells, table, zone, convert_copy_text)


def _read_lenient(file: LenientFile, table: Table, zone: str, turns: Iterator[bool]) -> Batches:
    converters: list[Converter] = [partial(_convert_spelled, file, f.spelling) for f in file.fields]
    converters += [convert_text] * len(file.partitions)
    unused = set(range(file.layout.width)) - {field.position for field in file.fields}
    pieces = itertools.compress(file.pieces, turns)
    for piece, block in read_pieces(file.path, file.layout.encoding, pieces):
        first = Place(file.path, piece.line)
        columns, place, _ = lenient_cells(block, first, file.layout, file.is_guess)
        if any(columns[at].null_count < len(columns[at]) for at in unused if file.is_guess):
            raise wrong_guess()
        if rows := len(columns[0]):
            arrays = [columns[field.position] for field in file.fields]
            arrays += [constant_column(value, rows) for value in file.partitions]
            yield to_vectors(Cells(arrays, place), table, zone, converters)


def _convert_plain(values: pa.Array, type: SqlType) -> Vector:
    def parse(present: Vector) -> Vector:
        if (vector := parse_plain(present, type)) is None:
            raise wrong_guess()
        return fit(vector, type)

    return apply_to_present(parse, [from_strings(values)], type)


def _convert_spelled(
    file: LenientFile, spelling: str | None, values: pa.Array, type: SqlType, zone: str
) -> Vector:
    if file.null:
        values = without(values, pc.equal(values, file.null))
    if type.is_text:
        return convert_text(pc.utf8_trim_whitespace(values) if file.trims else values, type, zone)
    if file.is_guess:
        return _convert_plain(values, type)
    if spelling in ("point", "date"):
        with suppress(SqlError):  # these mostly need no tidying
            return convert_text(values, type, zone)
    values = tidy(values)
    if type.is_integer or type.kind is Kind.NUMERIC:
        values = without(values, pc.equal(pc.ascii_lower(values), "nan"))
    if spelling is not None and SPELLINGS[spelling].kind is Kind.DATE:
        coded = values.dictionary_encode()
        dates = iso_order(
            coded.dictionary, SPELLINGS[spelling], file.is_year_first, file.first_year
        )
        values = pa.DictionaryArray.from_arrays(coded.indices, dates)
    elif spelling is not None:
        values = SPELLINGS[spelling].rewrite(values)
    if type.is_integer:  # a spreadsheet may write 12 as 12.0
        values = pc.replace_substring_regex(values, r"(\d)\.0*$", r"\1")
    return convert_text(values, type, zone)
