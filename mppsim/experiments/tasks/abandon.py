"""When should a producer stop building a filter?"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from statistics import median

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import change, listed, number, percent, size
from mppsim.bench.report.markdown import table
from mppsim.experiments.cells import matrix
from mppsim.experiments.decision import gains, regresses
from mppsim.experiments.findings import Findings
from mppsim.experiments.journal import distinct, grouped, mean_ratio, middle, where
from mppsim.experiments.lab import Lab
from mppsim.experiments.task import NO_FILTER, Task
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
    return {
        "effect": _effect(findings),
        "builds": len(builds),
        "useless": sum(map(_is_useless, builds)),
        **judge_triggers(builds),
        "outcomes": _outcomes(findings),
        "skew": _skew(findings),
        "wrong_decisions": _wrong_decisions(findings),
    }


def _is_useless(row: Row) -> bool:
    return bool(row["false_positive_rate"] > 0.5)


def _effect(findings: Findings) -> str:
    rows = where(findings.predicted, variant=findings.winner.name)
    if not (fired := where(rows, filters_used=0)):
        return "It never fires."
    return (
        f"It gives up in {len(fired)} of {len(rows)} classes of Level 2. That changes their time "
        f"by {change(mean_ratio(fired))} against `classic`, which keeps the filter, and leaves it "
        f"at {change(mean_ratio(fired, 'to_no_filter'))} against planning none."
    )


def _outcomes(findings: Findings) -> str:
    lines, names = [], list(findings.task.candidates)
    for (keys, times), rows in grouped(findings.measured, "build_keys", "underestimate").items():
        for row in where(rows, variant=NO_FILTER.name)[:1]:
            passing = percent(row["false_positive_rate"])
            lines.append([number(keys), NO_FILTER.name, "-", "-", passing, *["-"] * len(names)])
        kept = where(rows, variant=findings.task.baseline)
        shares = (percent(middle(kept, name)) for name in ("density", "false_positive_rate"))
        fates = [
            "kept" if where(rows, variant=n, states="delivered") else "given up" for n in names
        ]
        lines.append(
            [number(keys), f"{times:g}x", size(middle(kept, "filter_bytes")), *shares, *fates]
        )
    headings = ["Keys", "Of the estimate", "Filter", "Bits set", "False positives", *names]
    return table(headings, lines, 2)


def judge_triggers(builds: Sequence[Row]) -> dict[str, str]:
    """Each threshold is fitted on every second size of build, and scored on the other sizes."""
    fitting = distinct(builds, "rows")[1::2]
    fitted, scored = (
        [b for b in builds if (b["rows"] in fitting) == side] for side in (True, False)
    )
    lines, errors = [], {}
    for column, name in _TRIGGERS.items():
        limit = _best_threshold(fitted, column)
        mistakes = _mistakes(scored, column, limit)
        errors[name.lower()] = sum(mistakes)
        lines.append([name, number(limit), sum(_mistakes(fitted, column, limit)), *mistakes])
    fewest = min(errors.values())
    best = [f"*{name}*" for name, count in errors.items() if count == fewest]
    tally = f"{fewest} of {len(scored)} builds that no threshold was fitted on"
    if len(best) == len(errors):
        sentence = f"These builds do not tell the triggers apart: each misjudges {tally}."
    elif len(best) > 1:
        sentence = f"Of the triggers, {listed(best, 'and')} tie for best: each misjudges {tally}."
    else:
        sentence = f"The best trigger is {best[0]}, which misjudges {tally}."
    headings = ["Trigger", "Fires above", "Fitted: misjudged", "Scored: useful ones dropped"]
    return {"best_trigger": sentence, "triggers": table([*headings, "Useless ones kept"], lines)}


def _mistakes(builds: Sequence[Row], column: str, limit: float) -> tuple[int, int]:
    """The useful filters that firing above `limit` drops, and the useless ones that it keeps."""
    wrong = [_is_useless(row) for row in builds if (row[column] > limit) != _is_useless(row)]
    return wrong.count(False), wrong.count(True)


def _best_threshold(builds: Sequence[Row], column: str) -> float:
    """Halfway between two values that were seen, or the greatest."""
    values = sorted({row[column] for row in builds})
    limits = [(low + high) / 2 for low, high in pairwise(values)] + values[-1:]
    return float(min(limits, key=lambda limit: sum(_mistakes(builds, column, limit))))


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
    kept = where(findings.predicted, variant=findings.task.baseline)
    losing = [row for row in kept if regresses(row, "to_no_filter")]
    losses = {
        "Planning no filter where it pays": [
            1 / row["to_no_filter"] for row in kept if gains(row, "to_no_filter")
        ],
        "Keeping a full filter": [row["to_no_filter"] for row in kept if _is_useless(row)],
        "Keeping a sound filter that does not pay": [
            row["to_no_filter"] for row in losing if not _is_useless(row)
        ],
    }
    for name in findings.task.candidates:
        fired = where(findings.predicted, variant=name, filters_used=0)
        losses[f"Work done before {name} gives up"] = [row["to_no_filter"] for row in fired]
    lines = [
        [kind, len(found), *(change(pick(found or [math.nan])) for pick in (median, max))]
        for kind, found in losses.items()
    ]
    return table(["Mistake", "Classes", "Median loss", "Worst loss"], lines)


TASK = Task(
    name="abandon",
    setting="anser.abandon",
    changes=_CANDIDATES,
    cases=matrix,
    plot_rows=("rows", "build_keys", "underestimate"),
    underestimates=UNDERESTIMATES,
)
