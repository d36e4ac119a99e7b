"""One query under several variants, as rows for a journal."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import pyarrow as pa

from mppsim.bench.harness.session import Session
from mppsim.bench.harness.trials import Assignments, Row, Trial, race, take_turns
from mppsim.errors import SqlError, SqlState
from mppsim.experiments.task import Variant

# A filter that is merely slow must not be given up for that.
_PATIENCE = {"anser.timeout_ms": "600000"}
_LARGEST = ("filter_bytes", "density")  # columns of anser_last_query, over a query's filters
_SUMMED = (
    *("wire_bytes", "rows_checked", "rows_pruned"),
    *("probe_ms", "wait_ms", "pickup_ms", "fold_ms", "exchange_ms"),
)
_WORK = ("state", "kind", "filter_bytes", "density", "wire_bytes", "rows_checked", "rows_pruned")


class Outcome(NamedTuple):
    row: Row
    answers: Sequence[pa.Table]  # of its first run and of the last timed one


def run_variants(
    session: Session, sql: str, settings: Assignments, variants: Sequence[Variant], runs: int
) -> dict[Variant, Outcome]:
    """Variants whose first runs show them doing the very same work share their timed runs.

    Timed apart, they could differ only by noise, which the decision rule would count against them.
    """
    contenders = [
        session.contender(v.name, {**_PATIENCE, **settings, **dict(v.settings)}) for v in variants
    ]
    with session.switched_on("track_memory"):  # the first run's time is discarded
        trials = dict(zip(variants, race(contenders, sql, runs=0), strict=True))
    leaders: dict[Hashable, Variant] = {}
    leader_of = {v: leaders.setdefault(_work(v, trial.filters), v) for v, trial in trials.items()}
    take_turns([trials[leader] for leader in leaders.values()], sql, runs)
    outcomes = {}
    for variant, leader in leader_of.items():
        own, timed = trials[variant], trials[leader]
        if failure := own.failure or timed.failure:
            raise SqlError(SqlState.DATA_EXCEPTION, f"{variant.name} failed: {failure}")
        row = {
            "variant": variant.name,
            "underestimate": variant.underestimate,
            "timed_as": "" if leader == variant else f"{leader.name} at {leader.underestimate}x",
            **_figures(own, timed),
        }
        outcomes[variant] = Outcome(row, [own.answers[0], timed.answers[-1]])
    return outcomes


def _figures(own: Trial, timed: Trial) -> Row:
    _, costs, filters = own.runs[0]
    figures = {
        "median_ms": timed.median_ms,
        "runs_ms": " ".join(f"{ms:.2f}" for ms in timed.times),
        "filters": len(filters),
        "states": " ".join(sorted({one["state"] for one in filters})),
        "densities": " ".join(f"{f['density']:.3g}" for f in filters if f["density"] is not None),
        "peak_bytes": costs.get("peak_bytes"),
        **{name: timed.cost(name) for name in ("cpu_ms", "link_bytes")},
        **{name: timed.of_filters(name, max) for name in _LARGEST},
        **{name: timed.of_filters(name) for name in _SUMMED},
    }
    return {name: math.nan if value is None else value for name, value in figures.items()}


def _work(variant: Variant, filters: Sequence[Row]) -> Hashable:
    """All that tells one variant's work on a query from another's."""
    settings = dict(variant.settings)
    is_known = settings.get("anser.profile") == "classic" and not variant.is_added
    if not is_known or any(one["state"] != "delivered" for one in filters):
        return variant  # when and why a filter was dropped does not show
    unseen = [settings.get(name) for name in ("anser.framing", "anser.fold")] if filters else []
    return *unseen, *(one[name] for one in filters for name in _WORK)
