"""What a task's journals say."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import msgspec

from mppsim.bench.harness.trials import Row
from mppsim.experiments.cases import MEASURED, PREDICTED
from mppsim.experiments.decision import ADOPT, CONDITIONAL, REJECT, Decision, decide, deciding_class
from mppsim.experiments.journal import Journal, grouped, mean_ratio, where
from mppsim.experiments.scope import Cluster, Scope
from mppsim.experiments.suites import COUNTED, PRICED, ROLES
from mppsim.experiments.task import Task

RECORD = "setup.json"


@dataclass(frozen=True)
class Record:
    scope: Scope
    segments: int
    environment: dict[str, str]
    begun: date
    ray_nodes: int
    added: dict[str, dict[str, str]]  # the user's candidates
    counted: dict[str, str]  # the schema of each suite that this run counts itself


def cluster_of(row: Row) -> Cluster:
    return Cluster(int(row["segments"]), int(row["gbit"]))


def clusters_in(rows: Sequence[Row]) -> list[Cluster]:
    return list(dict.fromkeys(map(cluster_of, rows)))


def on(rows: Sequence[Row], cluster: Cluster) -> list[Row]:
    return where(rows, segments=cluster.segments, gbit=cluster.gbit)


class Findings:
    def __init__(self, task: Task, root: Path) -> None:
        self.task, self.directory = task, root / task.name
        self.record = msgspec.json.decode((self.directory / RECORD).read_bytes(), type=Record)
        self.measured, self.predicted = self.rows(MEASURED), self.rows(PREDICTED)
        self.queries = self.rows(PRICED)

    def rows(self, journal: str) -> list[Row]:
        return Journal(self.directory / f"{journal}.csv").rows()

    def schema(self, suite: str) -> str:
        return self.record.counted.get(suite, ROLES[suite].shipped)

    def counted_file(self, suite: str) -> str:
        """From the report's own folder."""
        return f"{COUNTED}/{suite}-{self.schema(suite)}.csv"

    def counted(self, suite: str) -> list[Row]:
        """What the suite's queries did here."""
        return Journal(self.directory.parent / self.counted_file(suite)).rows()

    def classes(self, name: str) -> list[Row]:
        return where(self.predicted, variant=name) + self.suite_classes(name)

    def suite_classes(self, name: str) -> list[Row]:
        """One for each suite and cluster: the geometric mean of the queries that have a filter."""
        rows = [r for r in where(self.queries, variant=name) if not ROLES[r["suite"]].only_on]
        rows = [row for row in rows if row["case"] in self._injected]
        return [
            {
                "case": ROLES[suite].title,
                "suite": suite,
                "segments": segments,
                "gbit": gbit,
                "doubt": Counter(row["doubt"] for row in group).most_common(1)[0][0],
                **{n: mean_ratio(group, n) for n in ("ratio", "low", "high", "to_no_filter")},
                **{n: sum(r[n] for r in group) for n in ("rows_pruned", "baseline_rows_pruned")},
            }
            for (suite, segments, gbit), group in grouped(rows, "suite", "segments", "gbit").items()
        ]

    def decision_on(self, name: str) -> Decision:
        return decide(self.classes(name)) if self.is_correct(name) else Decision(REJECT)

    def is_correct(self, name: str) -> bool:
        ran = [row for suite in self.task.suites for row in self.counted(suite)]
        return not any(row["false_negatives"] for row in where(self.measured, variant=name)) and (
            not any(row["wrong_answer"] for row in where(ran, variant=name))
        )

    @cached_property
    def winner(self) -> str:
        """Of the candidates with the best verdict, one where it holds, and then the fastest."""

        def rank(name: str) -> tuple[int, bool, float]:
            classes, decision = self.classes(name), self.decision_on(name)
            is_unsure = decision.word != REJECT and bool(deciding_class(decision, classes))
            judged = list(filter(decision.covers, classes)) or classes
            gain = len(judged) * math.log(mean_ratio(judged))
            return (ADOPT, CONDITIONAL, REJECT).index(decision.word), is_unsure, gain

        return min(self.task.candidates, key=rank)

    @property
    def also_adopted(self) -> list[str]:
        others = (name for name in self.task.candidates if name != self.winner)
        return [name for name in others if self.decision_on(name).word == ADOPT]

    @cached_property
    def decision(self) -> Decision:
        return self.decision_on(self.winner)

    @cached_property
    def doubtful(self) -> Row | None:
        """The class on which the decision hangs, if it does not hold across the prices' ranges."""
        is_correct = self.is_correct(self.winner)
        return deciding_class(self.decision, self.classes(self.winner)) if is_correct else None

    @cached_property
    def judged(self) -> list[Row]:
        """The winner's classes that its verdict is about."""
        classes = self.classes(self.winner)
        return list(filter(self.decision.covers, classes)) or classes

    @cached_property
    def _injected(self) -> set[str]:
        return {row["case"] for row in self.queries if row["filters"]}
