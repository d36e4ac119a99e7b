"""Level 2: each task's cases, timed here and predicted for its clusters."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, partial

from mppsim.bench.harness.session import Session
from mppsim.bench.harness.trials import Assignments, Row, Trial, take_turns
from mppsim.experiments.lab import Lab, show_progress
from mppsim.experiments.measuring import measured
from mppsim.experiments.pricing import Pricer
from mppsim.experiments.task import NO_FILTER, Case, Task, Variant
from mppsim.prediction.result import Prediction

MEASURED, PREDICTED = "measured", "predicted"  # journals
_SCHEMA = "mppsim_experiment"
# A plan's rows are counted once, and any bloom filter will do for that.
_QUICK_TO_COUNT = {
    "anser.layout": "blocked",
    "anser.hash_count": "4",
    "anser.abandon": "never",
    "anser.estimate_scale": "1",
    "anser.topology": "star",
}


def run_cases(lab: Lab, pricers: Sequence[Pricer]) -> None:
    """Tasks that have a case in common race together, on one run of their common variants."""
    cases: dict[str, Case] = {}
    users: dict[str, list[Pricer]] = {}
    for pricer in pricers:
        for case in pricer.task.cases(lab.scope):
            if not lab.journal(pricer.task.name, PREDICTED).has(case.name):
                cases[case.name] = case
                users.setdefault(case.name, []).append(pricer)
    if not cases:
        return
    loader, held = lab.testbed.loader(_SCHEMA), None
    loader.sql(f"DROP SCHEMA IF EXISTS {_SCHEMA} CASCADE; CREATE SCHEMA {_SCHEMA}")  # after a kill
    try:
        for number, case in enumerate(cases.values(), 1):
            show_progress(f"Level 2, {number} of {len(cases)}: {case.name}")
            if case.tables != held:
                (held := case.tables).hold(loader)
            if case.is_timed:
                _measure(lab, case, [pricer.task for pricer in users[case.name]])
            _predict(lab, case, users[case.name])
    finally:
        loader.sql(f"DROP SCHEMA {_SCHEMA} CASCADE")


def _settings(case: Case, variant: Variant) -> Assignments:
    return {"search_path": _SCHEMA, **variant.settings, **case.settings}


def _measure(lab: Lab, case: Case, tasks: Sequence[Task]) -> None:
    session, link = lab.session, {"netem.link": lab.scope.link}
    tasks = [task for task in tasks if not lab.journal(task.name, MEASURED).has(case.name)]
    variants = list(dict.fromkeys(variant for task in tasks for variant in task.variants))
    if not variants:
        return
    trials = {v: Trial(session.contender(v.name, {**link, **_settings(case, v)})) for v in variants}
    with session.switched_on("track_memory"):  # the first run's time is discarded
        take_turns(list(trials.values()), case.sql, 1)
    take_turns(list(trials.values()), case.sql, lab.scope.runs)
    for task in tasks:
        rows = [_row(case, variant, trials) for variant in task.variants]
        lab.journal(task.name, MEASURED).add(case.name, rows)


def _row(case: Case, variant: Variant, trials: Mapping[Variant, Trial]) -> Row:
    figures = measured(trials[variant])
    matches, joined = (
        min(a[0][0].as_py() for a in trials[v].answers) for v in (NO_FILTER, variant)
    )
    unmatched, passed = case.probe_rows - matches, case.probe_rows - figures["rows_pruned"]
    return {
        **case.factors,
        "underestimate": variant.underestimate,
        **figures,
        "matching_rows": matches,
        "false_positive_rate": (passed - joined) / unmatched if unmatched > 0 else math.nan,
        "false_negatives": matches - joined,
    }


def _predict(lab: Lab, case: Case, pricers: Sequence[Pricer]) -> None:
    once = cache(partial(_prediction, lab.session, case))
    for pricer in pricers:
        task = pricer.task
        rows = pricer.rows(lambda v, t: once(v, tuple(t.items())), task.variants, task.clusters)
        lab.journal(task.name, PREDICTED).add(case.name, [{**case.factors, **r} for r in rows])


def _prediction(
    session: Session, case: Case, variant: Variant, target: Sequence[tuple[str, str]]
) -> Prediction:
    settings = {"netem.link": "", **_settings(case, variant), **dict(target)}
    found = session.predict(settings, case.sql, may_run=False)
    if found is None:
        session.predict(settings | _QUICK_TO_COUNT, case.sql)
        found = session.predict(settings, case.sql)
    assert found is not None
    return found
