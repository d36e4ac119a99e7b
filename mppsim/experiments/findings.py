"""What a task's journals say."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import chain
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


@dataclass(frozen=True)
class Judgement:
    """The decision rule, applied to one variant."""

    name: str
    classes: list[Row]
    is_correct: bool  # it changed no answer

    @cached_property
    def decision(self) -> Decision:
        return decide(self.classes) if self.is_correct else Decision(REJECT)

    @cached_property
    def doubtful(self) -> Row | None:
        """The class on which the decision hangs, if it does not hold across the prices' ranges."""
        return deciding_class(self.decision, self.classes) if self.is_correct else None

    @cached_property
    def covered(self) -> list[Row]:
        """The classes that the decision is about: those that meet its condition, or else all."""
        return list(filter(self.decision.covers, self.classes)) or self.classes

    def rank(self) -> tuple[int, bool, float]:
        """Lowest is best: by the verdict, then by whether it holds, then by the total gain."""
        word, gain = self.decision.word, len(self.covered) * math.log(mean_ratio(self.covered))
        is_unsure = word != REJECT and bool(self.doubtful)
        return (ADOPT, CONDITIONAL, REJECT).index(word), is_unsure, gain


class Findings:
    def __init__(self, task: Task, root: Path) -> None:
        self.task, self.directory = task, root / task.name
        self.record = msgspec.json.decode((self.directory / RECORD).read_bytes(), type=Record)
        self.measured, self.predicted = self.rows(MEASURED), self.rows(PREDICTED)
        self.queries = self.rows(PRICED)
        # By suite, what its queries did here.
        self.counted = {key: Journal(root / self.counted_file(key)).rows for key in task.suites}
        self.candidates = [self.judge(name) for name in task.candidates]
        self.winner = min(self.candidates, key=Judgement.rank)

    def rows(self, journal: str) -> list[Row]:
        return Journal(self.directory / f"{journal}.csv").rows

    def schema(self, suite: str) -> str:
        return self.record.counted.get(suite, ROLES[suite].shipped)

    def scale(self, suite: str) -> float:
        """From its schema's name, such as job_sf0_3."""
        return float(self.schema(suite).partition("_sf")[2].replace("_", "."))

    def counted_file(self, suite: str) -> str:
        """From the report's own folder."""
        return f"{COUNTED}/{suite}-{self.schema(suite)}.csv"

    @cached_property
    def injected(self) -> list[Row]:
        """The queries in which some variant has a filter, of the suites that verdicts rest on."""
        cases = {row["case"] for row in self.queries if row["filters"]}
        return [r for r in self.queries if r["case"] in cases and not ROLES[r["suite"]].only_on]

    def judge(self, name: str) -> Judgement:
        classes = where(self.predicted, variant=name) + self.suite_classes(name)
        return Judgement(name, classes, self.is_correct(name))

    def suite_classes(self, name: str) -> list[Row]:
        """One for each suite and cluster: the geometric mean of the queries that have a filter."""
        rows = where(self.injected, variant=name)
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

    def is_correct(self, name: str) -> bool:
        cases = where(self.measured, variant=name)
        queries = where(chain(*self.counted.values()), variant=name)
        lost_rows = any(row["false_negatives"] for row in cases)
        return not (lost_rows or any(row["wrong_answer"] for row in queries))
