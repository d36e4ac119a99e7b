"""Timing one query on several contenders."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import TypeVar

import pyarrow as pa

from mppsim.errors import SqlError

T = TypeVar("T")
_FILTER_LINES = ("Anser Bloom Consumer", "Rows Removed by Pushdown Runtime Filter")


@dataclass(frozen=True)
class Contender:
    name: str
    run: Callable[[str], pa.Table]  # raises SqlError
    counters: Callable[[], dict[str, float]] = dict  # about its latest run
    before_run: Callable[[], object] = lambda: None  # not timed
    is_peer: bool = False
    second_opinion: Callable[[str], pa.Table] | None = None  # for an oracle whose `run` can err
    hides_filters: bool = False  # it may filter in place, which only EXPLAIN ANALYZE shows


@dataclass
class Timing:
    contender: Contender
    first_ms: float = 0.0  # includes compiling kernels and reading files
    warm_ms: list[float] = field(default_factory=list)
    counters: list[dict[str, float]] = field(default_factory=list)  # of each warm run
    answers: list[pa.Table] = field(default_factory=list)  # of the first run and the last
    failure: str = ""

    @property
    def median_ms(self) -> float:
        return median(self.warm_ms)

    def counter(self, name: str) -> float | None:
        values = [counters[name] for counters in self.counters if name in counters]
        return median(values) if values else None

    def run_once(self, sql: str) -> None:
        self.contender.before_run()
        started = time.perf_counter()
        try:
            answer = self.contender.run(sql)
        except SqlError as error:
            self.failure = error.message
            return
        elapsed_ms = (time.perf_counter() - started) * 1000
        if self.answers:
            self.warm_ms.append(elapsed_ms)
            self.counters.append(self.contender.counters())
        else:
            self.first_ms = elapsed_ms
        self.answers[1:] = [answer]


def race(contenders: Sequence[Contender], sql: str, runs: int) -> list[Timing]:
    """One first run and `runs` warm ones each, in turns, so that all meet the same noise."""
    timings = [Timing(contender) for contender in contenders]
    take_turns(timings, sql, runs + 1)
    return timings


def take_turns(timings: list[Timing], sql: str, turns: int) -> None:
    for turn in rotations(timings, turns):
        for timing in turn:
            if not timing.failure:
                timing.run_once(sql)


def rotations(items: list[T], turns: int) -> Iterator[list[T]]:
    """Each turn starts with the next item, so that none is always first."""
    for turn in range(turns):
        first = turn % len(items)
        yield items[first:] + items[:first]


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
        plan = contender.run(explain).to_pydict().get("QUERY PLAN", ())
    except SqlError:  # the timed runs will show the failure
        return False
    return any(mark in line for line in plan for mark in _FILTER_LINES)
