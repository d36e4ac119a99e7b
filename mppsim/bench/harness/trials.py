"""Timing one query on several contenders."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from mppsim.bench.harness.answers import disagreement
from mppsim.errors import SqlError, SqlState
from mppsim.prediction.result import Prediction

T = TypeVar("T")
Row = Mapping[str, Any]
Assignments = Mapping[str, str]

# A peer is outrun, and not repeated, if all its runs take over LONG_MS and over so many times
# another peer's slowest run.
LONG_MS, OUTRUN_AT_FIRST, OUTRUN_LATER = 1000, 2.0, 1.3

_FILTER_LINES = ("Anser Bloom Consumer", "Rows Removed by Pushdown Runtime Filter")


class Run(NamedTuple):
    ms: float
    costs: Row  # from mppsim_last_statement; empty if the contender does not tell
    filters: Sequence[Row]  # from anser_last_query


@dataclass(frozen=True)
class Contender:
    name: str
    run: Callable[[str], Any]  # gives the answer, or raises SqlError
    before_run: Callable[[], object] = lambda: None  # not timed
    after_run: Callable[[], tuple[Row, Sequence[Row]]] = lambda: ({}, ())  # costs and filters
    settings: Assignments = field(default_factory=dict)
    is_peer: bool = False
    is_reference: bool = False  # the run with no filter, which we add to a user's comparison
    second_opinion: Callable[[str], pa.Table] | None = None  # for an oracle whose `run` can err
    hides_filters: bool = False  # it may filter in place, which only EXPLAIN ANALYZE shows
    predict: Callable[..., Prediction | None] = lambda sql, may_run=True: None

    @property
    def target(self) -> Assignments:
        return {name: value for name, value in self.settings.items() if name.startswith("target.")}

    def differs_only_in_target(self, other: "Contender") -> bool:
        different = {name for name, _ in self.settings.items() ^ other.settings.items()}
        return different <= {*self.target, *other.target}


@dataclass
class Trial:
    """One query on one contender. The first run compiles and reads files, so it does not count."""

    contender: Contender
    runs: list[Run] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)  # of the first run and the last
    failure: str = ""
    is_wrong: bool = False  # the failure is a wrong answer
    is_outrun: bool = False  # a peer that is not repeated, since another is clearly faster
    plan: list[str] = field(default_factory=list)  # this and the next two are from Session.inspect
    inspected: dict[str, int] = field(default_factory=dict)
    stand_ins: str = ""  # the server's notice, if the query reads made-up rows
    prediction: Prediction | None = None  # if there is a target; a sweep may then skip the runs
    unfiltered: Prediction | None = None  # for the same target with no filter, in a sweep
    discarded: int = 1  # first runs; 0 if there is only one

    def run_once(self, sql: str) -> None:
        try:
            self.contender.before_run()
            started = time.perf_counter()
            answer = self.contender.run(sql)
        except SqlError as error:
            self.failure = error.message
            return
        self.runs.append(Run((time.perf_counter() - started) * 1000, *self.contender.after_run()))
        self.answers[1:] = [answer]

    def judge(self, differences: Iterable[str]) -> None:
        """Fail with the first of its answers' differences from the right one, if any."""
        self.failure = next(filter(None, differences), "")
        self.is_wrong = bool(self.failure)

    @property
    def timed_runs(self) -> list[Run]:
        has_only_first = self.is_outrun and len(self.runs) == 1
        return self.runs if has_only_first else self.runs[self.discarded :]

    @property
    def times(self) -> list[float]:
        return [run.ms for run in self.timed_runs]

    @property
    def median_ms(self) -> float:
        return median(self.times)

    @property
    def filters(self) -> Sequence[Row]:
        return self.runs[-1].filters if self.runs else ()

    def cost(self, name: str) -> float | None:
        return _median([run.costs[name] for run in self.timed_runs if run.costs])

    def of_filters(self, name: str, combine: Callable[[list], float] = sum) -> float | None:
        """The median over the runs of a column of anser_last_query, combined over the filters."""
        runs = [[f[name] for f in r.filters if f.get(name) is not None] for r in self.timed_runs]
        return _median([combine(values) for values in runs if values])


def _median(values: Sequence[float]) -> float | None:
    return float(median(values)) if values else None


def race(
    contenders: Iterable[Contender], sql: str, runs: int, drops_slow_peers: bool = False
) -> list[Trial]:
    """One first run and `runs` more each, in turns, so that all meet the same noise.

    If `runs` is 0, the first run counts.
    """
    trials = [Trial(contender, discarded=min(runs, 1)) for contender in contenders]
    take_turns(trials, sql, runs + 1, drops_slow_peers)
    add_predictions(trials, sql)
    return trials


def add_predictions(trials: Iterable[Trial], sql: str) -> None:
    for trial in trials:
        if not trial.failure and trial.runs[-1].costs.get("predicted_ms") is not None:
            with suppress(SqlError):  # it may have to run again, and time out
                trial.prediction = trial.contender.predict(sql)


def take_turns(trials: list[Trial], sql: str, turns: int, drops_slow_peers: bool = False) -> None:
    for turn in rotations(trials, turns):
        for trial in turn:
            if not (trial.failure or trial.is_outrun):
                trial.run_once(sql)
        if drops_slow_peers:
            mark_outrun_peers(trials)


def mark_outrun_peers(trials: Sequence[Trial]) -> None:
    """Only the fastest peer is the yardstick, and repeating the others takes most of the time."""
    peers = [trial for trial in trials if trial.contender.is_peer and not trial.failure]
    slowest = [max(trial.times or [trial.runs[0].ms]) for trial in peers]
    for trial in peers:
        margin = OUTRUN_AT_FIRST if len(trial.runs) == 1 else OUTRUN_LATER
        trial.is_outrun |= min(run.ms for run in trial.runs) > max(margin * min(slowest), LONG_MS)


def rotations(items: list[T], turns: int) -> Iterator[list[T]]:
    """Each turn starts with the next item, so that none is always first."""
    for turn in range(turns):
        first = turn % len(items)
        yield items[first:] + items[:first]


def require_success(trials: Iterable[Trial]) -> None:
    for trial in trials:
        if trial.failure:
            message = f"{trial.contender.name} failed: {trial.failure}"
            raise SqlError(SqlState.DATA_EXCEPTION, message)


def check_same_rows(trials: Iterable[Trial], sql: str) -> None:
    """For contenders of one engine. The first that ran is taken to be right."""
    ran = [trial for trial in trials if not trial.failure]
    for trial in ran:
        trial.judge(disagreement(sql, answer, ran[0].answers[0]) for answer in trial.answers)


def with_filters(contenders: Sequence[Contender], sql: str) -> frozenset[str]:
    """The names of those that have a runtime filter for the query, exchanged or in place."""
    return frozenset(
        one.name
        for one in contenders
        if not one.is_peer
        and (
            _shows_filter(one, f"EXPLAIN (COSTS OFF) {sql}")
            or (one.hides_filters and _shows_filter(one, f"EXPLAIN (ANALYZE, TIMING OFF) {sql}"))
        )
    )


def _shows_filter(contender: Contender, explain: str) -> bool:
    try:
        contender.before_run()
        plan = contender.run(explain).to_pydict().get("QUERY PLAN", ())
    except SqlError:  # the timed runs will show the failure
        return False
    return any(mark in line for line in plan for mark in _FILTER_LINES)
