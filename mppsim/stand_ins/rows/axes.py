"""Values of any type as integer positions in the same order, with room for made-up values."""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.stand_ins.profiles import Value
from mppsim.values.arrow import to_arrow
from mppsim.values.calendar import DAY

GAP = 2**30  # positions between two known values, where the type has room for so many
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # the years 1 to 9999
_INT64_DIGITS = 18
_FLOAT_POSITIONS = 2**52


class Axis:
    lowest: int  # the positions at which values may be made up
    highest: int
    is_evenly_spaced = False  # whether equal distances mean equal differences between values

    def positions(self, values: Iterable[Value]) -> np.ndarray:
        return np.array([self.position(value) for value in values], np.int64)

    def position(self, value: Value) -> int:
        raise NotImplementedError

    def render(self, positions: np.ndarray) -> pa.Array:
        """The values, or their text forms."""
        raise NotImplementedError

    def fits(self, positions: np.ndarray, type: SqlType) -> np.ndarray:
        """Which of the values a column can hold, where it is narrower than one that it joins."""
        return np.ones(len(positions), bool)


class CountingAxis(Axis):
    """For types whose values are whole numbers of some unit, such as days or cents."""

    is_evenly_spaced = True

    def __init__(self, type: SqlType) -> None:
        self._type = type
        self._unit = 1
        if type.kind in (Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ) and type.length is not None:
            self._unit = 10 ** (6 - type.length)
        self.lowest, self.highest = self._limits(type)

    def position(self, value: Value) -> int:
        if self._type.kind is Kind.INTERVAL:
            months, days, time = value
            value = (30 * months + days) * DAY + time
        elif self._type.kind is Kind.NUMERIC:
            value = Decimal(value).scaleb(self._type.scale or 0)
        elif self._type.named:
            value = self._type.named.labels.index(value)
        return min(max(int(value) // self._unit, self.lowest), self.highest)

    def render(self, positions: np.ndarray) -> pa.Array:
        if self._type.kind is Kind.INTERVAL:
            return pa.array(positions, pa.duration("us"))
        if self._type.named:
            return pa.array(self._type.named.labels, pa.string()).take(positions)
        return to_arrow(Vector(positions * self._unit, None, self._type.scale or 0), self._type)

    def fits(self, positions: np.ndarray, type: SqlType) -> np.ndarray:
        low, high = self._limits(type)
        return (positions >= low) & (positions <= high)

    def _limits(self, type: SqlType) -> tuple[int, int]:
        if type.named:
            return 0, len(type.named.labels) - 1
        if type.is_integer:
            return int(np.iinfo(type.dtype).min), int(np.iinfo(type.dtype).max)
        if type.kind is Kind.NUMERIC:
            largest = 10 ** min(type.length or _INT64_DIGITS, _INT64_DIGITS) - 1
            return -largest, largest
        low, high = {
            Kind.BOOLEAN: (0, 1),
            Kind.DATE: (_FIRST_DAY, _LAST_DAY),
            Kind.TIME: (0, DAY - 1),
        }.get(type.kind, (_FIRST_DAY * DAY, (_LAST_DAY + 1) * DAY - 1))
        return low // self._unit, high // self._unit


class MeasuringAxis(Axis):
    """For floats, and numerics of more digits than 64 bits hold. Known values stay exact."""

    def __init__(self, type: SqlType, known: Iterable[Value]) -> None:
        self._type = type
        numbers = sorted(number for number in set(map(Decimal, known)) if number.is_finite())
        first = numbers[0] if numbers else Decimal(0)
        self._numbers = numbers if len(numbers) > 1 else [first, first / 2 + 10**6 * (not first)]
        self._numbers.sort()
        low, span = self._numbers[0], self._numbers[-1] - self._numbers[0]
        self._positions = {
            number: int((number - low) / span * _FLOAT_POSITIONS) + rank
            for rank, number in enumerate(self._numbers)
        }
        self.lowest, self.highest = 0, self._positions[self._numbers[-1]]
        self._not_finite = {"-inf": -1, "inf": self.highest + 1, "nan": self.highest + 2}

    def position(self, value: Value) -> int:
        return self._not_finite.get(str(value)) or self._positions[Decimal(value)]

    def render(self, positions: np.ndarray) -> pa.Array:
        known = np.array(list(self._positions.values()))
        floats = np.interp(positions, known, np.array(self._numbers, float))
        if self._type.is_float:
            for name, at in self._not_finite.items():
                floats[positions == at] = float(name)
            return pa.array(floats.astype(self._type.dtype))
        texts = {at: format(number, "f") for number, at in self._positions.items()}
        return with_known(pa.array(floats).cast(pa.large_string()), positions, texts)


class SerialAxis(Axis):
    """For types whose order does not matter here, such as json. Made-up values are numbered."""

    def __init__(self, type: SqlType, known: Iterable[str], width: int) -> None:
        self._type, self._width = type, width
        self._positions = {text: GAP * rank for rank, text in enumerate(sorted(known), 1)}
        self.lowest, self.highest = 0, GAP * (len(self._positions) + 1)

    def position(self, value: Value) -> int:
        return self._positions[value]

    def render(self, positions: np.ndarray) -> pa.Array:
        type, serials = self._type, pa.array(np.arange(len(positions))).cast(pa.large_string())
        if not type.is_array:
            quote = '"' * (type.kind in (Kind.JSON, Kind.JSONB))
            texts = concatenated(quote, pc.utf8_lpad(serials, max(self._width - 2, 1), "0"), quote)
        elif type.element.is_string or type.element.kind in (Kind.INTEGER, Kind.BIGINT):
            texts = concatenated("{", serials, "}")
        else:
            texts = pa.array(["{}"] * len(positions), pa.large_string())
        return with_known(texts, positions, {at: text for text, at in self._positions.items()})


def number_axis(type: SqlType, known: Sequence[Value]) -> Axis:
    if type.is_float:
        return MeasuringAxis(type, known)
    if type.kind is not Kind.NUMERIC:
        return CountingAxis(type)
    numbers = [Decimal(value) for value in known]
    scale = type.scale
    if scale is None:
        scale = max([0, *[-int(number.as_tuple().exponent) for number in numbers]])
    digits = scale + max([1, *[number.adjusted() + 1 for number in numbers]])
    if digits > _INT64_DIGITS:
        return MeasuringAxis(type, known)
    return CountingAxis(SqlType(Kind.NUMERIC, type.length or _INT64_DIGITS, scale))


def with_known(texts: pa.Array, positions: np.ndarray, known: Mapping[int, str]) -> pa.Array:
    """`texts`, but the known value wherever a position has one."""
    found = pc.index_in(positions, pa.array(list(known), pa.int64()))
    return pc.coalesce(pa.array(list(known.values()), pa.large_string()).take(found), texts)


def concatenated(*parts: pa.Array | str) -> pa.Array:
    texts = [pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, "")]
    return pc.binary_join_element_wise(*texts)


def common_step(positions: np.ndarray) -> int:
    """The coarsest grid that the values lie on, as with weekly dates or whole prices."""
    return math.gcd(*[int(at) - int(positions[0]) for at in positions]) or 1
