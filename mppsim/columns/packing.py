"""Vectors as bytes, for motions and for the catalog's samples.

The arrays go as they are, each padded to eight bytes, after a header that describes them. That
takes a few microseconds a column and no copy at either end.
"""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from mppsim.columns.pool import Pool
from mppsim.columns.vector import Vector


class _Layout(msgspec.Struct, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    has_nulls: bool
    scale: int
    bounds: tuple[int, int] | None
    pool: tuple[int, int, bool] | None  # strings, bytes, distinct


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[int, list[_Layout]]).decode


def arrays_of(vector: Vector) -> Iterator[np.ndarray]:
    """Every array that a vector consists of."""
    yield vector.values
    if vector.nulls is not None:
        yield vector.nulls
    if vector.pool is not None:
        offsets = vector.pool.offsets
        yield offsets - offsets[0] if offsets[0] else offsets
        yield vector.pool.data[offsets[0] : offsets[-1]]


def pack(rows: int, vectors: Sequence[Vector]) -> list[memoryview]:
    layouts = []
    arrays: list[np.ndarray] = []
    for vector in vectors:
        vector = vector.compact()
        arrays += arrays_of(vector)
        values, pool = vector.values, vector.pool
        strings = None if pool is None else (len(pool), len(arrays[-1]), pool.distinct)
        has_nulls = vector.nulls is not None
        layouts.append(
            _Layout(
                values.dtype.char, values.shape, has_nulls, vector.scale, vector.bounds, strings
            )
        )
    header = _encode((rows, layouts))
    pieces = [memoryview(len(header).to_bytes(8, "little") + header + bytes(-len(header) % 8))]
    for array in arrays:
        if array.size:
            pieces.append(np.ascontiguousarray(array).data.cast("B"))
        if array.nbytes % 8:
            pieces.append(memoryview(bytes(-array.nbytes % 8)))
    return pieces


def unpack(packed: memoryview) -> tuple[int, list[Vector]]:
    """The row count and the vectors, which share the memory of `packed`."""
    size = int.from_bytes(packed[:8], "little")
    rows, layouts = _decode(packed[8 : 8 + size])
    offset = 8 + size + -size % 8

    def read(dtype: str, shape: tuple[int, ...]) -> np.ndarray:
        nonlocal offset
        array: np.ndarray = np.ndarray(shape, dtype, packed, offset)
        offset += array.nbytes + -array.nbytes % 8
        return array

    vectors = []
    for layout in layouts:
        values = read(layout.dtype, layout.shape)
        nulls = read("?", (rows,)) if layout.has_nulls else None
        pool = None
        if layout.pool is not None:
            strings, data_bytes, distinct = layout.pool
            pool = Pool(read("i8", (strings + 1,)), read("u1", (data_bytes,)), distinct)
        vectors.append(Vector(values, nulls, layout.scale, pool, layout.bounds))
    return rows, vectors
