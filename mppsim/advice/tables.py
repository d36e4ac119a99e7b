"""An answer's figures as tables and sentences, which the terminal and the page both show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mppsim.advice.answer import Answer
from mppsim.advice.comparison import Comparison
from mppsim.advice.subject import Estimate, Ratio
from mppsim.advice.survey import BreakEven, Survey
from mppsim.advice.verdict import Effect, effect_of, winner_of
from mppsim.bench.report.figures import (
    NOT_APPLICABLE,
    duration,
    listed,
    percent,
    size,
    span,
    times,
    whole,
)
from mppsim.prediction.result import FilterOutcome, Prediction
from mppsim.prediction.work import operators
from mppsim.server_plans import PruningRange, pruning_ranges

_MOST_PARTS, _LEAST_SHARE = 8, 0.02
MAP_KEY = (
    "The figure is the best filters' speed-up over no filter. A question mark says that its range"
    " includes 1x: cannot tell."
)
_EVERYWHERE = {
    frozenset({Effect.QUICKER}): "is quicker than no filter",
    frozenset({Effect.SLOWER}): "is slower than no filter",
    frozenset({Effect.SAME}): "changes nothing",
}


class Table(NamedTuple):
    headings: Sequence[str]
    rows: list[list[str]]
    labels: int = 1  # the first so many columns are words


class Part(NamedTuple):
    """Of the critical path."""

    title: str
    source: str  # where its rows start, which tells two motions or joins apart
    limit: str
    ms: float


def headline(answer: Answer) -> str:
    estimate = answer.given.estimate
    what = "the plan as it stands" if answer.is_plan else f"with {answer.given_name}"
    return f"Predicted, {what}: {duration(estimate.ms)} ({_range(estimate)})."


def alternatives(comparison: Comparison) -> Table:
    rows = []
    for variant in comparison.variants:
        estimate, speed_up = variant.estimate, comparison.speed_up(variant)
        change = [NOT_APPLICABLE] * 2
        if variant is comparison.unfiltered:
            change = ["", "baseline"]
        elif speed_up:
            change = [_with_range(speed_up), effect_of(speed_up)]
        traffic = [size(estimate.likely.link_bytes), str(len(estimate.likely.filters))]
        rows.append([variant.name, duration(estimate.ms), _range(estimate), *traffic, *change])
    return Table(["", "predicted", "range", "on links", "filters", "speed-up", "change"], rows)


def parts_of(prediction: Prediction) -> list[Part]:
    """The largest first, and the small ones as one."""
    critical = sorted(
        (each for each in prediction.timeline if each.is_critical),
        key=lambda each: each.end_ms - each.start_ms,
    )
    longest = {number: each for each in critical for number in each.operators}
    parts = [
        Part(each.title, "", each.bound_by, each.end_ms - each.start_ms)
        for each in critical
        if not each.operators
    ]
    for each in operators(*prediction.work.steps):
        if pipeline := longest.get(each.number):
            source = "" if pipeline.title == each.title else pipeline.title
            ms = prediction.operators[each.number].critical_ms
            parts.append(Part(each.title, source, pipeline.bound_by, ms))
    parts.sort(key=lambda part: -part.ms)
    shown = [part for part in parts[:_MOST_PARTS] if part.ms >= _LEAST_SHARE * prediction.ms]
    rest = prediction.ms - sum(part.ms for part in shown)
    return shown + [Part("the rest", "", "", rest)] * (rest >= prediction.ms / 1000)


def where_it_goes(prediction: Prediction) -> Table:
    rows = [
        [part.title, part.source, part.limit, duration(part.ms), f"{part.ms / prediction.ms:.0%}"]
        for part in parts_of(prediction)
    ]
    return Table(["", "fed by", "limited by", "predicted", "share"], rows, labels=3)


def filters_of(estimate: Estimate) -> Table:
    ranges = pruning_ranges(estimate.cases) if estimate.extremes else {}
    rows = [
        [
            each.target,
            each.source,
            each.topology or "local",
            each.kind if each.state in ("local", "delivered") else each.state,
            whole(each.rows_checked),
            _pruned(each, ranges.get(each.number)),
            size(each.filter_bytes),
            duration(each.exchange_ms) if each.topology else NOT_APPLICABLE,
        ]
        for each in estimate.likely.filters
    ]
    headings = ["thins", "by the keys of", "topology", "kind", "rows", "pruned", "size", "exchange"]
    return Table(headings, rows, labels=4)


def pruned_percent(share: float) -> str:
    """Rounding must not say that no row is left."""
    return ">99.9%" if 0.999 < share < 1 else percent(share)


def _pruned(likely: FilterOutcome, bounds: PruningRange | None) -> str:
    share = pruned_percent(likely.rows_pruned / (likely.rows_checked or 1))
    between = span([bounds.low_share, bounds.high_share], pruned_percent) if bounds else share
    return share if between == share else f"{share} ({between})"


def curve(survey: Survey) -> Table:
    rows = []
    for (value,), comparison in survey.points.items():
        unfiltered = comparison.unfiltered
        row = [value or "''", duration(unfiltered.estimate.ms) if unfiltered else NOT_APPLICABLE]
        for variant in map(comparison.named, survey.contenders):
            speed_up = comparison.speed_up(variant)
            row.append(duration(variant.estimate.ms) if variant else NOT_APPLICABLE)
            row.append(_marked(speed_up) if speed_up else NOT_APPLICABLE)
        rows.append(row)
    columns = [heading for name in survey.contenders for heading in (name, "speed-up")]
    return Table([survey.axes[0].setting, "no filter", *columns], rows)


def map_of(survey: Survey) -> list[list[tuple[str, str]]]:
    """A row for each value of the first setting."""
    down, across = survey.axes
    return [[_winning(survey.points[a, b]) for b in across.values] for a in down.values]


def _winning(comparison: Comparison) -> tuple[str, str]:
    """The winner's name, and the speed-up of the best filters."""
    if not (winner := winner_of(comparison)):
        return "", NOT_APPLICABLE
    speed_up = comparison.speed_up(winner.best_filtered)
    return winner.variant.name, _marked(speed_up) if speed_up else "1x"


