"""Row numbers: the selections that stand in for copies of rows."""

import numpy as np
from numpy.typing import NDArray

from mppsim.kernels.intrinsics import copy_eight_adding, load_word
from mppsim.kernels.jit import inline, kernel
from mppsim.kernels.regions import REACH, gather_directly, plan_route

# Unsigned, because numba tests a signed index for wrap-around on every access.
Rows = NDArray[np.uint32]

# Large enough to hide Python's cost per step, small enough for a few columns to stay in cache.
BATCH_ROWS = 65536

_counting = np.arange(BATCH_ROWS, dtype=np.uint32)

# For each byte: where its bits are set, padded to eight places, and how many are.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_PLACES = np.argsort(1 - _BITS, kind="stable").astype(np.uint32).reshape(-1)
_SET_COUNTS = _BITS.sum(axis=1, dtype=np.uint8)


def first_rows(count: int) -> Rows:
    """0 .. count - 1, in a shared array that must not be written."""
    global _counting
    counting = _counting
    if count > len(counting):
        counting = np.arange(count, dtype=np.uint32)
        if count <= 64 * BATCH_ROWS:
            _counting = counting
    return counting[:count]


def rows_where(mask: np.ndarray) -> Rows:
    rows = np.empty(len(mask) + 1, np.uint32)
    flags = np.ascontiguousarray(mask).view(np.uint8)
    return rows[: _select_true(flags, rows)]


def gather(values: np.ndarray, rows: Rows) -> np.ndarray:
    """`values[rows]`, unchecked."""
    if values.ndim > 1:
        return values.take(rows, axis=0)
    out = np.empty(len(rows), values.dtype)
    route = plan_route(rows, len(values), values.nbytes) if values.nbytes > REACH else None
    gather_directly(values, rows if route is None else route.places, out)
    return out if route is None else route.back(out)


def among(outer: Rows | None, inner: Rows) -> Rows:
    """Rows chosen from rows that were already chosen; None is all."""
    return inner if outer is None else gather(outer, inner)


def length_of(rows: Rows | slice) -> int:
    """A slice must give both of its ends."""
    return rows.stop - rows.start if isinstance(rows, slice) else len(rows)


@inline
def eight_flags(flags: np.ndarray, group: int) -> np.uint64:
    """A multiplication packs the flags of a group of eight rows into a byte."""
    return (load_word(flags, 8 * group) * np.uint64(0x0102040810204080)) >> np.uint64(56)


@inline
def append_eight(rows: Rows, count: np.uint64, byte: np.uint64, group: int) -> np.uint64:
    """Add the rows of a group whose bits are set, and return the new count. Writes eight."""
    copy_eight_adding(rows, count, _SET_PLACES, byte * np.uint64(8), np.uint32(8 * group))
    return count + _SET_COUNTS[byte]


@kernel
def _select_true(flags: np.ndarray, rows: Rows) -> int:
    count, whole = np.uint64(0), len(flags) // 8
    for group in range(whole):
        count = append_eight(rows, count, eight_flags(flags, group), group)
    for row in range(8 * whole, len(flags)):
        rows[count] = row
        count += flags[row]
    return int(count)
