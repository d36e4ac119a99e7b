"""Row numbers: the selections that stand in for copies of rows."""

import numpy as np
from numpy.typing import NDArray

from mppsim.columns.intrinsics import copy_eight_adding, load_word
from mppsim.columns.kernel import kernel
from mppsim.columns.regions import REACH, gather_directly, plan_route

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
    return rows[: _select_true(flags, _SET_PLACES, _SET_COUNTS, rows)]


def gather(values: np.ndarray, rows: Rows) -> np.ndarray:
    """`values[rows]`, unchecked."""
    if values.ndim > 1:
        return values.take(rows, axis=0)
    out = np.empty(len(rows), values.dtype)
    route = plan_route(rows, len(values), values.nbytes) if values.nbytes > REACH else None
    gather_directly(values, rows if route is None else route.places, out)
    return out if route is None else route.back(out)


@kernel
def _select_true(flags: np.ndarray, places: Rows, counts: np.ndarray, rows: Rows) -> int:
    """Eight rows at a time: a multiplication packs their flags into a byte, which is looked up."""
    count, whole = np.uint64(0), len(flags) // 8
    for group in range(whole):
        byte = (load_word(flags, 8 * group) * np.uint64(0x0102040810204080)) >> np.uint64(56)
        copy_eight_adding(rows, count, places, byte * np.uint64(8), np.uint32(8 * group))
        count += counts[byte]
    for row in range(8 * whole, len(flags)):
        rows[count] = row
        count += flags[row]
    return int(count)
