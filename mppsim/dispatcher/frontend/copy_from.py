"""COPY FROM. The coordinator reads a stream from the client, and the segments read files."""

import io
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa

from mppsim.columns.types import SqlType
from mppsim.columns.vector import Vector
from mppsim.dispatcher.frontend.client_socket import ClientSocket
from mppsim.dispatcher.frontend.copy_options import copy_options, server_path
from mppsim.dispatcher.session import Prepared, Session
from mppsim.dispatcher.statements.writes import CopyInput, load_source
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.files.blocks import Cells, Place, column_type
from mppsim.files.convert import convert_arrow, convert_copy_text, to_vectors
from mppsim.files.parquet import parquet_schema
from mppsim.files.partitions import partitions_of
from mppsim.files.read import numbered_cells, read_share
from mppsim.files.streams import is_from_tpc, open_text, reading
from mppsim.files.strict import strict_blocks, strict_cells
from mppsim.pgwire import backend, frontend
from mppsim.pgwire.binary import decode_column, valid_text
from mppsim.pgwire.binary_copy import read_fields
from mppsim.plan.manifest import (
    PROGRESS_NOTICE,
    CopyOptions,
    Manifest,
    ParquetFile,
    Recipe,
    StrictFile,
)
from mppsim.plan.tables import Table
from mppsim.sql.statements import CopyFrom, Notice
from mppsim.values.text import from_strings
from mppsim.wire.messages import Load


def copy_from(
    client: ClientSocket, session: Session, prepared: Prepared, statement: CopyFrom
) -> str:
    """Returns the command tag."""
    source = load_source(statement.table, statement.positions)
    names = [column.name for column in source.columns]
    options = copy_options(statement, names)
    path = None if statement.path is None else server_path(statement.path)
    input: CopyInput
    with ExitStack() as cleanup:
        if options.format == "parquet":
            if path is None:  # Parquet is read from its end, so the stream is saved first
                upload = cleanup.enter_context(tempfile.NamedTemporaryFile(dir=session.uploads))
                shutil.copyfileobj(_receive(client, names, options), upload)
                upload.flush()
                path = upload.name.encode()
            is_listed = bool(prepared.parsed.node.copy_stmt.attlist)
            input = Load(source, [_parquet_file(path, names, is_listed)], False)
        elif options.format == "manifest":
            input = Load(source, _read_manifest(_receive(client, names, options)), True)
        elif path is None:
            input = _receive_batches(client, source, options, session.settings.timezone)
        elif options.format == "binary":
            input = _binary_file_batches(path, source)
        else:
            if "trailing_delimiter" not in statement.options and options.delimiter == "|":
                options = msgspec.structs.replace(options, trailing_delimiter=is_from_tpc(path))
            input = Load(source, [_survey_file(session, path, names, options)], False)
        if isinstance(input, Load) and not _segments_can_read(session, input.manifest):
            input = _read_here(session, input)
        return session.execute(prepared, copy_input=input).tag


def _segments_can_read(session: Session, manifest: Manifest) -> bool:
    return session.segments_are_local or all(isinstance(e, Recipe) for e in manifest)


def _read_here(session: Session, load: Load) -> Iterator[list[Vector]]:
    """For segments that cannot see this machine's files."""
    zone = session.settings.timezone
    for vectors in read_share(load.manifest, load.source, zone, 0, 1, session.uploads):
        if load.shows_progress:
            session.notify(Notice(f"{PROGRESS_NOTICE}{len(vectors[0])}"))
        yield vectors


def _survey_file(
    session: Session, path: bytes, names: Sequence[str], options: CopyOptions
) -> StrictFile:
    """Cut a text file into pieces that the segments can read on their own."""
    pieces = []
    with open_text(path, options.encoding) as stream:
        for piece, _ in strict_blocks(stream, path, names, options):
            session.check_interrupt()
            pieces.append(piece)
    return StrictFile(path, options, pieces)