def findings(survey: Survey) -> Iterator[str]:
    """Of a curve: for each contender, its break-even points or why it has none."""
    for name in survey.contenders if len(survey.axes) == 1 else ():
        effects = {value: effect_of(ratio) for (value,), ratio in survey.speed_ups(name).items()}
        turns = [_break_even(each) for each in survey.break_evens if each.contender == name]
        own = [f"Break-even for {name}: {'; '.join(turns)}."] if turns else []
        if not own and effects:
            how = _EVERYWHERE.get(frozenset(effects.values()))
            own = [f"No break-even point for {name}{f': it {how} throughout' if how else ''}."]
        unclear = [value for value, effect in effects.items() if effect is Effect.UNCLEAR]
        own += [f"Cannot tell it from no filter at {listed(unclear, 'or')}."] if unclear else []
        yield from filter(None, [" ".join(own)])


def _break_even(it: BreakEven) -> str:
    if it.value is None:
        good, bad = it.between if it.pays_before else reversed(it.between)
        return f"pays at {it.setting} = {good}, but not at {bad}"
    return f"pays {'up to' if it.pays_before else 'from'} about {it.setting} = {it.value}"


def _with_range(speed_up: Ratio) -> str:
    likely, bounds = times(speed_up.likely), span(speed_up, times)
    return likely if bounds == likely else f"{likely} ({bounds})"


def _marked(speed_up: Ratio) -> str:
    return times(speed_up.likely) + "?" * (effect_of(speed_up) is Effect.UNCLEAR)


def _range(estimate: Estimate) -> str:
    return f"{duration(estimate.low_ms)} to {duration(estimate.high_ms)}"
