"""Parquet files, as batches of bounded size."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mppsim.columns.nested import leaves
from mppsim.files.annotations import annotated_columns, as_annotated, stored_leaves
from mppsim.files.indexes import range_column, range_indexes, stored_columns
from mppsim.files.streams import open_file

BATCH_ROWS = 2**17
BATCH_BYTES = 2**25

_READ_BYTES = 2**20
_VALUE_BYTES = 8  # a number, or the offset of a string
_CODE_BYTES = 4
# A column that is being read holds a page and a dictionary, and writers cut each at about 1 MB.
_OPEN_COLUMN_BYTES = 2**21
_MOST_OPEN_COLUMNS = 128
# Rows to read at a time where the footer does not bound their size.
_CAUTIOUS_ROWS = 512
_INT96_FIELDS = ["INT96 in microseconds", "INT96 in nanoseconds"]

Part: TypeAlias = pa.RecordBatch | pa.Table
Opener = partial[pq.ParquetFile]
Leaf = list[pq.ColumnChunkMetaData]  # its chunks in some row groups
Chunks = dict[str, list[Leaf]]  # of each column; only a nested one has several leaves


def is_parquet(path: bytes) -> bool:
    with open_file(path) as file:
        return file.read(4) == b"PAR1" or path.lower().endswith(b".parquet")


def parquet_schema(path: bytes) -> pa.Schema:
    """The columns that are data, which may include a DataFrame's index."""
    with open_file(path) as file:
        parquet = pq.ParquetFile(file)
        schema, rows = parquet.schema_arrow, parquet.metadata.num_rows
        for name, annotations in annotated_columns(parquet).items():
            for at in schema.get_all_field_indices(name):
                type = as_annotated(pa.nulls(0, schema.types[at]), annotations).type
                schema = schema.set(at, pa.field(name, type))
        fields = [field.with_name(name) for name, field in stored_columns(schema)]
        return pa.schema(fields + [(name, pa.int64()) for name in range_indexes(schema, rows)])


