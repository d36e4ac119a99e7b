"""Row numbers: the selections that stand in for copies of rows."""

import numpy as np
from numpy.typing import NDArray

from mppsim.columns.masks import append_eight
from mppsim.kernels.intrinsics import load_word
from mppsim.kernels.jit import kernel
from mppsim.kernels.regions import TLB_REACH, gather_directly, plan_reordering

# Unsigned, because numba tests a signed index for wrap-around on every access.
Rows = NDArray[np.uint32]

# Large enough to hide Python's cost per step, small enough for a few columns to stay in cache.
BATCH_ROWS = 65536

_counting = np.arange(BATCH_ROWS, dtype=np.uint32)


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
    nbytes = values.nbytes
    reordering = plan_reordering(rows, len(values), nbytes) if nbytes > TLB_REACH else None
    gather_directly(values, rows if reordering is None else reordering.indexes, out)
    return out if reordering is None else reordering.undo(out)


def among(outer: Rows | None, inner: Rows) -> Rows:
    """Rows chosen from rows that were already chosen; None is all."""
    return inner if outer is None else gather(outer, inner)


def length_of(rows: Rows | slice) -> int:
    """A slice must give both of its ends."""
    return rows.stop - rows.start if isinstance(rows, slice) else len(rows)


@kernel
def _select_true(flags: np.ndarray, rows: Rows) -> int:
    count, whole = np.uint64(0), len(flags) // 8
    for group in range(whole):
        # The multiplication packs eight flags into a byte.
        byte = (load_word(flags, 8 * group) * np.uint64(0x0102040810204080)) >> np.uint64(56)
        count = append_eight(rows, count, byte, group)
    for row in range(8 * whole, len(flags)):
        rows[count] = row
        count += flags[row]
    return int(count)
