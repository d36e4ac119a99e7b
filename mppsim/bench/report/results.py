"""A benchmark's trials, as a table that grows while it runs, a summary, and rows of CSV."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean, median_high

from mppsim.bench.harness.trials import (
    LONG_MS,
    OUTRUN_AT_FIRST,
    OUTRUN_LATER,
    Assignments,
    Row,
    Trial,
)
from mppsim.bench.report.columns import cells, compare, figures, predicted_figures
from mppsim.bench.report.figures import milliseconds, size
from mppsim.bench.report.text_table import TextTable
from mppsim.prediction.result import Prediction

_COLUMNS = (
    *("median", "min-max", "ratio", "first", "planning"),
    *("on links", "filters", "busiest host", "exchange", "topology"),
)
# By the measured column that they follow.
_PREDICTED = {
    "its min-max": ("predicted exchange", "predicted"),
    "ratio": ("predicted", "predicted range", "predicted ratio"),
}
_MEASURED_HERE = (
    "Only figures marked as predicted are for the target. The others were measured on this "
    "cluster, running the plan that was made for the target."
)
_OUTRUN = (
    f"A peer that takes over {LONG_MS} ms is not repeated once all its runs have taken over "
    f"{OUTRUN_AT_FIRST:g} times another peer's first run, or {OUTRUN_LATER:g} times its slowest "
    "counted one. If it ran only once, that run is given as its median."
)


@dataclass(frozen=True)
class Case:
    """One query on every contender. The first is the baseline."""

    name: str
    trials: Sequence[Trial]
    facts: Row  # the first columns of the CSV
    injected: frozenset[str] = frozenset()  # the contenders that are known to plan a filter
    group: str = ""  # the cases of each are summed up apart

    @property
    def stand_ins(self) -> str:
        """A sentence, if the query reads made-up rows."""
        notice = max(trial.stand_ins for trial in self.trials)
        return notice and f"{notice[0].upper()}{notice[1:]}."

    def cells(self, headings: Sequence[str], trial: Trial) -> list[str]:
        return cells(headings, trial, self.trials[0], self.facts)

    @property
    def failures(self) -> list[Trial]:
        """Nobody asked for the run with no filter, so it may time out; but it must be right."""
        own = [trial for trial in self.trials if trial.failure and not trial.contender.is_peer]
        return [trial for trial in own if trial.is_wrong or not trial.contender.is_reference]


@dataclass
class Results:
    """Its first fields say what was run, for a written report."""

    name: str
    setting: str  # the clusters, the engines and the baseline
    oracle: str = "each other"
    sql: str = ""
    rows: Mapping[str, str] = field(default_factory=dict)  # of each table
    classes: str = ""  # what the decision rule judges; by default a suite's two groups of queries
    scale: float | None = None
    columns: Sequence[str] = _COLUMNS
    labels: Mapping[str, Assignments] = field(default_factory=dict)  # for CSV, by contender
    cases: list[Case] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # the benchmark's own notes

    def start_table(self, cases: Iterable[str], contenders: Iterable[str]) -> None:
        """Takes the names that the rows will have."""
        print(self.setting, end="\n\n")
        self._label_widths = [max(map(len, names)) for names in (cases, contenders)]

    def add(self, case: Case) -> None:
        if not self.cases:  # only now is it known whether there is a target
            if any(trial.prediction for trial in case.trials):
                self.columns = [c for old in self.columns for c in (old, *_PREDICTED.get(old, ()))]
            widths = [13 if "min-max" in heading else 8 for heading in self.columns]
            self._table = TextTable(["", "", *self.columns], 2, self._label_widths + widths)
        self.cases.append(case)
        self._table.print(
            [case.name * (at == 0), trial.contender.name, *case.cells(self.columns, trial)]
            for at, trial in enumerate(case.trials)
        )

    @property
    def predictions(self) -> list[Prediction]:
        return [each.prediction for case in self.cases for each in case.trials if each.prediction]

    def notes(self) -> list[str]:
        """Sentences on the target, on what the model does not know, and on made-up rows."""
        notes, predictions = list(self.remarks), self.predictions
        if targets := list(dict.fromkeys(each.target for each in predictions)):
            more = f"; and {len(targets) - 1} more" * (len(targets) > 1)
            notes += [f"The target is {targets[0]}{more}. {_MEASURED_HERE}"]
        if not all(each.runs or each.failure for case in self.cases for each in case.trials):
            notes += ["A combination is not run if only its target differs and its rows do not."]
        if any(each.is_outrun for case in self.cases for each in case.trials):
            notes += [_OUTRUN]
        notes += [case.stand_ins for case in self.cases if case.stand_ins]
        return list(dict.fromkeys([*notes, *(note for each in predictions for note in each.notes)]))

    def print_notes(self) -> None:
        for note in self.notes():
            print(f"Note: {note}")

    def failures(self) -> list[str]:
        """The cases that a server failed or got wrong."""
        return [case.name for case in self.cases if case.failures]

    def csv_rows(self) -> Iterator[dict[str, object]]:
        """The run with no filter that we added is a column, so that each row was asked for."""
        has_target = bool(self.predictions)
        for case in self.cases:
            added = [t for t in case.trials if t.contender.is_reference and not t.failure]
            for trial in case.trials:
                if not trial.contender.is_reference:
                    name = trial.contender.name
                    yield {
                        **case.facts,
                        **self.labels.get(name, {"contender": name}),
                        **figures(trial, case.trials[0]),
                        "no_filter_ms": round(added[0].median_ms, 3) if added else None,
                        **(predicted_figures(trial, case.trials[0]) if has_target else {}),
                    }

    def print_summary(self) -> None:
        groups = dict.fromkeys(case.group for case in self.cases)
        for group in groups:
            print(f"\n{group}:" if len(groups) > 1 else "")
            replace(self, cases=[c for c in self.cases if c.group == group])._print_totals()
        self.print_notes()

    def _print_totals(self) -> None:
        columns = list(zip(*(case.trials for case in self.cases), strict=True))
        width = max(len(column[0].contender.name) for column in columns)
        for column in columns:
            print(f"{column[0].contender.name:<{width}}  {'; '.join(_totals(column))}")
        for column in columns[1:]:
            self._print_ratios(column[0].contender.name, column, columns[0])
        peers = [column for column in columns if column[0].contender.is_peer]
        if len(peers) > 1:
            fastest = [
                min(row, key=lambda trial: float("inf") if trial.failure else trial.median_ms)
                for row in zip(*peers, strict=True)
            ]
            for column in columns[: -len(peers)]:
                self._print_ratios("Fastest peer", fastest, column)

    def _print_ratios(self, name: str, trials: Sequence[Trial], bases: Sequence[Trial]) -> None:
        compared = map(compare, trials, bases, (case.name for case in self.cases))
        if ratios := sorted((one.ratio, one.name) for one in compared if one):
            mean = geometric_mean(ratio for ratio, _ in ratios)
            ends = [f"{ratio:.2f} ({case})" for ratio, case in (ratios[0], ratios[-1])]
            print(
                f"{name} / {bases[0].contender.name}: geometric mean {mean:.2f} "
                f"of {len(ratios)}, from {ends[0]} to {ends[1]}"
            )


def _totals(trials: Sequence[Trial]) -> Iterator[str]:
    good = [trial for trial in trials if not trial.failure]
    yield f"{len(good)} of {len(trials)} ran"
    if medians := [trial.median_ms for trial in good]:
        yield f"geometric mean {milliseconds(geometric_mean(medians))} ms"
        yield f"total {milliseconds(sum(medians))} ms"
    if planning := [ms for trial in good if (ms := trial.cost("planning_ms")) is not None]:
        typical, worst = milliseconds(median_high(planning)), milliseconds(max(planning))
        yield f"planning {typical} ms at the median and {worst} at worst"
        yield f"{size(sum(trial.cost('link_bytes') or 0 for trial in good))} on links"
    if predicted := [trial.prediction.ms for trial in good if trial.prediction]:
        yield f"predicted total {milliseconds(sum(predicted))} ms"
