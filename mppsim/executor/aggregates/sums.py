"""count, sum and comoment."""

from collections.abc import Sequence

import numpy as np

from mppsim.columns import numeric
from mppsim.columns.rows import Rows, first_rows, rows_where
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.executor.aggregates.accumulator import (
    LANES,
    Backlog,
    Groups,
    count_rows,
    fetch_ahead,
    lane_of,
)
from mppsim.executor.arrays import with_room
from mppsim.kernels.jit import inline, kernel
from mppsim.values.conversion import float_out_of_range
from mppsim.values.modifiers import out_of_range


class Count:
    def __init__(self) -> None:
        self._counts = np.zeros(0, np.int64)

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        self._counts = with_room(self._counts, groups.count)
        if groups.are_few or groups.count == 1:
            self._counts[: groups.count] += groups.sizes
        else:
            count_rows(groups.numbers, self._counts)

    def take_back(self, groups: Groups) -> None:
        """Rows that were added."""
        np.subtract.at(self._counts, groups.numbers, 1)

    def result(self, count: int) -> Vector:
        return Vector(with_room(self._counts, count)[:count])


class ExactSum:
    """Integers and numerics: in one word a group, and in a backlog for what does not fit that."""

    def __init__(self, type: SqlType) -> None:
        self._type = type
        self._totals = np.zeros(0, np.int64)
        self._used = np.zeros(0, np.bool_)  # the groups with rows in `_totals`, if scales vary
        self._scale: int | None = None
        self.scales_vary = type.kind is Kind.NUMERIC and type.scale is None
        self._backlog = Backlog(numeric.sum_by_group)

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        vector = args[0]
        if self._scale is None and vector.values.ndim == 1:
            self._scale = vector.scale
        if vector.values.ndim > 1 or vector.scale != self._scale:
            self._backlog.add(args, groups)
            return
        self._totals = with_room(self._totals, groups.count)
        if self.scales_vary:
            self._used = groups.mark(self._used)
        values, numbers = _condense(vector.values, groups)
        done = _add_until_overflow(values, numbers, self._totals)
        if done < len(values):
            rest = Groups(len(values) - done, groups.count, numbers[done:])
            self._backlog.add([Vector(values[done:], scale=vector.scale)], rest)
            self._move_to_backlog(groups.count)

    def result(self, count: int) -> Vector:
        self._totals = with_room(self._totals, count)
        if not self._backlog.rows:
            return Vector(self._totals[:count], scale=self._scale or 0)
        self._move_to_backlog(count)
        return as_sum_of_type(self._backlog.result(count).with_nulls(None), self._type)

    def _move_to_backlog(self, count: int) -> None:
        if self._scale is None:
            return
        used = self._totals[:count] != 0
        used |= with_room(self._used, count)[:count]  # a sum of 0.00 still sets the scale shown
        numbers = rows_where(used)
        totals = Vector(self._totals, scale=self._scale).take(numbers)
        self._backlog.add([totals], Groups(len(numbers), count, numbers))
        self._totals = np.zeros(count, np.int64)


def as_sum_of_type(total: Vector, type: SqlType) -> Vector:
    """An exact sum, in one word a row if `type` is an integer."""
    if type.kind is Kind.NUMERIC or total.values.ndim == 1:
        return total
    words = total.values
    if (words[:, 1:4] != words[:, :1] >> 63).any():
        raise out_of_range(Kind.BIGINT)
    return Vector(words[:, 0].copy(), total.nulls)


def _condense(values: np.ndarray, groups: Groups) -> tuple[np.ndarray, Rows]:
    """With few groups, their sums in place of the rows, unless those may have wrapped."""
    if groups.count == 1:
        total, magnitude = _total(values)
        sums = np.array([total])
    elif groups.are_few:
        lanes = np.zeros((groups.count, LANES), np.int64)
        magnitude = _sum_in_lanes(values, groups.numbers, lanes.reshape(-1))
        sums = lanes.sum(axis=1)
    else:
        return values, groups.numbers
    if (magnitude + 1) * len(values) < 2**63:
        return sums, first_rows(groups.count)
    return values, groups.numbers


class FloatSum:
    def __init__(self, type: SqlType) -> None:
        self._totals = np.zeros(0, type.dtype)
        self._infinite_input = False

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        values = args[0].values.astype(self._totals.dtype, copy=False)
        self._totals = with_room(self._totals, groups.count)
        with np.errstate(all="ignore"):
            if groups.count == 1:
                self._totals[0] += (total := values.sum())
            elif groups.are_few and values.dtype == np.float64:
                lanes = np.zeros((groups.count, LANES))
                _add_floats(values, groups.lanes, lanes.reshape(-1))
                self._totals[: groups.count] += lanes.sum(axis=1)
                total = lanes.sum()
            else:
                total = values.sum()
                _add_floats(values, groups.numbers, self._totals)
        if not np.isfinite(total):
            self._infinite_input |= bool(np.isinf(values).any())

    def result(self, count: int) -> Vector:
        if not self._infinite_input and np.isinf(self._totals).any():
            raise float_out_of_range("overflow")
        return Vector(with_room(self._totals, count)[:count])


