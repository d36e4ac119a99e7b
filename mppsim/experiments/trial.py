"""Timing one query under several variants."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from mppsim.bench.testbed import Assignments
from mppsim.bench.timing import Contender, Timing, take_turns
from mppsim.errors import SqlError, SqlState
from mppsim.experiments.journal import Row
from mppsim.experiments.lab import Lab
from mppsim.experiments.task import Variant

# A filter that is merely slow must not be given up for that.
_PATIENCE = {"anser.timeout_ms": "600000"}

_FILTER_FIGURES = {
    "filter_bytes": "max(filter_bytes)",
    "density": "max(density)",
    "wire_bytes": "sum(wire_bytes)",
    "rows_checked": "sum(rows_checked)",
    "rows_pruned": "sum(rows_pruned)",
    "probe_ms": "sum(probe_ms)",
    "wait_ms": "sum(wait_ms)",
    "pickup_ms": "sum(pickup_ms)",
    "fold_ms": "sum(fold_ms)",
    "exchange_ms": "sum(exchange_ms)",
}
_OUTCOME = "state, kind, filter_bytes, density, wire_bytes, rows_checked, rows_pruned"
_PLAN_NUMBERS = itertools.count()


@dataclass(frozen=True)
class Outcome:
    row: Row
    answers: Sequence[pa.Table]  # of its first run and of the last timed one


@dataclass(frozen=True)
class _FirstRun:
    timing: Timing
    peak_bytes: int
    filters: list[Row]


def run_trial(
    lab: Lab, sql: str, settings: Assignments, variants: Sequence[Variant], runs: int
) -> dict[Variant, Outcome]:
    """Variants whose first runs show them doing the very same work share their timed runs.

    Timed apart, they could differ only by noise, which the decision rule would count against them.
    """
    firsts = {variant: _first_run(lab, sql, settings, variant) for variant in variants}
    leaders: dict[Hashable, Variant] = {}
    leader_of = {v: leaders.setdefault(_work(v, first.filters), v) for v, first in firsts.items()}
    take_turns([firsts[leader].timing for leader in leaders.values()], sql, runs)
    outcomes = {}
    for variant, first in firsts.items():
        leader = leader_of[variant]
        timing = firsts[leader].timing
        if failure := first.timing.failure or timing.failure:
            raise SqlError(SqlState.DATA_EXCEPTION, f"{variant.name} failed: {failure}")
        row = {
            "variant": variant.name,
            "underestimate": variant.underestimate,
            "timed_as": "" if leader == variant else f"{leader.name} at {leader.underestimate}x",
            "median_ms": timing.median_ms,
            "runs_ms": " ".join(f"{milliseconds:.2f}" for milliseconds in timing.warm_ms),
            "filters": len(first.filters),
            "states": " ".join(sorted({one["state"] for one in first.filters})),
            "densities": " ".join(
                f"{one['density']:.3g}" for one in first.filters if one["density"] is not None
            ),
            "peak_bytes": first.peak_bytes,
        }
        for name in ("cpu_ms", "link_bytes", *_FILTER_FIGURES):
            value = timing.counter(name)
            row[name] = math.nan if value is None else value
        outcomes[variant] = Outcome(row, [*first.timing.answers[:1], timing.answers[-1]])
    return outcomes


def _first_run(lab: Lab, sql: str, common: Assignments, variant: Variant) -> _FirstRun:
    """Its time is discarded, so it can afford to track memory."""
    settings = {**_PATIENCE, **common, **dict(variant.settings)}

    def before_run() -> None:
        tracking = {"track_memory": "off" if timing.answers else "on"}
        # A session reuses a plan only under the same settings.
        lab.configure({**settings, **tracking, "application_name": f"run {next(_PLAN_NUMBERS)}"})

    query = lab.connection.sql
    timing = Timing(Contender(variant.name, query, partial(_counters, lab), before_run))
    timing.run_once(sql)
    peak_bytes = query("SELECT max(peak_bytes) FROM mppsim_last_statement")[0][0].as_py()
    filters = query(f"SELECT {_OUTCOME} FROM anser_last_query ORDER BY cond, target").to_pylist()
    return _FirstRun(timing, peak_bytes, filters)


def _work(variant: Variant, filters: list[Row]) -> Hashable:
    """All that tells one variant's work on a query from another's."""
    settings = dict(variant.settings)
    if settings.get("anser.profile") != "classic" or any(
        f["state"] != "delivered" for f in filters
    ):
        return variant  # when and why a filter was dropped does not show
    unseen = [settings.get(name) for name in ("anser.framing", "anser.fold")] if filters else []
    return *unseen, *(tuple(one.values()) for one in filters)


def _counters(lab: Lab) -> dict[str, float]:
    figures = ", ".join(f"{total} AS {name}" for name, total in _FILTER_FIGURES.items())
    (row,) = lab.connection.sql(
        f"SELECT * FROM (SELECT cpu_ms, link_bytes FROM mppsim_last_statement) s, "
        f"(SELECT {figures} FROM anser_last_query) f"
    ).to_pylist()
    return {name: float(value) for name, value in row.items() if value is not None}
