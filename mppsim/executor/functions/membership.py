"""Tests against constants: ranges and IN lists, on integers as narrow as they are stored."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.batch import Batch
from mppsim.columns.dense_set import DenseSet, flagged, is_dense
from mppsim.columns.hashing import mix
from mppsim.columns.pool import Pool
from mppsim.columns.rows import rows_where
from mppsim.columns.strict import spread
from mppsim.columns.types import BIGINT, BOOLEAN, DATE, TIMESTAMP, SqlType
from mppsim.columns.vector import INT64_MAX, INT64_MIN, Vector, either_null
from mppsim.executor.functions.comparison import compare
from mppsim.executor.functions.site import Compile, Evaluator
from mppsim.executor.ordering import text_word
from mppsim.kernels.jit import kernel
from mppsim.plan.expressions import Call, Constant, Expression
from mppsim.plan.functions import is_volatile
from mppsim.values.arithmetic import comparands
from mppsim.values.calendar import DAY
from mppsim.values.text import array_values, pool_of, to_strings

ALWAYS = Vector(np.ones(1, np.bool_))
NEVER = Vector(np.zeros(1, np.bool_))

# The same comparison with its sides swapped.
MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

# Up to this many values, one SIMD comparison for each beats a lookup.
_FEW = 4


def merge_ranges(conditions: Sequence[Expression]) -> list[Expression]:
    """Turn the comparisons of one value with constants into one `within` call, where the first was.

    Its limits are inclusive, and are integers at the scale of the value.
    """
    merged: dict[int | Expression, Expression] = {}
    limits: dict[Expression, tuple[int, int]] = {}
    for position, condition in enumerate(conditions):
        if found := _as_range(condition):
            value, low, high = found
            least, most = limits.get(value, (INT64_MIN, INT64_MAX))
            limits[value] = low, high = max(low, least), min(high, most)
            ends = Constant(low, BIGINT), Constant(high, BIGINT)
            merged[value] = Call("within", (value, *ends), BOOLEAN)
        else:
            merged[position] = condition
    return list(merged.values())


def limits_of(within: Call) -> tuple[int, int]:
    low, high = (int(str(end.value)) for end in within.args[1:] if isinstance(end, Constant))
    return low, high


def within(call: Call, compile: Compile) -> Evaluator:
    evaluate, scale = compile(call.args[0]), call.args[0].type.scale or 0
    low, high = limits_of(call)

    def test(batch: Batch) -> Vector:
        vector = evaluate(batch)
        if vector.values.ndim == 2 or vector.scale != scale:
            return Vector(_in_range_slowly(vector, low, high, scale), vector.nulls)
        least, most = vector.bounds or (INT64_MIN, INT64_MAX)
        if vector.nulls is None:
            if low <= least and most <= high:
                return ALWAYS
            if high < least or most < low:
                return NEVER
        return Vector(in_range(vector.values, low, high), vector.nulls)

    return test


def in_range(values: np.ndarray, low: int, high: int) -> np.ndarray:
    size = values.itemsize
    limit = 1 << (8 * size - 1)
    low, high = max(low, -limit), min(high, limit - 1)
    if low >= high:
        return values == low if low == high else np.zeros(len(values), np.bool_)
    if low == -limit or high == limit - 1:
        return values <= high if low == -limit else values >= low
    mask, unsigned = np.empty(len(values), np.bool_), values.view(f"u{size}")
    _in_range(unsigned, low, high - low - (2**64 if high - low > INT64_MAX else 0), mask)
    return mask


def in_list(call: Call, compile: Compile) -> Evaluator:
    value, *items = call.args
    evaluate = compile(value)
    constants = [item for item in items if isinstance(item, Constant) and item.value is not None]
    is_member = _set_test(constants, value.type)
    others = [item for item in items if not isinstance(item, Constant) or item.value is None]
    one_by_one: dict[bool, list[Evaluator]] = {}

    def test(batch: Batch) -> Vector:
        vector = evaluate(batch)
        found = is_member(vector)
        in_set = found is not None
        if in_set not in one_by_one:
            one_by_one[in_set] = [compile(item) for item in (others if in_set else items)]
        found, unknown = NEVER.values if found is None else found, None
        for item in (evaluate_item(batch) for evaluate_item in one_by_one[in_set]):
            equal = compare("=", vector, item, value.type)
            found = found | (equal if item.nulls is None else equal & ~item.nulls)
            unknown = either_null(unknown, item.nulls)
        nulls = either_null(vector.nulls, None if unknown is None else unknown & ~found)
        return Vector(found, nulls if nulls is None else spread(Vector(nulls), len(found)).values)

    return test


def _set_test(constants: list[Constant], type: SqlType) -> Callable[[Vector], np.ndarray | None]:
    """A test against all the constants at once, which gives None where it is of no use."""
    if type.is_text and not type.has_many_spellings and len(constants) > 1:
        return _text_set_test([str(constant.value) for constant in constants])
    if not constants or not (type.is_ordinal or type.scale is not None):
        return lambda vector: None
    scale = type.scale or 0
    scaled = (_exact(constant) * 10**scale for constant in constants)
    members = sorted({int(n) for n in scaled if n == int(n) and INT64_MIN <= n <= INT64_MAX})
    test = _integer_set_test(members)
    return lambda v: test(v.values) if v.values.ndim == 1 and v.scale == scale else None


def _text_set_test(members: list[str]) -> Callable[[Vector], np.ndarray]:
    """Only the strings that begin as a member does, and are as long, are copied and looked up."""
    strings, listed = pa.array(members, pa.large_string()), np.zeros(2**16, np.bool_)
    listed[_prefix_hashes(Vector.of_pool(Pool.of(members), len(members)))] = True

    def test(text: Vector) -> np.ndarray:
        found = flagged(_prefix_hashes(text), listed)
        if len(rows := rows_where(found)):
            found[rows] = array_values(pc.is_in(to_strings(text.take(rows)), strings))
        return found

    return test


def _prefix_hashes(text: Vector) -> np.ndarray:
    pool, hashes = pool_of(text), np.empty(len(text), np.uint16)
    _hash_starts(pool.offsets, pool.data, text.values.astype(np.int32, copy=False), hashes)
    return hashes


def _integer_set_test(members: list[int]) -> Callable[[np.ndarray], np.ndarray]:
    if not members or members[-1] - members[0] < len(members):
        low, high = (members[0], members[-1]) if members else (1, 0)
        return lambda values: in_range(values, low, high)
    if len(members) <= _FEW:
        return lambda values: reduce(np.logical_or, [values == member for member in members])
    ordered, span = np.array(members), members[-1] - members[0] + 1
    if is_dense(span, len(members), lookups=0):
        return DenseSet.of([ordered], members[0], span).contains
    return lambda values: ordered.take(ordered.searchsorted(values), mode="clip") == values


def _as_range(condition: Expression) -> tuple[Expression, int, int] | None:
    if not isinstance(condition, Call) or condition.function not in MIRRORED:
        return None
    operator, (value, limit) = condition.function, condition.args
    if isinstance(value, Constant):
        operator, value, limit = MIRRORED[operator], limit, value
    if not isinstance(limit, Constant) or limit.value is None or is_volatile(value):
        return None
    if not value.type.is_ordinal and value.type.scale is None:
        return None
    point = _exact(limit) * 10 ** (value.type.scale or 0)
    match value:
        case Call("cast", (day,), type) if day.type == DATE and type == TIMESTAMP:
            value, point = day, Fraction(point, DAY)
    if not INT64_MIN + 1 < point < INT64_MAX - 1:
        return None
    low = {"=": math.ceil(point), ">=": math.ceil(point), ">": math.floor(point) + 1}
    high = {"=": math.floor(point), "<=": math.floor(point), "<": math.ceil(point) - 1}
    return value, low.get(operator, INT64_MIN), high.get(operator, INT64_MAX)


def _exact(constant: Constant) -> int | Fraction:
    return constant.value if isinstance(constant.value, int) else Fraction(str(constant.value))


def _in_range_slowly(vector: Vector, low: int, high: int, scale: int) -> np.ndarray:
    """For wide values, which may lie beyond the limits that stand for no limit."""
    mask = np.ones(len(vector), np.bool_)
    for end, holds in ((low, np.greater_equal), (high, np.less_equal)):
        if INT64_MIN < end < INT64_MAX:
            mask &= holds(*comparands(vector, Vector(np.array([end]), None, scale)))
    return mask


@kernel
def _hash_starts(offsets: np.ndarray, data: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(codes)):
        code = np.uint64(codes[row])
        start, stop = offsets[code], offsets[code + np.uint64(1)]
        out[row] = mix(text_word(data, start, stop), np.uint64(stop - start)) >> np.uint64(48)


@kernel
def _in_range(values: np.ndarray, low: int, width: int, mask: np.ndarray) -> None:
    """Values below `low` wrap around to above `width`, so that one comparison tests both ends."""
    narrow = values.dtype.type
    start, most = narrow(low), narrow(width)
    for row in range(len(values)):
        mask[row] = narrow(values[row] - start) <= most
