"""A sweep's trials as a table and as rows of CSV."""

from collections.abc import Callable, Sequence

from mppsim.bench.report import format_bytes, format_ms, format_spread, timing_columns
from mppsim.bench.sweep_trials import Trial
from mppsim.bench.verdict import Comparison

_HEADINGS = (
    *("median", "min-max", "CPU", "memory", "on links", "filters", "size", "pruned"),
    *("false positives", "unchecked", "kind", "change"),
)
_WORDS = 2  # the last columns, which are aligned left


def format_table(trials: Sequence[Trial]) -> str:
    """The first trial is the baseline."""
    names = list(trials[0].combination)
    rows = [[*names, *_HEADINGS]]
    for trial in trials:
        figures = [""] * len(_HEADINGS) if trial.timing.failure else _figures(trial, trials[0])
        rows.append([*(value or "''" for value in trial.combination.values()), *figures])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = "<" * len(names) + ">" * (len(_HEADINGS) - _WORDS) + "<" * _WORDS
    lines = [
        "  ".join(
            f"{cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True)
        ).rstrip()
        for row in rows
    ]
    for number, trial in enumerate(trials, 1):
        if fault := trial.timing.failure or trial.difference:
            lines[number] += f"  FAILED: {fault}"
    return "\n".join(lines)


def csv_row(trial: Trial, baseline: Trial) -> dict[str, object]:
    comparison = _comparison(trial, baseline)
    return {
        **trial.combination,
        **timing_columns(trial.timing),
        "failure": trial.timing.failure or trial.difference,
        "ratio": comparison and round(comparison.ratio, 4),
        "measurable": comparison and comparison.is_measurable,
        "peak_bytes": trial.peak_bytes,
        "kinds": _kinds(trial),
        "filter_size": _size(trial),
        "false_positives": trial.audit.get("false_positives"),
        "false_positive_rate": trial.false_positive_rate,
        "rows_unchecked": trial.audit.get("rows_unchecked"),
    }


def _figures(trial: Trial, baseline: Trial) -> list[str]:
    timing, audit, rate = trial.timing, trial.audit, trial.false_positive_rate
    count = "{:,.0f}".format
    return [
        format_ms(timing.median_ms),
        format_spread(timing.warm_ms),
        _shown(timing.counter("cpu_ms"), format_ms),
        _shown(trial.peak_bytes, format_bytes),
        _shown(timing.counter("link_bytes"), format_bytes),
        _shown(timing.counter("filter_bytes"), format_bytes),
        _shown(_size(trial), format_bytes),
        _shown(audit.get("rows_pruned"), count),
        _shown(audit.get("false_positives"), count) + ("" if rate is None else f" ({rate:.2%})"),
        _shown(audit.get("rows_unchecked"), count),
        _kinds(trial) or "-",
        _change(trial, baseline),
    ]


def _shown(value: float | None, format: Callable[[float], str]) -> str:
    return "-" if value is None else format(value)


def _kinds(trial: Trial) -> str:
    """Where no filter came, the reason."""
    return ",".join(dict.fromkeys(row["kind"] or row["state"] for row in trial.filters))


def _size(trial: Trial) -> int | None:
    sizes = {row["cond"]: row["filter_bytes"] for row in trial.filters}
    return sum(sizes.values()) if sizes else None


def _comparison(trial: Trial, baseline: Trial) -> Comparison | None:
    if trial.timing.failure or baseline.timing.failure:
        return None
    return Comparison("", baseline.timing.warm_ms, trial.timing.warm_ms)


def _change(trial: Trial, baseline: Trial) -> str:
    if trial is baseline:
        return "baseline"
    if (comparison := _comparison(trial, baseline)) is None:
        return "-"
    return comparison.change if comparison.is_measurable else "no measurable difference"
