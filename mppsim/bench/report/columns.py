"""A trial's figures: all of them for CSV, and chosen ones for a table."""

from collections.abc import Callable, Sequence
from typing import Any

from mppsim.bench.harness.trials import Row, Trial
from mppsim.bench.report.figures import NOT_APPLICABLE, milliseconds, min_max, size, whole
from mppsim.bench.report.verdict import Comparison

# For each heading, the figure that it shows and its format.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "median": ("median_ms", milliseconds),
    "min-max": ("times", min_max),
    "ratio": ("ratio", "{:.2f}".format),
    "change": ("change", str),
    "first": ("first_ms", milliseconds),
    "planning": ("planning_ms", milliseconds),
    "CPU": ("cpu_ms", milliseconds),
    "memory": ("peak_bytes", size),
    "on links": ("link_bytes", size),
    "filters": ("filter_bytes", size),
    "busiest host": ("busiest_host_bytes", size),
    "exchange": ("exchange_ms", milliseconds),
    "its min-max": ("exchange_times", min_max),
    "one copy": ("one_copy_ms", milliseconds),
    "wait": ("wait_ms", milliseconds),
    "size": ("filter_size", size),
    "pruned": ("rows_pruned", whole),
    "false positives": ("false_positives_and_rate", str),
    "unchecked": ("rows_unchecked", whole),
    "kind": ("kinds", str),
    "topology": ("topology", str),
    "predicted": ("predicted_ms", milliseconds),
    "predicted range": ("predicted_range", min_max),
    "predicted ratio": ("predicted_ratio", "{:.2f}".format),
    "predicted, no filter": ("predicted_no_filter_ms", milliseconds),
    "predicted exchange": ("predicted_exchange_ms", milliseconds),
    "predicted on links": ("predicted_link_bytes", size),
}


def compare(trial: Trial, baseline: Trial, name: str = "") -> Comparison | None:
    both_ran = all(each.times and not each.failure for each in (trial, baseline))
    return Comparison(name, baseline.times, trial.times) if both_ran else None


def figures(trial: Trial, baseline: Trial) -> dict[str, Any]:
    """The columns of the CSV, in order. None stands where a contender does not tell."""
    comparison, inspected, filters = compare(trial, baseline), trial.inspected, trial.filters
    # The rows that an exact filter would have rejected.
    unmatched = inspected.get("false_positives", 0) + inspected.get("rows_pruned", 0)
    sizes = {row["cond"]: row["filter_bytes"] for row in filters}
    return {
        "median_ms": round(trial.median_ms, 3) if trial.times else None,
        "first_ms": round(trial.runs[0].ms, 3) if trial.times else None,
        "runs_ms": " ".join(f"{ms:.3f}" for ms in trial.times),
        **{name: trial.cost(name) for name in ("planning_ms", "link_bytes", "filter_bytes")},
        "exchange_ms": trial.of_filters("exchange_ms", max),
        "cpu_ms": trial.cost("cpu_ms"),
        "rows_pruned": trial.of_filters("rows_pruned"),
        "wait_ms": trial.of_filters("wait_ms", max),
        "failure": trial.failure,
        "ratio": comparison and round(comparison.ratio, 4),
        "measurable": comparison and comparison.is_measurable,
        "peak_bytes": inspected.get("peak_bytes"),
        "kinds": ",".join(dict.fromkeys(row["kind"] or row["state"] for row in filters)),
        "filter_size": sum(sizes.values()) if sizes else None,
        "false_positives": inspected.get("false_positives"),
        "false_positive_rate": inspected["false_positives"] / unmatched if unmatched else None,
        "rows_unchecked": inspected.get("rows_unchecked"),
        "topology": ",".join(dict.fromkeys(filter(None, (row.get("topology") for row in filters)))),
        "busiest_host_bytes": trial.of_filters("busiest_host_bytes", max),
    }


def predicted_figures(trial: Trial, baseline: Trial) -> dict[str, Any]:
    """More columns of the CSV, if there is a target."""
    it, base, unfiltered = trial.prediction, baseline.prediction, trial.unfiltered
    exchanges = [each.exchange_ms for each in it.filters if each.topology] if it else []
    return {
        "target": it and it.target,
        "predicted_ms": it and round(it.ms, 3),
        "predicted_low_ms": it and round(it.low_ms, 3),
        "predicted_high_ms": it and round(it.high_ms, 3),
        "predicted_ratio": it and base and round(it.ms / base.ms, 4),
        "predicted_link_bytes": it and round(it.link_bytes),
        "predicted_exchange_ms": round(max(exchanges), 3) if exchanges else None,
        "predicted_no_filter_ms": unfiltered and round(unfiltered.ms, 3),
    }


def cells(headings: Sequence[str], trial: Trial, baseline: Trial, facts: Row) -> list[str]:
    """`facts`: figures of the whole case. A trial that failed has just one cell."""
    if trial.failure:
        return [f"FAILED: {trial.failure}"]
    values = {**facts, **figures(trial, baseline), "times": trial.times}
    values["exchange_times"] = [f["exchange_ms"] for run in trial.timed_runs for f in run.filters]
    if prediction := trial.prediction:
        values |= predicted_figures(trial, baseline)
        values["predicted_range"] = [prediction.low_ms, prediction.high_ms]
    if trial is baseline:
        values["change"] = "baseline"
    elif not trial.runs:
        values["change"] = "not run"
    elif comparison := compare(trial, baseline):
        values["change"] = comparison.change if values["measurable"] else "no measurable difference"
    if (count := values["false_positives"]) is not None:
        rate = values["false_positive_rate"]
        values["false_positives_and_rate"] = whole(count) + (
            "" if rate is None else f" ({rate:.2%})"
        )
    return [
        NOT_APPLICABLE if values.get(figure) in (None, "", []) else write(values[figure])
        for figure, write in (_COLUMNS[heading] for heading in headings)
    ]
