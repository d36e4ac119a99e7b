"""Window functions that count places or pick the value at one."""

from collections.abc import Callable, Sequence

import numpy as np

from mppsim.columns.combine import concat
from mppsim.columns.rows import first_rows
from mppsim.columns.vector import Vector, either_null
from mppsim.errors import SqlError, SqlState
from mppsim.executor.windows.frames import find_frames, total_between
from mppsim.executor.windows.layout import Layout
from mppsim.plan.nodes import WindowCall


def _row_number(call: WindowCall, args: Sequence[Vector], layout: Layout) -> Vector:
    return Vector(layout.places - layout.partitions.starts + 1)


def _rank(call: WindowCall, args: Sequence[Vector], layout: Layout) -> Vector:
    return Vector(layout.peers.starts - layout.partitions.starts + 1)


def _dense_rank(call: WindowCall, args: Sequence[Vector], layout: Layout) -> Vector:
    return Vector(layout.peers.numbers - layout.first_peers + 1)


def _percent_rank(call: WindowCall, args: Sequence[Vector], layout: Layout) -> Vector:
    starts, ends = layout.partitions.starts, layout.partitions.ends
    return Vector((layout.peers.starts - starts) / np.maximum(ends - starts - 1, 1))


def _cume_dist(call: WindowCall, args: Sequence[Vector], layout: Layout) -> Vector:
    starts, ends = layout.partitions.starts, layout.partitions.ends
    return Vector((layout.peers.ends - starts) / (ends - starts))


def _ntile(call: WindowCall, args: Sequence[Vector], layout: Layout) -> Vector:
    starts, ends = layout.partitions.starts, layout.partitions.ends
    argument = layout.argument_at(call, args[0], starts)
    tiles = _positive(argument, "ntile", SqlState.INVALID_ARGUMENT_FOR_NTILE)
    size, longer = np.divmod(ends - starts, tiles)  # the first tiles have one row more
    place = layout.places - starts
    tile = np.maximum(place // (size + 1), (place - longer) // np.maximum(size, 1))
    return Vector(tile + 1, argument.nulls)


def _shifted(call: WindowCall, args: Sequence[Vector], layout: Layout) -> Vector:
    distance = args[1].values.astype(np.int64) if len(args) > 1 else 1
    places = layout.places + (distance if call.function == "lead" else -distance)
    outside = (places < layout.partitions.starts) | (places >= layout.partitions.ends)
    result = _values_at(call, args[0], places, None if args[2:] else outside, layout)
    if len(args) > 2:
        rows = first_rows(len(places)) + np.uint32(len(places)) * outside
        result = concat([result, args[2]]).take(rows)
    return result.with_nulls(either_null(result.nulls, args[1].nulls)) if len(args) > 1 else result


def _in_frame(call: WindowCall, args: Sequence[Vector], layout: Layout) -> Vector:
    stretches = find_frames(call.frame, layout)
    skip = np.zeros(len(layout.places), np.int64)
    if call.function == "last_value":
        skip += total_between(None, stretches) - 1
    elif call.function == "nth_value":
        skip += _positive(args[1], "nth_value", SqlState.INVALID_ARGUMENT_FOR_NTH_VALUE) - 1
    places = np.full(len(layout.places), -1)
    for starts, ends in stretches:
        np.copyto(places, starts + skip, where=(skip >= 0) & (skip < ends - starts))
        skip -= ends - starts
    missing = either_null(places < 0, args[-1].nulls if args[1:] else None)
    return _values_at(call, args[0], places, missing, layout)


def _positive(argument: Vector, function: str, state: SqlState) -> np.ndarray:
    values = argument.values.astype(np.int64)
    if argument.nulls is not None:
        values[argument.nulls] = 1
    if values.min() <= 0:
        raise SqlError(state, f"argument of {function} must be greater than zero")
    return values


def _values_at(
    call: WindowCall,
    argument: Vector,
    places: np.ndarray,
    missing: np.ndarray | None,
    layout: Layout,
) -> Vector:
    result = layout.argument_at(call, argument, places.clip(0, layout.count - 1))
    return result.with_nulls(either_null(result.nulls, missing))


POSITIONAL: dict[str, Callable[[WindowCall, Sequence[Vector], Layout], Vector]] = {
    "row_number": _row_number,
    "rank": _rank,
    "dense_rank": _dense_rank,
    "percent_rank": _percent_rank,
    "cume_dist": _cume_dist,
    "ntile": _ntile,
    "lag": _shifted,
    "lead": _shifted,
    "first_value": _in_frame,
    "last_value": _in_frame,
    "nth_value": _in_frame,
}
