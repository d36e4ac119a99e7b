"""Row numbers: the selections that stand in for copies of rows."""

import numpy as np
from numpy.typing import NDArray

from mppsim.columns.kernel import kernel
from mppsim.columns.regions import REACH, gather_directly, plan_route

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
    whole = len(mask) // 8 * 8
    mask = np.ascontiguousarray(mask).view(np.uint8)
    return rows[: _select_true(mask, mask[:whole].view(np.uint64), rows)]


def gather(values: np.ndarray, rows: Rows) -> np.ndarray:
    """`values[rows]`, unchecked."""
    if values.ndim > 1:
        return values.take(rows, axis=0)
    out = np.empty(len(rows), values.dtype)
    route = plan_route(rows, len(values), values.nbytes) if values.nbytes > REACH else None
    gather_directly(values, rows if route is None else route.places, out)
    return out if route is None else route.back(out)


@kernel
def _select_true(mask: np.ndarray, eights: np.ndarray, rows: Rows) -> int:
    count = np.uint64(0)
    for group in range(len(eights) // 4):
        at = group * 4
        if eights[at] | eights[at + 1] | eights[at + 2] | eights[at + 3]:
            for step in range(32):
                row = np.uint64(group * 32 + step)
                rows[count] = row
                count += np.uint64(mask[row])
    for tail in range(len(eights) // 4 * 32, len(mask)):
        rows[count] = tail
        count += np.uint64(mask[tail])
    return int(count)
