"""`--vary`: the comparison at each value of one setting, or at each pair of values of two."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mppsim.advice.axes import Axis
from mppsim.advice.comparison import Comparer, Comparison, is_about_filters
from mppsim.advice.subject import Ratio
from mppsim.advice.verdict import Effect, effect_of, winner_of, winner_on_server
from mppsim.bench.workloads.sweep_grid import Grid
from mppsim.errors import invalid_parameter

_MOST_POINTS = 1000
WITH_FILTERS = "filters"  # the one contender, where the filters' own settings are varied
Point = tuple[str, ...]  # a value of each axis


class BreakEven(NamedTuple):
    contender: str
    setting: str
    between: tuple[str, str]  # two neighbours among the given values
    value: str | None  # None if the setting is not a number
    pays_before: bool


@dataclass(frozen=True)
class Survey:
    axes: list[Axis]
    contenders: list[str]  # besides the run with no filter
    points: dict[Point, Comparison]
    break_evens: list[BreakEven]
    notes: list[str]

    def speed_ups(self, contender: str) -> dict[Point, Ratio]:
        """Over no filter, wherever both could be predicted."""
        found = {point: each.speed_up(each.named(contender)) for point, each in self.points.items()}
        return {point: speed_up for point, speed_up in found.items() if speed_up}


def check_grid(grid: Grid) -> None:
    if len(grid.values) > 2:
        raise invalid_parameter("--vary takes one setting, for a curve, or two, for a map")
    if (points := math.prod(map(len, grid.values.values()))) > _MOST_POINTS:
        raise invalid_parameter(f"--vary gives {points:,} points; the most is {_MOST_POINTS:,}")


def survey(comparer: Comparer, grid: Grid, advance: Callable[[int], None]) -> Survey:
    axes = [Axis(*each) for each in grid.values.items()]
    contenders: dict[str, dict[str, str]] = {WITH_FILTERS: {}}
    notes = []
    if not any(map(is_about_filters, grid.values)):
        contenders = _shortlist(comparer, axes)
        if left_out := [name for name in comparer.contenders if name not in contenders]:
            ends = "either end" if len(axes) == 1 else "any corner"
            notes.append(
                f"Not tried at every point, since none clearly wins at {ends}: "
                f"{', '.join(left_out)}. Name one with --against to keep it."
            )
    points = {}
    for point in itertools.product(*(axis.values for axis in axes)):
        points[point] = comparer.at(dict(zip(grid.values, point, strict=True)), contenders)
        advance(1)
    break_evens = [
        found
        for name, own in contenders.items()
        if len(axes) == 1
        for found in _break_evens(comparer, axes[0], name, own)
    ]
    return Survey(axes, list(contenders), points, break_evens, notes)


def _shortlist(comparer: Comparer, axes: list[Axis]) -> dict[str, dict[str, str]]:
    """Every strategy at every point would take several times as long, and crowd the picture."""
    kept, settings = {comparer.own_name, *comparer.asked_for}, [axis.setting for axis in axes]
    for corner in itertools.product(*((axis.values[0], axis.values[-1]) for axis in axes)):
        point = dict(zip(settings, corner, strict=True))
        comparison = comparer.at(point, comparer.contenders)
        own = comparison.named(comparer.own_name)
        for winner in (winner_of(comparison), winner_on_server(comparison)):
            if winner and (best := winner.best_filtered):
                gain = own and effect_of(best.estimate.speed_up(own.estimate))
                if own is comparison.unfiltered or winner.effect is gain is Effect.QUICKER:
                    kept.add(best.name)
    return {name: own for name, own in comparer.contenders.items() if name in kept}


def _break_evens(
    comparer: Comparer, axis: Axis, name: str, own: dict[str, str]
) -> Iterator[BreakEven]:
    def pays(value: str) -> bool | None:
        """None if there is no prediction. A variant that places no filter does not pay."""
        comparison = comparer.at({axis.setting: value}, {name: own})
        speed_up = comparison.speed_up(comparison.named(name))
        return speed_up.likely > 1 if speed_up else None

    known = [value for value in axis.values if pays(value) is not None]
    for before, after in itertools.pairwise(known):
        if (pays_before := bool(pays(before))) == pays(after):
            continue
        low, high = before, after
        while (middle := axis.between(low, high)) and pays(middle) is not None:
            low, high = (middle, high) if pays(middle) == pays_before else (low, middle)
        value = (low if pays_before else high) if axis.is_numeric else None
        yield BreakEven(name, axis.setting, (before, after), value, pays_before)
