"""Ways to make a part free of NUL bytes, as the text of a NOTIFY must be.

A framing packs the part and then escapes it. The sideband's checksum covers the packed bytes.
Bytes are uint8 arrays here, so that kernels can work on them without a copy.
"""

import binascii
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mppsim.exchange.cobs import cobs_decode, cobs_encode
from mppsim.filters.base import DamagedFilter
from mppsim.kernels.intrinsics import copy_bytes
from mppsim.kernels.jit import kernel

BLOCK_BYTES = 512
_SIZE = struct.Struct("<Q")


class Runs(NamedTuple):
    """A body of `size` bytes that is zero outside some stretches. Folds read it as it is."""

    size: int
    bounds: np.ndarray  # a row of (start, stop) for each stretch
    data: np.ndarray  # the stretches, end to end

    @classmethod
    def whole(cls, body: np.ndarray) -> "Runs":
        return cls(len(body), np.array(((0, len(body)),)), body)

    def dense(self) -> np.ndarray:
        if len(self.data) == self.size:
            return self.data
        body = np.zeros(self.size, np.uint8)
        _spread_runs(self.data, self.bounds, body)
        return body


class Framing(NamedTuple):
    """`unpack` and `unescape` raise DamagedFilter for what the other two cannot have made."""

    pack: Callable[[np.ndarray], np.ndarray]
    unpack: Callable[[np.ndarray, int], Runs]  # also given the largest size to accept
    escape: Callable[[np.ndarray], bytes | memoryview]
    unescape: Callable[[memoryview], np.ndarray]
    is_plugin: bool = False  # its `escape` may pack too, so binary messages use it as well

    @classmethod
    def escaping(
        cls,
        escape: Callable[[np.ndarray], bytes | memoryview],
        unescape: Callable[[memoryview], np.ndarray],
        is_plugin: bool = False,
    ) -> "Framing":
        """One that does not pack."""
        return cls(_unchanged, _unpack_raw, escape, unescape, is_plugin)


def writable_bytes(data: bytes | memoryview) -> np.ndarray:
    """A copy, since kernels would be compiled again for read-only arrays."""
    return np.frombuffer(data, np.uint8).copy()


def _unchanged(body: np.ndarray) -> np.ndarray:
    return body


def _unpack_raw(packed: np.ndarray, limit: int) -> Runs:
    if len(packed) > limit:
        raise DamagedFilter("part is too large")
    return Runs.whole(packed)


def _with_size(body: np.ndarray, *pieces: np.ndarray) -> np.ndarray:
    return np.concatenate([np.frombuffer(_SIZE.pack(len(body)), np.uint8), *pieces])


def _split_size(packed: np.ndarray, limit: int) -> tuple[int, np.ndarray]:
    if len(packed) < _SIZE.size or (size := _SIZE.unpack_from(packed.data)[0]) > limit:
        raise DamagedFilter("part has a bad size")
    return size, packed[_SIZE.size :]


def _map_bytes(size: int) -> int:
    """A bit for each block, in whole words so that the blocks stay aligned."""
    return -(-size // (64 * BLOCK_BYTES)) * 8


def _pack_sparse(body: np.ndarray) -> np.ndarray:
    block_map, blocks = np.zeros(_map_bytes(len(body)), np.uint8), np.empty_like(body)
    return _with_size(body, block_map, blocks[: _keep_used_blocks(body, block_map, blocks)])


def _unpack_sparse(packed: np.ndarray, limit: int) -> Runs:
    size, rest = _split_size(packed, limit)
    block_map, blocks = rest[: _map_bytes(size)], rest[_map_bytes(size) :]
    bounds = np.empty((4 * len(block_map) + 1, 2), np.int64)
    count, used_bytes = _find_runs(block_map, size, bounds)
    if len(block_map) < _map_bytes(size) or used_bytes != len(blocks):
        raise DamagedFilter("blocks do not match their map")
    return Runs(size, bounds[:count], blocks)


def _pack_zstd(body: np.ndarray) -> np.ndarray:
    return _with_size(body, np.frombuffer(pa.Codec("zstd", 1).compress(body.data), np.uint8))


def _unpack_zstd(packed: np.ndarray, limit: int) -> Runs:
    size, compressed = _split_size(packed, limit)
    try:
        body = pa.Codec("zstd").decompress(compressed.data, size)
    except (OSError, pa.ArrowException) as error:
        raise DamagedFilter(str(error)) from None
    return Runs.whole(np.frombuffer(body, np.uint8))


def _base64_encode(packed: np.ndarray) -> bytes:
    return binascii.b2a_base64(packed.data, newline=False)


def _base64_decode(text: memoryview) -> np.ndarray:
    try:
        return writable_bytes(binascii.a2b_base64(text, strict_mode=True))
    except binascii.Error as error:
        raise DamagedFilter(str(error)) from None


def _cobs_decode(text: memoryview) -> np.ndarray:
    return cobs_decode(writable_bytes(text))


@kernel
def _keep_used_blocks(body: np.ndarray, block_map: np.ndarray, blocks: np.ndarray) -> int:
    kept = 0
    for start in range(0, len(body), BLOCK_BYTES):
        length = min(BLOCK_BYTES, len(body) - start)
        used = np.uint8(0)
        for i in range(length):
            used = np.uint8(used | body[np.uint64(start + i)])
        if used:
            block = start // BLOCK_BYTES
            block_map[block >> 3] |= 1 << (block & 7)
            copy_bytes(blocks, kept, body, start, length)
            kept += length
    return kept


@kernel
def _find_runs(block_map: np.ndarray, size: int, bounds: np.ndarray) -> tuple[int, int]:
    """Write the (start, stop) of each run of used blocks; return their number and their bytes."""
    count = used_bytes = 0
    for block in range(8 * len(block_map)):
        start = block * BLOCK_BYTES
        if start < size and (block_map[block >> 3] >> (block & 7)) & 1:
            stop = min(start + BLOCK_BYTES, size)
            if not count or bounds[count - 1, 1] != start:
                bounds[count, 0] = start
                count += 1
            bounds[count - 1, 1] = stop
            used_bytes += stop - start
    return count, used_bytes


@kernel
def _spread_runs(data: np.ndarray, bounds: np.ndarray, body: np.ndarray) -> None:
    read = 0
    for run in range(len(bounds)):
        length = bounds[run, 1] - bounds[run, 0]
        copy_bytes(body, bounds[run, 0], data, read, length)
        read += length


FRAMINGS = {
    "base64": Framing.escaping(_base64_encode, _base64_decode),
    "cobs": Framing.escaping(cobs_encode, _cobs_decode),
    "sparse_cobs": Framing(_pack_sparse, _unpack_sparse, cobs_encode, _cobs_decode),
    "zstd_cobs": Framing(_pack_zstd, _unpack_zstd, cobs_encode, _cobs_decode),
}