def _parquet_file(path: bytes, names: Sequence[str], is_listed: bool) -> ParquetFile:
    """Columns are matched by name, or by position if no name says otherwise.

    The file may have more columns only if the statement lists those to load.
    """
    schema = parquet_schema(path)
    found = schema.names
    partitions = {
        n: value for n, value in partitions_of(path).items() if n in names and n not in found
    }
    wanted = [name for name in names if name not in partitions]
    is_by_name = set(wanted) <= set(found) and (len(found) == len(wanted) or is_listed)
    is_by_position = len(found) == len(wanted) and all(
        given.lower() == name or given.lower() not in names
        for given, name in zip(found, wanted, strict=True)
    )
    if len(set(found)) < len(found) or not (is_by_name or is_by_position):
        raise SqlError(
            SqlState.BAD_COPY_FILE_FORMAT,
            "the columns of the Parquet file do not match those of COPY",
            detail=f"The file has: {', '.join(found)}. COPY expects: {', '.join(names)}.",
            hint="To load only some of them, list those after the table's name.",
        )
    sources = dict(zip(wanted, wanted if is_by_name else found, strict=True))
    for name in sources.values():
        column_type(schema.field(name), path)
    return ParquetFile(path, [sources.get(name, name) for name in names], partitions)


def _read_manifest(stream: BinaryIO) -> Manifest:
    try:
        return msgspec.msgpack.decode(stream.read(), type=Manifest)
    except msgspec.DecodeError as error:
        raise SqlError(SqlState.BAD_COPY_FILE_FORMAT, f"invalid manifest: {error}") from None


class _CopyStream(io.RawIOBase):
    """The contents of CopyData messages, up to CopyDone."""

    def __init__(self, client: ClientSocket) -> None:
        self._client = client
        self._unread = memoryview(b"")
        self._done = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._unread and not self._done:
            match self._client.receive():
                case frontend.CopyData(data):
                    self._unread = memoryview(data)
                case frontend.CopyDone():
                    self._done = True
                case frontend.CopyFail(reason):
                    raise SqlError(SqlState.QUERY_CANCELED, f"COPY from stdin failed: {reason}")
                case frontend.Flush() | frontend.Sync():
                    pass
                case _:
                    raise frontend.violation("unexpected message during COPY from stdin")
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size


def _receive(client: ClientSocket, names: Sequence[str], options: CopyOptions) -> BinaryIO:
    client.send(backend.copy_in_response(len(names), binary=options.format not in ("text", "csv")))
    client.flush()
    return io.BufferedReader(_CopyStream(client))


def _receive_batches(
    client: ClientSocket, source: Table, options: CopyOptions, zone: str
) -> Iterator[list[Vector]]:
    names = [column.name for column in source.columns]
    stream = _receive(client, names, options)
    if options.format == "binary":
        yield from _binary_batches(stream, source, None)
        return
    is_arrow = options.format == "arrow"
    for cells in _read_arrow(stream, names) if is_arrow else _read_lines(stream, names, options):
        yield to_vectors(cells, source, zone, convert_arrow if is_arrow else convert_copy_text)
    while stream.read(2**16):  # only CopyDone says that the client means to commit
        pass


def _binary_file_batches(path: bytes, source: Table) -> Iterator[list[Vector]]:
    with open_text(path, "utf-8") as stream:  # which leaves the bytes as they are
        yield from _binary_batches(stream, source, path)


def _binary_batches(stream: BinaryIO, source: Table, path: bytes | None) -> Iterator[list[Vector]]:
    before = 0
    for fields in read_fields(stream, len(source.columns)):
        yield to_vectors(numbered_cells(fields, path, before), source, "UTC", _convert_binary)
        before += len(fields[0])


def _convert_binary(fields: pa.Array, type: SqlType, zone: str) -> Vector:
    if type.is_string:
        return convert_copy_text(valid_text(fields), type, zone)
    return decode_column(from_strings(fields), type)


def _read_lines(stream: BinaryIO, names: Sequence[str], options: CopyOptions) -> Iterator[Cells]:
    with reading("the client's data"):
        text = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), options.encoding, "utf-8")
        for piece, block in strict_blocks(text, None, names, options):
            if not names:
                raise unsupported("a row without columns")
            yield strict_cells(block, Place(line=piece.line), names, options)


def _read_arrow(stream: BinaryIO, names: Sequence[str]) -> Iterator[Cells]:
    try:
        reader, before = pa.ipc.open_stream(stream), 0
        if len(reader.schema) != len(names):
            message = f"Arrow data has {len(reader.schema)} columns, but COPY expects {len(names)}"
            raise SqlError(SqlState.BAD_COPY_FILE_FORMAT, message)
        for batch in reader:
            if batch.num_rows:
                yield numbered_cells(batch.columns, None, before)
            before += batch.num_rows
    except (pa.ArrowException, OSError) as error:
        raise SqlError(SqlState.BAD_COPY_FILE_FORMAT, f"invalid Arrow data: {error}") from None
