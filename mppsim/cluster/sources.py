"""What users load: Arrow data, which is sent to the cluster, or files, which it reads itself."""

import os
from collections.abc import Sequence
from typing import Any, Protocol

import pyarrow as pa

from mppsim.files.parquet import BATCH_ROWS, without_row_labels
from mppsim.files.streams import reading


class ArrowStream(Protocol):
    """An Arrow table or reader, or a pandas or Polars DataFrame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


FilePath = str | os.PathLike[str]
Source = ArrowStream | FilePath | Sequence[FilePath]


def read_arrow(source: ArrowStream) -> pa.RecordBatchReader:
    """In batches of bounded size."""
    reader = source
    if not isinstance(reader, pa.RecordBatchReader):
        with reading("the data"):
            reader = pa.RecordBatchReader.from_stream(source)
    schema = without_row_labels(reader.schema)
    batches = (
        batch.slice(start, BATCH_ROWS).select(schema.names)
        for batch in reader
        for start in range(0, batch.num_rows, BATCH_ROWS)
    )
    return pa.RecordBatchReader.from_batches(schema, batches)
