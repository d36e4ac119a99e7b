"""Finding the rows at a few places of a sort by group and value, without sorting them all."""

from collections.abc import Callable

import numpy as np

from mppsim.columns.rows import Rows, among, gather, rows_where
from mppsim.columns.types import BIGINT
from mppsim.columns.vector import Vector
from mppsim.executor.aggregates.accumulator import Groups
from mppsim.executor.ordering import OrderKey, sort_rows, value_order_words
from mppsim.kernels.jit import kernel
from mppsim.kernels.machine import CACHE_BYTES

_CELLS = CACHE_BYTES // 32  # of the histogram: its 4-byte counters take an eighth of the cache
_ROWS_PER_CELL = 16
_FEWEST_CELLS_PER_GROUP = 8


def rows_at(key: OrderKey, groups: Groups, places: Rows, check: Callable[[], None]) -> Rows:
    """The rows at `places` in the order of groups, then of `key`, which rises and has no NULL."""
    rows, numbers = None, groups.numbers
    cells_per_group = min(_CELLS, groups.rows // _ROWS_PER_CELL) // groups.count
    if key.vector.pool is None and cells_per_group >= _FEWEST_CELLS_PER_GROUP:
        words = value_order_words(key.vector, key.type)[0]
        rows, places = _narrow(words, groups, cells_per_group.bit_length() - 1, places)
        key, numbers = key._replace(vector=key.vector.take(rows)), gather(numbers, rows)
    order = sort_rows([OrderKey(Vector(numbers.view(np.int32)), BIGINT), key], check).rows
    return among(rows, gather(order, places))


def _narrow(words: np.ndarray, groups: Groups, bits: int, places: Rows) -> tuple[Rows, Rows]:
    """The rows in those cells of a histogram that hold `places`, and the places among them."""
    low = int(words.min())
    shift = max((int(words.max()) - low).bit_length() - bits, 0)
    cells, sizes = np.empty(len(words), np.uint32), np.zeros(groups.count << bits, np.uint32)
    _histogram(words, low, shift, groups.numbers, bits, cells, sizes)
    wanted = sizes.cumsum().searchsorted(places, "right")
    is_wanted = np.zeros(len(sizes), np.bool_)
    is_wanted[wanted] = True
    dropped = np.where(is_wanted, 0, sizes).cumsum(dtype=np.uint32)
    return rows_where(gather(is_wanted, cells)), places - dropped[wanted]


@kernel
def _histogram(
    words: np.ndarray, low: int, shift: int, numbers: Rows, bits: int, cells: Rows, sizes: Rows
) -> None:
    for i in range(len(words)):
        step = (np.uint64(np.int64(words[i])) - np.uint64(low)) >> np.uint64(shift)
        cell = (np.uint64(numbers[i]) << np.uint64(bits)) + step
        cells[i] = cell
        sizes[cell] += 1
