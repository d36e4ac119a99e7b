"""The strings that text vectors point into."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from mppsim.columns.effort import spend
from mppsim.kernels.intrinsics import copy_bytes
from mppsim.kernels.jit import kernel

# Up to this many bytes, the longest string of a pool is a good enough measure of them all.
SHORT_STRING = 256


class Pool:
    """UTF-8 strings end to end: string i is `data[offsets[i]:offsets[i + 1]]`.

    A pool is never empty, so code 0 is always safe to put under a NULL.
    """

    __slots__ = ("_longest", "data", "distinct", "memo", "offsets")

    def __init__(self, offsets: np.ndarray, data: np.ndarray, distinct: bool = False) -> None:
        self.offsets = offsets if len(offsets) > 1 else np.zeros(2, np.int64)
        self.data = data
        self.distinct = distinct  # a dictionary: equal strings have equal codes
        self.memo: dict[Hashable, Any] = {}  # what has been computed once for each string
        self._longest: int | None = None

    @classmethod
    def of(cls, strings: Sequence[str], distinct: bool = False) -> "Pool":
        encoded = [string.encode() for string in strings]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(offsets, np.frombuffer(bytearray().join(encoded), np.uint8), distinct)

    @classmethod
    def concat(cls, pools: Sequence["Pool"]) -> "Pool":
        offsets, pieces, size = [np.zeros(1, np.int64)], [], 0
        for pool in pools:
            start, stop = int(pool.offsets[0]), int(pool.offsets[-1])
            offsets.append(pool.offsets[1:] + (size - start))
            pieces.append(pool.data[start:stop])
            size += stop - start
        return cls(np.concatenate(offsets), np.concatenate(pieces))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, code: int) -> str:
        return str(self.data[self.offsets[code] : self.offsets[code + 1]].data, "utf-8")

    @property
    def nbytes(self) -> int:
        """Of all the strings, without their offsets."""
        return int(self.offsets.item(-1) - self.offsets.item(0))

    @property
    def longest(self) -> int:
        """The bytes of the longest string."""
        if self._longest is None:
            self._longest = self.nbytes if len(self) == 1 else _longest_string(self.offsets)
        return self._longest

    def lengths(self, codes: np.ndarray) -> np.ndarray:
        """The bytes of each chosen string."""
        return self.offsets[1:].take(codes) - self.offsets.take(codes)

    def bytes_at(self, codes: np.ndarray) -> int:
        """An upper bound for a copy of each chosen string. It is exact if some string is long."""
        if self.longest <= SHORT_STRING:
            return self.longest * len(codes)
        return int(self.lengths(codes).sum())

    def take(self, codes: np.ndarray) -> "Pool":
        """A new pool that holds a copy of each chosen string, in order."""
        codes = codes.astype(np.int32, copy=False)
        offsets = np.empty(len(codes) + 1, np.int64)
        size = _measure_strings(self.offsets, codes, offsets)
        spend(size)
        data = np.empty(size, np.uint8)
        _copy_strings(self.offsets, self.data, codes, offsets, data)
        return Pool(offsets, data)


@kernel
def _longest_string(offsets: np.ndarray) -> int:
    longest = 0
    for i in range(len(offsets) - 1):
        longest = max(longest, offsets[i + 1] - offsets[i])
    return longest


@kernel
def _measure_strings(offsets: np.ndarray, codes: np.ndarray, new_offsets: np.ndarray) -> int:
    size = 0
    new_offsets[0] = 0
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        size += offsets[code + np.uint64(1)] - offsets[code]
        new_offsets[i + 1] = size
    return size


@kernel
def _copy_strings(
    offsets: np.ndarray,
    data: np.ndarray,
    codes: np.ndarray,
    new_offsets: np.ndarray,
    new_data: np.ndarray,
) -> None:
    for i in range(len(codes)):
        source, target = offsets[np.uint64(codes[i])], new_offsets[i]
        copy_bytes(new_data, target, data, source, new_offsets[i + 1] - target)
