"""A segment's table files: opening them, writing new ones and removing dead ones."""

import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from mppsim import faults
from mppsim.columns.batch import Batch
from mppsim.columns.combine import concat
from mppsim.columns.rows import Rows, length_of
from mppsim.columns.types import SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, write_failure
from mppsim.plan.tables import FileEntry
from mppsim.storage import format1
from mppsim.storage.directory import sync_directory
from mppsim.storage.encoding import StoredColumn, Zones, encode
from mppsim.storage.summary import Summary, merge, summarize
from mppsim.storage.table_file import SUFFIX, MappedFile, write_file

# A file is built in memory, and rewritten whole when one of its rows is deleted.
FILE_ROWS = 2**20
FILE_BYTES = 128 * 2**20

# What Python needs for a vector besides its values: most of a wide batch that has few rows.
_VECTOR_OVERHEAD_BYTES = 256


class Store:
    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        for parent in path.parents[:2]:
            sync_directory(parent)
        self.path = path
        self.file_bytes = FILE_BYTES
        self.scratch = path.with_name("scratch")  # for generated files, while they are loaded
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._mapped: dict[str, MappedFile] = {}

    def open(self, entry: FileEntry) -> MappedFile:
        """The mapping that queries share. If the file has changed, it is mapped and verified
        anew, and what was derived from it, such as a value index, is dropped."""
        file = self._mapped.get(entry.name)
        if file is None or not file.is_current():
            file = self._mapped[entry.name] = self.map(entry)
        return file

    def map(self, entry: FileEntry) -> MappedFile:
        """A new mapping. If it finds damage, the shared mapping of that file is dropped too."""
        kind = format1.Format1File if entry.name.endswith(format1.SUFFIX) else MappedFile
        return kind(self.path / entry.name, entry, lambda: self._mapped.pop(entry.name, None))

    def is_small(self, entry: FileEntry) -> bool:
        return self.open(entry).decoded_bytes < self.file_bytes // 8

    def discard(self, names: Iterable[str]) -> None:
        """Remove files. A name that ends in "*" stands for all that begin alike."""
        for name in names:
            for path in list(self.path.glob(name)) if name.endswith("*") else [self.path / name]:
                self._mapped.pop(path.name, None)
                with suppress(OSError):  # gone already, or left for the next start
                    path.unlink()

    def keep_only(self, names: Collection[str]) -> None:
        files = [path for path in self.path.iterdir() if path.suffix in (SUFFIX, format1.SUFFIX)]
        self.discard([path.name for path in files if path.name not in names])

    def migrate(self, entry: FileEntry, types: Sequence[SqlType]) -> FileEntry:
        """Copy a file of format 1 into today's format, a column at a time."""
        old, path = self.map(entry), (self.path / entry.name).with_suffix(SUFFIX)

        def columns() -> Iterator[tuple[StoredColumn, Zones | None]]:
            for position, type in enumerate(types):
                vector = old.column(position).take(slice(0, old.rows))
                has_dictionary = vector.pool is not None and vector.pool.distinct
                yield encode(vector, type, distinct=0 if has_dictionary else old.rows)
            old.verify_again()

        with _writing(path):
            new = write_file(path, old.rows, old.decoded_bytes, columns())
            sync_directory(self.path)
        return replace(new, partition=entry.partition)

    def summarize(self, entries: Sequence[FileEntry], types: Sequence[SqlType]) -> Summary | None:
        summaries: list[Summary] = []
        for entry in entries:
            file = self.map(entry)
            vectors = [file.column(at).take(slice(0, file.rows)) for at in range(len(types))]
            random = np.random.default_rng(entry.checksum)
            summaries = [merge([*summaries, summarize(vectors, types, random)])]
            file.check_unchanged()
            file.verify_again()
        return summaries[0] if summaries else None


