"""Parquet files, as batches of bounded size."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from mppsim.files.streams import open_file

BATCH_ROWS = 2**17
_READ_BYTES = 2**20


def is_parquet(path: bytes) -> bool:
    with open_file(path) as file:
        return file.read(4) == b"PAR1" or path.lower().endswith(b".parquet")


def without_row_labels(schema: pa.Schema) -> pa.Schema:
    """pandas saves an index that has no name as a column, but it is not data."""
    return pa.schema(field for field in schema if not field.name.startswith("__index_level_"))


def parquet_schema(path: bytes) -> pa.Schema:
    with open_file(path) as file:
        return without_row_labels(pq.read_schema(file))


def parquet_batches(
    path: bytes, names: Sequence[str], turns: Iterator[bool]
) -> Iterator[tuple[int, list[pa.Array]]]:
    """Each batch and the count of rows before it, from the row groups for which `turns` is true."""
    with open_file(path) as file:
        metadata = pq.read_metadata(file)
        parquet = pq.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=_repetitive_columns(metadata),
            buffer_size=_READ_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        for before, groups in _runs_of_groups(metadata):
            if not next(turns):
                continue
            for batch in parquet.iter_batches(BATCH_ROWS, groups, names, use_threads=False):
                yield before, [batch.column(name) for name in names]
                before += batch.num_rows


def _runs_of_groups(metadata: pq.FileMetaData) -> Iterator[tuple[int, list[int]]]:
    """Small row groups go together."""
    before = rows = 0
    groups = []
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= BATCH_ROWS // 2 or group == metadata.num_row_groups - 1:
            yield before, groups
            before, rows, groups = before + rows, 0, []


def _repetitive_columns(metadata: pq.FileMetaData) -> list[str]:
    """The text that the file holds as short codes. It loads much faster if it stays codes."""
    if not metadata.num_row_groups:
        return []
    return [
        chunk.path_in_schema
        for chunk in map(metadata.row_group(0).column, range(metadata.num_columns))
        if chunk.physical_type == "BYTE_ARRAY"
        and chunk.total_uncompressed_size < 2 * chunk.num_values
    ]