def parquet_batches(
    path: bytes, names: Sequence[str], turns: Iterator[bool], scratch: Path | None = None
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Each batch and the count of rows before it, from the row groups for which `turns` is true.

    A column with Spark's INT96 times comes twice, in a struct; see `spark.from_int96`.
    """
    with open_file(path) as file:
        whole = pq.ParquetFile(file)
        metadata, schema = whole.metadata, whole.schema_arrow
        fields = {name: field.name for name, field in stored_columns(schema)}
        fields = {name: fields[name] for name in names if name in fields}
        ranges = range_indexes(schema, metadata.num_rows)
        stored, annotated = stored_leaves(whole), annotated_columns(whole)
        opener = partial(
            pq.ParquetFile,
            file,
            metadata=metadata,
            buffer_size=min(_READ_BYTES, BATCH_BYTES // max(len(fields), 1)),
            pre_buffer=False,
            page_checksum_verification=True,
        )
        for before, groups in _runs_of_groups(metadata):
            if not next(turns):
                continue
            row_groups = list(map(metadata.row_group, groups))
            chunks = {
                name: [[group.column(leaf) for group in row_groups] for leaf in stored[name]]
                for name in fields.values()
            }
            batches = _read_groups(opener, groups, chunks, scratch)
            for batch in map(_concat, gathered(batches, BATCH_ROWS // 4, BATCH_BYTES // 2)):
                for name in annotated.keys() & chunks.keys():
                    batch = _with_column(batch, name, _annotated(batch[name], annotated[name]))
                batch = batch.select(list(fields.values())).rename_columns(list(fields))
                for name, index in ranges.items():
                    batch = batch.append_column(name, range_column(index, before, len(batch)))
                yield before, batch
                before += len(batch)


def is_int96(column: pa.Array) -> bool:
    return pa.types.is_struct(column.type) and column.type.names == _INT96_FIELDS


def _annotated(column: pa.Array, annotations: list[str]) -> pa.Array:
    return as_annotated(column, annotations * (2 if is_int96(column) else 1))


def _with_column(batch: pa.RecordBatch, name: str, column: pa.Array) -> pa.RecordBatch:
    return batch.set_column(batch.schema.get_field_index(name), name, column)


def _runs_of_groups(metadata: pq.FileMetaData) -> Iterator[tuple[int, list[int]]]:
    """Consecutive row groups that are read together, each after the count of rows before it."""
    before = rows = size = 0
    groups = []
    for group in range(metadata.num_row_groups):
        row_group = metadata.row_group(group)
        groups += [group] if row_group.num_rows else []
        rows, size = rows + row_group.num_rows, size + row_group.total_byte_size
        if rows >= BATCH_ROWS // 2 or size >= BATCH_BYTES or group == metadata.num_row_groups - 1:
            if rows:
                yield before, groups
            before, rows, size, groups = before + rows, 0, 0, []


def _read_groups(
    opener: Opener, groups: list[int], chunks: Chunks, scratch: Path | None
) -> Iterator[pa.RecordBatch]:
    stored = [leaf for column in chunks.values() for leaf in column]
    sizes = [max(chunk.total_uncompressed_size for chunk in leaf) for leaf in stored]
    open_bytes = sum(min(size, _OPEN_COLUMN_BYTES) for size in sizes)
    is_too_wide = open_bytes > _MOST_OPEN_COLUMNS * _OPEN_COLUMN_BYTES
    flat = [name for name, column in chunks.items() if column[0][0].path_in_schema == name]
    coded = [name for name in flat if all(map(_is_repetitive, chunks[name][0]))]
    plain = [leaf for name, column in chunks.items() if name not in coded for leaf in column]
    rows = _rows_to_read(opener, groups, plain, _VALUE_BYTES * len(coded))

    def read(groups: list[int], names: list[str]) -> Iterator[pa.RecordBatch]:
        parquet = opener(read_dictionary=coded, coerce_int96_timestamp_unit="us")
        batches = parquet.iter_batches(rows, groups, names, use_threads=False)
        times = [n for n in names if any(leaf[0].physical_type == "INT96" for leaf in chunks[n])]
        if not times:
            return iter(batches)
        return _with_nanoseconds(batches, opener().iter_batches(rows, groups, times, False))

    if is_too_wide:
        for group in groups:
            yield from _read_through_disk(partial(read, [group]), list(chunks), scratch)
    elif len(flat) < len(chunks):  # Arrow cannot join two groups' dictionaries in a nested column
        for group in groups:
            yield from read([group], list(chunks))
    else:
        yield from read(groups, list(chunks))


def _is_repetitive(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether the file holds this text as short codes. It loads much faster if it stays codes."""
    is_text = chunk.physical_type == "BYTE_ARRAY"
    is_short = is_text and chunk.total_uncompressed_size < 2 * chunk.num_values
    return is_short and not any(encoding.startswith("DELTA") for encoding in chunk.encodings)


def _is_mostly_codes(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether the footer's size is mostly of dictionary codes, and so hides long values. A writer
    whose dictionary is full goes on with plain values, which the footer does count."""
    if not chunk.has_dictionary_page:
        return any("DICTIONARY" in encoding for encoding in chunk.encodings)
    dictionary_bytes = chunk.data_page_offset - chunk.dictionary_page_offset
    return bool(chunk.total_compressed_size - dictionary_bytes <= _CODE_BYTES * chunk.num_values)


def _rows_to_read(opener: Opener, groups: list[int], plain: list[Leaf], row_bytes: int) -> int:
    """How many rows fit in about `BATCH_BYTES`. `row_bytes` counts the leaves not in `plain`."""
    most, metadata = BATCH_ROWS, opener.keywords["metadata"]
    group_rows = [metadata.row_group(group).num_rows for group in groups]
    texts = sum(leaf[0].physical_type == "BYTE_ARRAY" for leaf in plain)
    for leaf in plain:
        widest = 0
        for group, rows, chunk in zip(groups, group_rows, leaf, strict=True):
            size, count, width = chunk.total_uncompressed_size, max(chunk.num_values, 1), 0
            if chunk.physical_type.endswith("BYTE_ARRAY"):
                width = size // count
            if chunk.physical_type == "BYTE_ARRAY":
                # Long values may lie together in a large chunk, and shared prefixes take no room.
                if size > 4 * BATCH_BYTES or "DELTA_BYTE_ARRAY" in chunk.encodings:
                    most = _CAUTIOUS_ROWS
                elif _is_mostly_codes(chunk) and size * count > BATCH_BYTES // texts:
                    longest = _longest_in_dictionary(opener, group, chunk.path_in_schema)
                    width = max(width, min(longest, BATCH_BYTES // 16))  # row by row is too slow
            widest = max(widest, (_VALUE_BYTES + width) * count // rows)  # a list has many values
        row_bytes += widest
    return max(min(most, BATCH_BYTES // max(row_bytes, 1)), 1)


def _longest_in_dictionary(opener: Opener, group: int, path: str) -> int:
    """The footer counts a value of the dictionary once, however many rows have it."""
    column = next(opener(read_dictionary=[path]).iter_batches(1, [group], [path], False))[0]
    leaf = next(leaves(column))
    if not pa.types.is_dictionary(leaf.type):  # a decimal
        return 0
    return int(pc.max(pc.binary_length(leaf.dictionary)).as_py() or 0)


def _with_nanoseconds(
    batches: Iterable[pa.RecordBatch], nanoseconds: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Arrow reads INT96 either cut to microseconds, or as nanoseconds that may wrap around. Only
    the two together give the exact time, so each such column becomes a struct of both."""
    ahead = next(nanoseconds)
    for batch in batches:
        while len(ahead) < len(batch):
            ahead = pa.concat_batches([ahead, next(nanoseconds)])
        for name in ahead.schema.names:
            both = [batch[name], ahead[name][: len(batch)]]
            batch = _with_column(batch, name, pa.StructArray.from_arrays(both, _INT96_FIELDS))
        ahead = ahead[len(batch) :] if len(ahead) > len(batch) else next(nanoseconds, ahead)
        yield batch


def _read_through_disk(
    read: Callable[[list[str]], Iterator[pa.RecordBatch]], names: list[str], scratch: Path | None
) -> Iterator[pa.RecordBatch]:
    """Some columns at a time into temporary files, and then from all of those together."""
    if scratch is not None:
        scratch.mkdir(exist_ok=True)
    with ExitStack() as files:
        readers = []
        for start in range(0, len(names), _MOST_OPEN_COLUMNS // 2):
            spool = files.enter_context(tempfile.TemporaryFile(dir=scratch))
            batches = read(names[start : start + _MOST_OPEN_COLUMNS // 2])
            first = next(batches)
            with pa.ipc.new_stream(spool, first.schema) as writer:
                writer.write_batch(first)
                for batch in batches:
                    writer.write_batch(batch)
            spool.seek(0)
            readers.append(pa.ipc.open_stream(spool))
        for parts in zip(*readers, strict=True):
            yield pa.record_batch({name: p[name] for p in parts for name in p.schema.names})


def gathered(parts: Iterable[Part], enough_rows: int, enough_bytes: int) -> Iterator[list[Part]]:
    """Small batches or tables go together, until they reach either limit."""
    held: list[Part] = []
    rows = size = 0
    for part in parts:
        held.append(part)
        rows, size = rows + len(part), size + part.get_total_buffer_size()
        if rows >= enough_rows or size >= enough_bytes:
            yield held
            held, rows, size = [], 0, 0
    if held:
        yield held


def _concat(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    if len(batches) == 1:
        return batches[0]
    schema = pa.schema(  # the dictionaries together may be too large for narrow codes
        f.with_type(pa.dictionary(pa.int32(), f.type.value_type))
        if pa.types.is_dictionary(f.type)
        else f
        for f in batches[0].schema
    )
    return pa.concat_batches([b if b.schema == schema else b.cast(schema) for b in batches])