class TableWriter:
    """Turns one statement's rows into files. Their boundaries depend on the rows alone, so the
    copies of a replicated table stay alike."""

    def __init__(self, store: Store, prefix: str, types: Sequence[SqlType]) -> None:
        self.entries: list[FileEntry] = []
        self.summary: Summary | None = None
        self._store = store
        self._prefix = prefix
        self._types = types
        self._pending: list[list[Vector]] = []
        self._partitions: list[np.ndarray] = []  # of the pending rows, if the table has any
        self._rows = self._bytes = 0

    def add(self, batch: Batch, columns: Sequence[int], partitions: np.ndarray | int = 0) -> None:
        """`partitions`: the oid of each row's partition, or of all rows'.

        Rows are measured before they are fetched, so about one file's worth is ever held.
        """
        size = sum(_fetched_bytes(*batch.unfetched(column)) for column in columns)
        limit, partitions = self._store.file_bytes, np.broadcast_to(partitions, batch.rows)
        if size > limit and batch.rows > 1:
            start = 0
            for piece in batch.split(-(-batch.rows // (size // limit + 1))):
                self.add(piece, columns, partitions[start : (start := start + piece.rows)])
            return
        if self._bytes + size > limit:
            self.flush()
        vectors = [_fetch(*batch.unfetched(column)) for column in columns]
        self._pending.append(vectors)
        if partitions[0]:
            self._partitions.append(partitions)
        self._rows += batch.rows
        self._bytes += sum(_fetched_bytes(vector, slice(0, batch.rows)) for vector in vectors)
        if self._rows >= FILE_ROWS:
            self.flush()

    def flush(self) -> None:
        """Write one file, or one for each partition that has rows."""
        if not self._pending:
            return
        pieces: list[Sequence[Vector]] = list(zip(*self._pending, strict=True))
        partitions = self._partitions
        self._pending, self._partitions, self._rows, self._bytes = [], [], 0, 0
        vectors = [concat(pieces.pop(0)) for _ in self._types]
        # Seeded by the data, so that the same load gives the same plans.
        seed = zlib.crc32(np.ascontiguousarray(vectors[0].values[:1024]).data)
        random = np.random.default_rng(
            [seed, len(self.entries), *self._store.path.parent.name.encode()]
        )
        summary = summarize(vectors, self._types, random)
        self.summary = merge([self.summary, summary]) if self.summary else summary
        if partitions:
            oids = np.concatenate(partitions)
            order = np.argsort(oids, kind="stable").astype(np.uint32)
            for rows in np.split(order, np.flatnonzero(np.diff(oids[order])) + 1):
                faults.check_interrupt()
                self._write([_fetch(each, rows) for each in vectors], summary, int(oids[rows[0]]))
        else:
            self._write(vectors, summary, 0)
        with _writing(self._store.path):
            sync_directory(self._store.path)
        faults.reach(faults.Point.FILE_AFTER_WRITE)

    def _write(self, vectors: list[Vector], summary: Summary, partition: int) -> None:
        """Empties `vectors`, so that each column is freed once it is encoded."""
        rows = len(vectors[0])
        size = sum(_fetched_bytes(vector, slice(0, rows)) for vector in vectors)
        columns = (
            encode(vectors.pop(0), type, column.distinct)
            for type, column in zip(self._types, summary.columns, strict=True)
        )
        path = self._store.path / f"{self._prefix}-{len(self.entries)}{SUFFIX}"
        faults.reach(faults.Point.FILE_BEFORE_WRITE)
        with _writing(path):
            self.entries.append(replace(write_file(path, rows, size, columns), partition=partition))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SqlError) as error:
        with suppress(OSError):
            path.unlink()
        if isinstance(error, SqlError):
            raise
        message = f'could not write file "{path}": {error.strerror}'
        raise SqlError(write_failure(error), message) from None


def _fetched_bytes(source: Vector, rows: Rows | slice) -> int:
    """An upper bound of what `_fetch` returns."""
    count = length_of(rows)
    size = _VECTOR_OVERHEAD_BYTES + count * (source.values[:1].nbytes + (source.nulls is not None))
    if (pool := source.pool) is None:
        return size
    strings = pool.nbytes
    if len(pool) > count:
        strings = min(strings, pool.bytes_at(source.values[rows]))
    return size + strings + min(len(pool), count) * pool.offsets.itemsize


def _fetch(source: Vector, rows: Rows | slice) -> Vector:
    """The rows, without the strings of other rows and without many copies of a repeated one."""
    vector = source.take(rows)
    return vector if vector.pool is None or len(vector.pool) <= len(vector) else vector.compact()
