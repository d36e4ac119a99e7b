"""When should a producer stop building a filter?"""

from collections.abc import Sequence
from functools import partial
from statistics import geometric_mean, median

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import milliseconds, number, percent, size, span
from mppsim.bench.report.markdown import table
from mppsim.bench.report.verdict import Comparison
from mppsim.experiments.findings import Findings
from mppsim.experiments.joins import false_positive_rates, link_word
from mppsim.experiments.journal import distinct, middle, where
from mppsim.experiments.lab import Lab
from mppsim.experiments.plots import draw_lines
from mppsim.experiments.task import BASELINE, Task
from mppsim.experiments.tasks.abandon_builds import UNDERESTIMATES, one_hot_segment, signals

_CANDIDATES = {
    "core rule": {"anser.abandon": "core"},
    "later Anser": {"anser.abandon": "anser"},
    "our rule": {"anser.abandon": "adaptive"},
}
_TRIGGERS = {
    "rows_per_estimate": "Rows over the estimate",
    "rows_per_bit": "Rows over bits",
    "build_ms": "Build time, ms",
    "density": "Density",
    "density_to_the_k": "Density to the power k",
}


def study(lab: Lab) -> None:
    probes, largest = lab.scope.probes // 4, max(lab.scope.build_keys)
    for rows in (largest // 64, largest // 16, largest // 4, largest):
        lab.once(lab.journal(TASK.name, "triggers"), f"{rows} rows", partial(signals, rows, probes))
    for segments in (4, 16):
        measure = partial(one_hot_segment, segments, probes, probes)
        lab.once(lab.journal(TASK.name, "skew"), f"{segments} segments", measure)


def figures(findings: Findings) -> dict[str, object]:
    builds = findings.rows("triggers")
    thresholds = {name: _best_threshold(builds, column) for column, name in _TRIGGERS.items()}
    best = min(thresholds, key=lambda name: sum(thresholds[name][1:]))
    headings = ["Trigger", "Fires above", "Useful ones dropped", "Useless ones kept"]
    return {
        "effect": _effect(findings),
        "best_trigger": best.lower(),
        "misjudged": sum(thresholds[best][1:]),
        "builds": len(builds),
        "useless": sum(map(_is_useless, builds)),
        "outcomes": _outcomes(findings),
        "triggers": table(headings, [[n, *map(number, found)] for n, found in thresholds.items()]),
        "skew": _skew(findings),
        "wrong_decisions": _wrong_decisions(findings),
        "times_plot": _plot(findings),
    }


def _is_useless(row: Row) -> bool:
    return bool(row["false_positive_rate"] > 0.5)


def _effect(findings: Findings) -> str:
    worst = UNDERESTIMATES[-1]
    pairs = [p for p in findings.pairs(findings.winner) if p.variant["underestimate"] == worst]
    fired = [pair for pair in pairs if pair.variant["states"] == "abandoned"]
    if not fired:
        return f"It does not fire even with an estimate {worst} times too low."
    return (
        f"With an estimate {worst} times too low it gives up in {len(fired)} of {len(pairs)} "
        f"cells, and changes their time by {geometric_mean(p.times.ratio for p in fired) - 1:+.0%} "
        "against `classic`, which keeps the filter. Planning no filter changes it by "
        f"{findings.no_filter_ratio(fired) - 1:+.0%}."
    )


def _outcomes(findings: Findings) -> str:
    lines = []
    for keys in distinct(findings.sweep, "build_keys"):
        for times in UNDERESTIMATES:
            rows = where(findings.sweep, build_keys=keys, underestimate=times)
            kept = where(rows, variant=BASELINE)
            lines.append(
                [
                    number(keys),
                    f"{times}x",
                    size(middle(kept, "filter_bytes")),
                    percent(middle(kept, "density")),
                    span(false_positive_rates(kept), percent),
                    *(
                        f"{len(where(rows, variant=name, states='abandoned'))} of {len(kept)}"
                        for name in findings.task.candidates
                    ),
                ]
            )
    headings = [
        "Keys",
        "Of the estimate",
        "Filter",
        "Bits set",
        "False positives",
        *findings.task.candidates,
    ]
    return table(headings, lines, 2)


def _best_threshold(builds: Sequence[Row], column: str) -> tuple[float, int, int]:
    """The value to fire above, the useful filters it drops and the useless ones it keeps."""
    judged = [(row[column], _is_useless(row)) for row in builds]
    options = [
        (
            limit,
            sum(value > limit and not is_useless for value, is_useless in judged),
            sum(value <= limit and is_useless for value, is_useless in judged),
        )
        for limit, _ in judged
    ]
    return min(options, key=lambda option: (option[1] + option[2], option[1]))


def _skew(findings: Findings) -> str:
    columns = {
        "pruned_by_union": "Its part is ORed in",
        "pruned_without_hot_partition": "Only its partition is given up",
        "lost_without_hot_part": "Its keys lost if its part is left out",
    }
    lines = [
        [number(row["segments"]), f"{row['underestimate']:g}x", *(percent(row[c]) for c in columns)]
        for row in findings.rows("skew")
    ]
    return table(["Segments", "Its keys", *columns.values()], lines, 2)


def _wrong_decisions(findings: Findings) -> str:
    always = findings.against_no_filter(BASELINE)
    kinds = {
        "Giving up a filter that pays, before any work": [
            Comparison(times.name, times.variant, times.baseline)
            for _, times in always
            if times.gains
        ],
        "Keeping a full filter": [times for row, times in always if _is_useless(row)],
        "Keeping a sound filter that does not pay": [
            times for row, times in always if times.regresses and not _is_useless(row)
        ],
    }
    for name in findings.task.candidates:
        kinds[f"Work done before {name} gives up"] = [
            times for row, times in findings.against_no_filter(name) if row["states"] == "abandoned"
        ]
    lines = [[kind, len(found), *_losses(found)] for kind, found in kinds.items()]
    return table(["Mistake", "Classes", "Median loss", "Worst loss", "Worst, ms"], lines)


def _losses(comparisons: Sequence[Comparison]) -> list[str]:
    if not comparisons:
        return ["-"] * 3
    ratios = [comparison.ratio for comparison in comparisons]
    lost_ms = max(median(c.variant) - median(c.baseline) for c in comparisons)
    return [f"{median(ratios) - 1:+.0%}", f"{max(ratios) - 1:+.0%}", milliseconds(lost_ms)]


def _plot(findings: Findings) -> str:
    largest = max(distinct(findings.sweep, "build_keys"))
    panels = {}
    for link in distinct(findings.sweep, "link"):
        rows = where(findings.sweep, build_keys=largest, link=link)
        lines = {}
        for name in distinct(rows, "variant"):
            own = where(rows, variant=name)
            lines[name] = [
                (
                    times,
                    geometric_mean(r["median_ms"] for r in where(own, underestimate=times) or own),
                )
                for times in UNDERESTIMATES
            ]
        panels[f"{number(largest)} keys, {link_word(link)}"] = lines
    path = findings.directory / "times.png"
    return draw_lines(path, panels, "Keys over the estimate", "Query, ms (geometric mean)")


TASK = Task(
    name="abandon",
    setting="anser.abandon",
    changes=_CANDIDATES,
    resource="wire_bytes",
    underestimates=UNDERESTIMATES,
)
