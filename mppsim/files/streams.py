"""Opening files, and what goes wrong with them."""

import errno
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from mppsim.errors import SqlError, SqlState
from mppsim.plan.manifest import Piece


def shown(path: bytes) -> str:
    return f'"{path.decode(errors="replace")}"'


@contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise SqlError(SqlState.UNDEFINED_FILE, f"could not read {what}: no such file") from None
    except (OSError, UnicodeError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or error
        raise SqlError(SqlState.DATA_EXCEPTION, f"could not read {what}: {reason}") from None


@contextmanager
def open_file(path: bytes) -> Iterator[pa.NativeFile]:
    with reading(shown(path)):
        if not stat.S_ISREG(os.stat(path).st_mode):
            message = f"could not read {shown(path)}: it is not a regular file"
            hint = 'Use "mppsim load" for a folder, and COPY FROM STDIN for a pipe.'
            raise SqlError(SqlState.WRONG_OBJECT_TYPE, message, hint=hint)
        with pa.OSFile(path) as file:
            yield file


def compression_of(path: bytes) -> str | None:
    return {b".gz": "gzip", b".bz2": "bz2", b".zst": "zstd"}.get(os.path.splitext(path)[1].lower())


def suffix_of(path: bytes) -> bytes:
    """In lower case, and without that of a compression."""
    name = os.path.splitext(path)[0] if compression_of(path) else path
    return os.path.splitext(name)[1].lower()


def is_from_tpc(path: bytes) -> bool:
    """The TPC's generators quote nothing, write no header, and end each field with a bar."""
    if suffix_of(path) not in (b".tbl", b".dat"):
        return False
    with open_text(path, "utf-8") as stream:
        return stream.read(2**16).partition(b"\n")[0].rstrip(b"\r").endswith(b"|")


@contextmanager
def open_text(path: bytes, encoding: str) -> Iterator[pa.NativeFile]:
    """The file's bytes as uncompressed UTF-8."""
    with open_file(path) as file:
        stream = pa.input_stream(file, compression_of(path))
        yield pa.transcoding_input_stream(stream, encoding, "utf-8")


def read_pieces(
    path: bytes, encoding: str, pieces: Iterable[Piece]
) -> Iterator[tuple[Piece, bytes]]:
    with open_text(path, encoding) as stream:
        position = 0
        for piece in pieces:
            if stream.seekable():
                stream.seek(piece.start)
            else:
                for at in range(position, piece.start, 2**23):
                    stream.read(min(piece.start - at, 2**23))
            data, position = stream.read(piece.size), piece.start + piece.size
            if len(data) < piece.size:
                raise SqlError(SqlState.IO_ERROR, f"{shown(path)} changed while it was being read")
            yield piece, data


@contextmanager
def create_file(path: bytes) -> Iterator[pa.NativeFile]:
    """It is compressed as its name says, and replaces an older file only once it is whole."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        message = f"could not write {shown(path)}: it is not a regular file"
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)
    try:
        with tempfile.TemporaryDirectory(prefix=b".mppsim-", dir=os.path.dirname(target)) as folder:
            draft = os.path.join(folder, b"draft")
            with pa.output_stream(pa.OSFile(draft, "w"), compression_of(path)) as stream:
                yield stream
            os.replace(draft, target)
    except OSError as error:
        state = SqlState.UNDEFINED_FILE if error.errno == errno.ENOENT else SqlState.IO_ERROR
        raise SqlError(state, f"could not write {shown(path)}: {error.strerror}") from None
