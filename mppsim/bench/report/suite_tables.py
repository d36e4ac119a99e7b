"""A suite's results in the three parts that Anser's experiments ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

from mppsim.bench.report.figures import milliseconds, whole, with_spread
from mppsim.bench.report.markdown import escape, table
from mppsim.bench.report.verdict import MOST_LOSS, Comparison


@dataclass(frozen=True)
class QueryResult:
    times: Comparison  # named after the query
    is_injected: bool  # its plan has a filter
    wait_ms: float | None = None  # this and the next are the variant's, if its server tells
    rows_pruned: float | None = None


def three_parts(results: Sequence[QueryResult]) -> str:
    injected = [result for result in results if result.is_injected]
    others = [result.times for result in results if not result.is_injected]
    headings = ("Query", "Baseline, ms", "Variant, ms", "Change", "Wait, ms", "Rows pruned")
    return "\n\n".join(
        [
            f"**1. Injected queries:** {len(injected)} of {len(results)}.",
            *([table(headings, map(_detail, injected))] if injected else []),
            f"**2. Other queries:** {_safety_check(others)}",
            f"**3. Summary:** {_summary([result.times for result in results])}",
        ]
    )


def suite_classes(name: str, results: Sequence[QueryResult]) -> list[Comparison]:
    """The injected queries and the others, as the geometric mean of each pass over them."""
    classes = []
    for label, is_injected in (("injected queries", True), ("other queries", False)):
        if group := [result.times for result in results if result.is_injected == is_injected]:
            baseline = _mean_of_each_pass([times.baseline for times in group])
            variant = _mean_of_each_pass([times.variant for times in group])
            classes.append(Comparison(f"{name}, {label}", baseline, variant))
    return classes


def _mean_of_each_pass(queries: Sequence[Sequence[float]]) -> list[float]:
    return [geometric_mean(times) for times in zip(*queries, strict=True)]


def _detail(result: QueryResult) -> list[str]:
    times = result.times
    return [
        escape(times.name),
        with_spread(times.baseline),
        with_spread(times.variant),
        times.change,
        "" if result.wait_ms is None else milliseconds(result.wait_ms),
        "" if result.rows_pruned is None else whole(result.rows_pruned),
    ]


def _safety_check(others: Sequence[Comparison]) -> str:
    if not others:
        return "none."
    outside = [times for times in others if abs(times.ratio - 1) > MOST_LOSS]
    worst = max(others, key=lambda times: times.ratio)
    return (
        f"{len(outside)} of {len(others)} differ by over {MOST_LOSS:.0%}, "
        f"{sum(times.is_measurable for times in outside)} of them beyond the spread. "
        f"The worst is {escape(worst.name)}, at {worst.change}."
    )


def _summary(queries: Sequence[Comparison]) -> str:
    sides = [median(one.baseline) for one in queries], [median(one.variant) for one in queries]
    sums, means = ([combine(side) for side in sides] for combine in (sum, geometric_mean))
    total, mean = (" to ".join(map(milliseconds, pair)) for pair in (sums, means))
    change = f"{means[1] / means[0] - 1:+.1%}"
    return f"the total goes from {total} ms, and the geometric mean from {mean} ms ({change})."
