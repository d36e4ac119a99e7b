"""The values that an expression can take, and how those of two keys overlap."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from mppsim.columns.hashing import value_words
from mppsim.columns.types import Kind, SqlType
from mppsim.optimizer.estimates.samples import ScanSample
from mppsim.plan.expressions import Call, Column, Constant
from mppsim.values.calendar import DAY, HOUR, MINUTE

_VALUES_OF = {"quarter": 4, "month": 12, "week": 53, "day": 31, "dow": 7, "hour": 24, "minute": 60}
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "quarter": 91, "year": 365}
_LENGTHS = {"minute": MINUTE, "hour": HOUR} | {unit: n * DAY for unit, n in _DAYS_IN.items()}
_COMPUTED_TEXT_BYTES = 16.0
_HASHES_COMPARED = 128


class Domain(Struct, frozen=True):
    """Rows are taken to be spread evenly over their domain; some of its values may not occur."""

    size: float
    width: float  # bytes a value takes on a link
    null_share: float = 0.0
    low: float | None = None
    high: float | None = None
    sketch: np.ndarray | None = None
    stretch: float = 1.0  # see `ColumnStatistics`

    @property
    def span(self) -> float:
        """Of whole numbers: how many lie from the lowest to the highest."""
        if self.low is None or self.high is None:
            return math.inf
        return (self.high - self.low + 1) * self.stretch

    def share_outside(self, other: "Domain") -> float:
        """Of this range, the part that is known to lie outside the other's."""
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return 0.0
        common = max(min(self.high, other.high) - max(self.low, other.low) + 1, 0)
        return 1 - common / (self.high - self.low + 1)


def unknown_domain(type: SqlType, size: float) -> Domain:
    return Domain(max(size, 1.0), _COMPUTED_TEXT_BYTES if type.is_text else type.dtype.itemsize)


def column_domain(sample: ScanSample, column: Column) -> Domain:
    """A stored column's values, narrowed where the scan's condition is seen to narrow them.

    One year of a calendar table is a short range of its key, all of which a fact table may use.
    One weekday is spread over the whole range, most of which the fact table does not use.
    """
    position, stored = sample.positions[column.id], sample.stored[column.id]
    size = max(stored.distinct, 1.0)
    whole = Domain(
        size,
        stored.width,
        stored.null_share,
        stored.low,
        stored.high,
        stored.sketch,
        stored.stretch,
    )
    if sample.survivors is None or position < 0:
        return whole
    vector = sample.surviving_values(column)
    seen = len(vector)
    if seen < 2 and not sample.is_whole_table:
        # Too few to show a range. People seldom ask for keys that nothing refers to.
        rows = sample.statistics.rows * (len(sample.survivors) + 0.5) / sample.rows_tested
        return Domain(max(1.0, min(size, rows)), stored.width, stored.null_share)
    if seen >= 4 * size:
        occurring = len(set(value_words(vector, column.type).tolist()))
        return whole if occurring >= size else Domain(occurring, stored.width)
    if not (seen and column.type.is_ordinal) or stored.low is None or stored.high is None:
        return whole
    values = vector.values
    low, high = float(values[values.argmin()]), float(values[values.argmax()])  # quicker than min
    margin = 0.0 if sample.is_whole_table else (high - low) / (seen - 1)
    share = (high - low + 2 * margin + 1) / (stored.high - stored.low + 1)
    if share > 0.8:
        return whole
    size = max(1.0, size * share)
    return replace(whole, size=size, low=low - margin, high=high + margin, sketch=None)


def call_domain(call: Call, args: Sequence[Domain]) -> Domain:
    if call.type.kind is Kind.BOOLEAN:
        return Domain(2, 1)
    if call.function in ("cast", "assign"):
        if call.type.kind is Kind.DATE and call.args[0].type.kind is not Kind.DATE:
            return _periods(call.type, args[0], "day")
        keeps_words = call.type.is_integer and call.args[0].type.is_integer
        return args[0] if keeps_words else Domain(args[0].size, args[0].width, args[0].null_share)
    if call.function == "case":
        return unknown_domain(call.type, sum(arm.size for arm in (*args[1::2], args[-1])))
    if call.function == "extract" and isinstance(field := call.args[0], Constant):
        low, high = args[1].low, args[1].high
        if field.value == "year" and call.args[1].type.kind is Kind.DATE and low and high:
            return unknown_domain(call.type, (high - low) // 365 + 1)
        return unknown_domain(call.type, min(args[1].size, _VALUES_OF.get(str(field.value), 100)))
    if call.function == "date_trunc" and isinstance(unit := call.args[0], Constant):
        return _periods(call.type, args[1], str(unit.value))
    match call:
        case Call(function="%", args=(_, Constant(value=int(divisor)))):
            return unknown_domain(call.type, min(args[0].size, abs(divisor)))
    return unknown_domain(call.type, max([arg.size for arg in args], default=1.0))


def _periods(type: SqlType, moments: Domain, unit: str) -> Domain:
    if moments.low is None or moments.high is None or unit not in _LENGTHS:
        return unknown_domain(type, moments.size)
    periods = (moments.high - moments.low) / _LENGTHS[unit] + 1
    return unknown_domain(type, min(moments.size, periods))


def union_domain(domains: Sequence[Domain]) -> Domain:
    """Branches of a union tend to draw on the same values, unless each has a label of its own."""
    largest = max(domains, key=lambda domain: domain.size)
    return largest if largest.size > 1 else Domain(len(domains), largest.width)


def match_chance(one: Domain, other: Domain) -> float:
    """The chance that a row of each has the same value."""
    known = (1 - one.null_share) * (1 - other.null_share)
    return max(known, 1e-6) * max(_common_values(one, other), 0.5) / (one.size * other.size)


def _common_values(one: Domain, other: Domain) -> float:
    if one.size > other.size:
        one, other = other, one
    if one.sketch is not None and other.sketch is not None and len(other.sketch):
        comparable = one.sketch[: one.sketch.searchsorted(other.sketch[-1], "right")][
            :_HASHES_COMPARED
        ]
        if len(comparable) >= 8:
            found = other.sketch[other.sketch.searchsorted(comparable)] == comparable
            return one.size * (int(np.count_nonzero(found)) + 0.5) / (len(comparable) + 0.5)
    return min(
        one.size * (1 - one.share_outside(other)), other.size * (1 - other.share_outside(one))
    )
