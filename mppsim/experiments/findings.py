"""The decision rule, applied to a task's journals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from statistics import geometric_mean

import msgspec

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.suite_tables import QueryResult, suite_classes
from mppsim.bench.report.verdict import LEAST_GAIN, MOST_LOSS, Comparison, Verdict
from mppsim.experiments.journal import Journal, distinct, where
from mppsim.experiments.scope import Scope
from mppsim.experiments.task import BASELINE, NO_FILTER, Task

SWEEP, CONFIRMATION, SUITE = "join", "join-confirmed", "tpcds"  # journals
RECORD = "setup.json"
ADOPT, CONDITIONAL, REJECT = "Adopt", "Adopt with conditions", "Reject"
# What a planner knows of a join before it runs, and so can make a condition of.
_FORESEEABLE = ("build_keys", "link", "shape", "match_percent")


@dataclass(frozen=True)
class Record:
    scope: Scope
    segments: int
    environment: dict[str, str]
    begun: date
    ray_nodes: int = 0
    added: dict[str, dict[str, str]] = field(default_factory=dict)  # the user's candidates


@dataclass(frozen=True)
class Pair:
    """One workload class of Level 2, under the baseline and under a candidate."""

    baseline: Row
    variant: Row
    times: Comparison


@dataclass(frozen=True)
class Decision:
    word: str
    verdict: Verdict
    factor: str = ""  # with conditions: the rule holds where this column has one of `values`
    values: Sequence[object] = ()


class Findings:
    def __init__(self, task: Task, root: Path) -> None:
        self.task = task
        self.directory = root / task.name
        self.record = msgspec.json.decode((self.directory / RECORD).read_bytes(), type=Record)
        self.sweep = self.rows(SWEEP)
        self.suite = self.rows(SUITE)
        self._plain = {r["case"]: times_of(r) for r in where(self.sweep, variant=NO_FILTER.name)}

    def rows(self, journal: str) -> list[Row]:
        return Journal(self.directory / f"{journal}.csv").rows()

    def pairs(
        self, candidate: str, rows: Sequence[Row] | None = None, note: str = ""
    ) -> list[Pair]:
        rows = self.sweep if rows is None else rows
        baselines = {(r["case"], r["underestimate"]): r for r in where(rows, variant=BASELINE)}
        pairs = []
        for row in where(rows, variant=candidate):
            baseline = baselines[row["case"], row["underestimate"]]
            times = Comparison(self.class_name(row) + note, times_of(baseline), times_of(row))
            pairs.append(Pair(baseline, row, times))
        return pairs

    def against_no_filter(self, name: str) -> list[tuple[Row, Comparison]]:
        return [
            (row, Comparison(self.class_name(row), self._plain[row["case"]], times_of(row)))
            for row in where(self.sweep, variant=name)
        ]

    def class_name(self, row: Row) -> str:
        is_varied = len(self.task.underestimates) > 1
        return f"{row['case']}, {row['underestimate']:g}x" if is_varied else str(row["case"])

    def no_filter_ratio(self, pairs: Sequence[Pair]) -> float:
        """The time without any filter over the baseline's, in the classes of `pairs`."""
        return geometric_mean(
            Comparison("", pair.times.baseline, self._plain[pair.baseline["case"]]).ratio
            for pair in pairs
        )

    def mean_ratio(self, candidate: str) -> float:
        return geometric_mean(pair.times.ratio for pair in self.pairs(candidate))

    @cached_property
    def winner(self) -> str:
        """By the sweep alone: of the candidates with the best verdict, the fastest."""

        def rank(name: str) -> tuple[int, float]:
            word = decide(self.pairs(name)).word
            return (ADOPT, CONDITIONAL, REJECT).index(word), self.mean_ratio(name)

        return min(self.task.candidates, key=rank)

    @cached_property
    def confirmed(self) -> list[Pair]:
        note = f" at {self.record.scope.confirming_rows:,} rows"
        return self.pairs(self.winner, self.rows(CONFIRMATION), note)

    def queries(self, baseline: str, variant: str) -> list[QueryResult]:
        results = []
        pairs = zip(*(where(self.suite, variant=name) for name in (baseline, variant)), strict=True)
        for before, after in pairs:
            times = Comparison(after["case"], times_of(before), times_of(after))
            figures = (after["wait_ms"], after["rows_pruned"]) if after["filters"] else ()
            results.append(QueryResult(times, after["filters"] > 0, *figures))
        return results

    @cached_property
    def decision(self) -> Decision:
        """On the winner, from all three sets of runs."""
        classes = suite_classes("TPC-DS", self.queries(BASELINE, self.winner))
        is_correct = not any(row["wrong_answer"] for row in self.suite)
        return decide([*self.pairs(self.winner), *self.confirmed], classes, is_correct)

    @property
    def false_negatives(self) -> int:
        rows = [*self.sweep, *self.rows(CONFIRMATION)]
        return int(sum(abs(row["false_negatives"]) for row in rows))

    def ns_per_row(self, pair: Pair, milliseconds: float) -> float:
        """A time of the whole query, shared among the probe rows of one segment."""
        return float(milliseconds * 1e6 * self.record.segments / pair.baseline["probe_rows"])

    def break_even(self, column: str) -> tuple[float, Pair]:
        """The most that a probe row may cost for what the winner saves of `column` to be 5%."""
        pairs = self.pairs(self.winner)
        pair = max(pairs, key=lambda pair: _saved(pair, column) / pair.baseline["median_ms"])
        return self.ns_per_row(pair, _saved(pair, column) / LEAST_GAIN), pair

    def survivor_limit(self) -> tuple[float, Pair] | None:
        """How much dearer a row that passes may be before the winner loses 2% in one more class."""
        limits = []
        for pair in self.pairs(self.winner):
            before, after = (
                r["probe_rows"] - r["rows_pruned"] for r in (pair.baseline, pair.variant)
            )
            slack_ms = (1 + MOST_LOSS) * pair.baseline["median_ms"] - pair.variant["median_ms"]
            more_rows = (after - (1 + MOST_LOSS) * before) / self.record.segments
            if slack_ms > 0 and more_rows > 0:
                limits.append((slack_ms * 1e6 / more_rows, pair))
        return min(limits, key=lambda limit: limit[0], default=None)


def times_of(row: Row) -> list[float]:
    return [float(text) for text in row["runs_ms"].split()]


def _saved(pair: Pair, column: str) -> float:
    return float(pair.baseline[column] - pair.variant[column])


def decide(
    pairs: Sequence[Pair], suite: Sequence[Comparison] = (), is_correct: bool = True
) -> Decision:
    """Conditions are the values of one foreseeable factor under which no class regresses."""
    is_correct = is_correct and not any(pair.variant["false_negatives"] for pair in pairs)
    verdict = Verdict([*(pair.times for pair in pairs), *suite], is_correct)
    if verdict.adopts:
        return Decision(ADOPT, verdict)
    best, most_gains = Decision(REJECT, verdict), 0
    for factor in _FORESEEABLE:
        unsafe = {pair.baseline[factor] for pair in pairs if pair.times.regresses}
        safe = [pair for pair in pairs if pair.baseline[factor] not in unsafe]
        narrowed = Verdict([*(pair.times for pair in safe), *suite], is_correct)
        if safe and narrowed.adopts and len(narrowed.gains) > most_gains:
            values = distinct((pair.baseline for pair in safe), factor)
            best, most_gains = Decision(CONDITIONAL, verdict, factor, values), len(narrowed.gains)
    return best
