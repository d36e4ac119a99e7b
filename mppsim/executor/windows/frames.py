"""Which places each row's frame holds."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from mppsim.columns.rows import gather
from mppsim.errors import SqlError, SqlState
from mppsim.executor.expressions import evaluate_constant
from mppsim.executor.windows.layout import Layout
from mppsim.plan.expressions import Expression
from mppsim.plan.nodes import Frame, FrameBound, FrameUnit, Window


class Stretch(NamedTuple):
    """For each place, the places from `starts` to before `ends`. Neither ever falls."""

    starts: np.ndarray
    ends: np.ndarray


def total_between(running: np.ndarray | None, stretches: Sequence[Stretch]) -> np.ndarray:
    """How much a running total grows within the stretches. None counts places."""

    def at(places: np.ndarray) -> np.ndarray:
        return places if running is None else gather(running, places.view(np.uint32))

    return reduce(np.add, [at(ends) - at(starts) for starts, ends in stretches])


def is_whole_partition(frame: Frame, node: Window) -> bool:
    all_peers = not node.order and frame.unit is not FrameUnit.ROWS
    bounds = (frame.start, frame.end)
    return not frame.exclude and all(
        b.offset is None and (b.direction or all_peers) for b in bounds
    )


def find_frames(frame: Frame, layout: Layout) -> list[Stretch]:
    """One stretch, or the pieces that an exclusion leaves of it, in order."""
    starts = _edges(frame.unit, frame.start, False, layout)
    ends = np.maximum(_edges(frame.unit, frame.end, True, layout), starts)
    if not frame.exclude:
        return [Stretch(starts, ends)]
    current = (layout.places, layout.places + 1)
    gap = current if frame.exclude == "current row" else (layout.peers.starts, layout.peers.ends)
    pieces = [(starts, gap[0]), *([current] if frame.exclude == "ties" else []), (gap[1], ends)]
    return [Stretch(low.clip(starts, ends), high.clip(starts, ends)) for low, high in pieces]


def _edges(unit: FrameUnit, bound: FrameBound, is_end: bool, layout: Layout) -> np.ndarray:
    partitions = layout.partitions
    if bound.offset is None:
        if bound.direction:
            return partitions.starts if bound.direction < 0 else partitions.ends
        if unit is FrameUnit.ROWS:
            return layout.places + is_end
        return layout.peers.ends if is_end else layout.peers.starts
    if unit is FrameUnit.RANGE:
        return layout.range_edges(bound.offset, is_end)
    shift = bound.direction * _distance(bound.offset, is_end, layout) + is_end
    if unit is FrameUnit.ROWS:
        edges = layout.places + shift
    else:
        edges = layout.peers.edges.take(layout.peers.numbers + shift, mode="clip")
    return edges.clip(partitions.starts, partitions.ends)


def _distance(offset: Expression, is_end: bool, layout: Layout) -> int:
    distance = evaluate_constant(offset, layout.context)
    name = f"frame {'ending' if is_end else 'starting'} offset"
    if not isinstance(distance, int):
        raise SqlError(SqlState.NULL_VALUE_NOT_ALLOWED, f"{name} must not be null")
    if distance < 0:
        raise SqlError(SqlState.INVALID_PRECEDING_OR_FOLLOWING_SIZE, f"{name} must not be negative")
    return min(distance, layout.count)
