"""The two forms in which a client can get rows: PostgreSQL's, and Arrow."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from mppsim.columns.combine import from_scalars
from mppsim.columns.sizes import BATCH_BYTES
from mppsim.columns.types import Kind
from mppsim.columns.vector import Vector
from mppsim.dispatcher.frontend.client_socket import ClientSocket
from mppsim.pgwire import backend
from mppsim.pgwire.rows import data_rows, encode_column, single_row
from mppsim.plan.tables import TableColumn
from mppsim.values.arrow import to_arrow

Columns = Sequence[TableColumn]

# Few enough that the client decodes one piece while the next is being encoded.
_ROWS_PER_SEND = 8192


def fit_for_padding(batches: Iterable[list[Vector]], columns: Columns) -> Iterator[list[Vector]]:
    """Cut batches that would be too large once each char(n) gets its trailing blanks."""
    padding = sum(column.type.length or 0 for column in columns if column.type.kind is Kind.CHAR)
    rows = max(BATCH_BYTES // max(padding, 1), 1)
    for vectors in batches:
        if len(vectors[0]) <= rows:
            yield vectors
            continue
        for start in range(0, len(vectors[0]), rows):
            yield [vector.take(slice(start, start + rows)) for vector in vectors]


def encoded_pieces(
    vectors: list[Vector], columns: Columns, binary: Sequence[bool], zone: str
) -> Iterator[list[Vector]]:
    encoded = [
        encode_column(vector, column.type, is_binary, zone)
        for vector, column, is_binary in zip(vectors, columns, binary, strict=True)
    ]
    for start in range(0, len(vectors[0]), _ROWS_PER_SEND):
        yield [vector.take(slice(start, start + _ROWS_PER_SEND)) for vector in encoded]


class RowResults:
    def __init__(self, client: ClientSocket) -> None:
        self._client = client

    def describe(self, columns: Columns, binary: Sequence[bool]) -> None:
        self._client.send(backend.row_description(tuple(columns), tuple(binary)))

    def send(
        self, batches: Iterable[list[Vector]], columns: Columns, binary: Sequence[bool], zone: str
    ) -> None:
        for vectors in fit_for_padding(batches, columns):
            if len(vectors[0]) == 1:
                self._client.send(single_row(vectors, [c.type for c in columns], binary, zone))
                continue
            for piece in encoded_pieces(vectors, columns, binary, zone):
                self._client.send(data_rows(piece))


class ArrowResults:
    """Each batch is a stream of its own, because the scale of a numeric may differ by batch."""

    def __init__(self, client: ClientSocket) -> None:
        self._client = client

    def describe(self, columns: Columns, binary: Sequence[bool]) -> None:
        self._client.send(backend.blob_description("arrow"))

    def send(
        self, batches: Iterable[list[Vector]], columns: Columns, binary: Sequence[bool], zone: str
    ) -> None:
        vectors = None
        for vectors in fit_for_padding(batches, columns):
            self._send_stream(vectors, columns)
        if vectors is None:  # the client still needs the schema
            self._send_stream([from_scalars([], column.type) for column in columns], columns)

    def _send_stream(self, vectors: list[Vector], columns: Columns) -> None:
        arrays = [to_arrow(v, column.type) for v, column in zip(vectors, columns, strict=True)]
        batch = pa.RecordBatch.from_arrays(arrays, [column.name for column in columns])
        schema, body = batch.schema.serialize(), batch.serialize()
        self._client.send(backend.blob_row_header(schema.size + body.size))
        self._client.send(memoryview(schema))
        self._client.send(memoryview(body))


Results = RowResults | ArrowResults