class IntervalSum:
    def __init__(self, type: SqlType) -> None:
        self._parts = [ExactSum(type) for _ in range(3)]

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        for part, words in zip(self._parts, args[0].values.T, strict=True):
            part.add([Vector(words.copy())], groups)

    def result(self, count: int) -> Vector:
        return Vector(np.stack([part.result(count).values for part in self._parts], axis=1))


class Comoment:
    def __init__(self) -> None:
        self._moments = np.zeros((0, 4))

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        self._moments = with_room(self._moments, groups.count)
        if groups.rows < 2 * groups.count:
            _add_moments(row_moments(args), groups.numbers, self._moments)
        elif groups.are_few:
            numbers = first_rows(groups.count).repeat(LANES)
            _add_moments(_group_moments(args, groups.lanes, len(numbers)), numbers, self._moments)
        else:
            moments = _group_moments(args, groups.numbers, groups.count)
            _add_moments(moments, first_rows(groups.count), self._moments)

    def result(self, count: int) -> Vector:
        return Vector(with_room(self._moments, count)[:count, 3].copy())


def row_moments(args: Sequence[Vector]) -> np.ndarray:
    """For each row on its own: the weight, the means of x and y, and the comoment."""
    x, y, weight = (arg.values for arg in args)
    with np.errstate(invalid="ignore"):
        return np.stack([weight, x, y, (x - x) * (y - y)], axis=1, dtype=np.float64)


def _group_moments(args: Sequence[Vector], numbers: Rows, count: int) -> np.ndarray:
    """From sums of the distances to a row of the group, which within a batch cancel little."""
    x, y, weights = (arg.values.astype(np.float64, copy=False) for arg in args)
    sums = np.zeros((count, 6))
    _sum_distances(x, y, weights, numbers, sums)
    weight, first_x, first_y, dx, dy, products = sums.T
    with np.errstate(all="ignore"):
        means = first_x + dx / weight, first_y + dy / weight
        return np.stack([weight, *means, products - dx / weight * dy], axis=1)


@kernel
def _sum_distances(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, numbers: Rows, sums: np.ndarray
) -> None:
    for i in range(len(numbers)):
        group, weight = numbers[i], weights[i]
        if weight != 0:
            if sums[group, 0] == 0:
                sums[group, 1], sums[group, 2] = x[i], y[i]
            dx, dy = x[i] - sums[group, 1], y[i] - sums[group, 2]
            sums[group, 0] += weight
            sums[group, 3] += weight * dx
            sums[group, 4] += weight * dy
            sums[group, 5] += weight * dx * dy


@inline
def merge_moments(into: np.ndarray, at: int, other: np.ndarray, other_at: int) -> None:
    """Chan's update, which does not cancel as sums of squares do."""
    weight, other_weight = into[at, 0], other[other_at, 0]
    if other_weight != 0:
        share = other_weight / (weight + other_weight)
        dx, dy = other[other_at, 1] - into[at, 1], other[other_at, 2] - into[at, 2]
        into[at, 0] += other_weight
        into[at, 1] += dx * share
        into[at, 2] += dy * share
        into[at, 3] += other[other_at, 3] + weight * share * dx * dy


@kernel
def _add_moments(rows: np.ndarray, numbers: Rows, moments: np.ndarray) -> None:
    for i in range(len(numbers)):
        merge_moments(moments, numbers[i], rows, i)


@kernel
def _add_floats(values: np.ndarray, numbers: Rows, totals: np.ndarray) -> None:
    for i in range(len(numbers)):
        fetch_ahead(totals, numbers, i)
        totals[numbers[i]] += values[i]


@kernel
def _add_until_overflow(values: np.ndarray, numbers: Rows, totals: np.ndarray) -> int:
    """Returns how many rows it added."""
    for i in range(len(numbers)):
        fetch_ahead(totals, numbers, i)
        before, value = totals[numbers[i]], np.int64(values[i])
        after = np.int64(np.uint64(before) + np.uint64(value))
        if (before ^ after) & (value ^ after) < 0:
            return i
        totals[numbers[i]] = after
    return len(numbers)


@inline
def _magnitude(values: np.ndarray, row: int | np.uint64) -> int:
    """At least the value's size less one; a constant for narrow types, which saves the work."""
    if values.itemsize < 8:
        return 2**31
    return values[row] ^ (values[row] >> 63)


@kernel
def _total(values: np.ndarray) -> tuple[int, int]:
    """The wrapped sum, and a bound on the size of the values."""
    total, magnitude = np.uint64(0), 0
    for i in range(len(values)):
        total += np.uint64(np.int64(values[i]))
        magnitude |= _magnitude(values, i)
    return int(np.int64(total)), magnitude


@kernel
def _sum_in_lanes(values: np.ndarray, numbers: Rows, lanes: np.ndarray) -> int:
    """Returns a bound on the size of the values."""
    magnitude, whole = 0, len(numbers) // LANES
    for turn in range(whole):
        for lane in range(LANES):
            row = np.uint64(turn * LANES + lane)
            magnitude |= _magnitude(values, row)
            lanes[lane_of(numbers[row], lane)] += values[row]
    for i in range(whole * LANES, len(numbers)):
        lanes[lane_of(numbers[i], 0)] += values[i]
        magnitude |= _magnitude(values, i)
    return magnitude
