"""Taking tasks through the three levels."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path

import msgspec

from mppsim.bench.harness.testbed import Setup, open_testbed
from mppsim.bench.report.environment import describe_environment
from mppsim.bench.workloads.suite import Suite
from mppsim.errors import SqlError, SqlState
from mppsim.experiments.findings import CONFIRMATION, RECORD, SUITE, SWEEP, Findings, Record
from mppsim.experiments.joins import Case, Order, matrix, measure_joins
from mppsim.experiments.lab import Lab
from mppsim.experiments.report import write_report
from mppsim.experiments.scope import Scope
from mppsim.experiments.task import BASELINE, Task
from mppsim.experiments.tasks import MODULES
from mppsim.experiments.tpcds import measure_suite


def run_experiments(
    tasks: Sequence[Task], scope: Scope, setup: Setup, suite: Suite | None, directory: Path
) -> list[Findings]:
    """Measure what the journals in `directory` lack, and write a report for each task."""
    with open_testbed(setup) as testbed:
        link = setup.settings.get("netem.link")
        if link is not None or testbed.server.ray_nodes:  # whose network is real
            scope = replace(scope, link=link or "")
        lab = Lab(testbed, scope, directory)
        for settings in ({"netem.link": scope.link}, *(s for t in tasks for s in t.added.values())):
            lab.session.use(settings)  # a bad one is refused before any work
        for task in tasks:
            _begin_or_resume(lab, task, directory / task.name)
        for task in tasks:
            MODULES[task.name].study(lab)
        measure_joins(lab, "Level 2", _sweep(lab, tasks), scope.runs)
        so_far = [Findings(task, directory) for task in tasks]
        confirming = [order for findings in so_far for order in _confirmation(lab, findings)]
        measure_joins(lab, "Confirming", confirming, scope.runs)
        if suite is not None:
            orders = {
                lab.journal(f.task.name, SUITE): [f.task.variant(n) for n in (BASELINE, f.winner)]
                for f in so_far
            }
            measure_suite(lab, suite, orders)
    results = [Findings(task, directory) for task in tasks]
    for findings in results:
        write_report(findings)
    return results


def _begin_or_resume(lab: Lab, task: Task, directory: Path) -> None:
    segments, ray_nodes = lab.testbed.server.segments, lab.testbed.server.ray_nodes
    assert segments is not None
    added = {name: dict(settings) for name, settings in task.added.items()}
    record = Record(lab.scope, segments, describe_environment(), date.today(), ray_nodes, added)
    file = directory / RECORD
    if file.exists():
        earlier = msgspec.json.decode(file.read_bytes(), type=Record)
        now, then = (
            {
                "segments": r.segments,
                "Ray nodes": r.ray_nodes,
                "candidates": r.added,
                **asdict(r.scope),
            }
            for r in (record, earlier)
        )
        if changed := [name for name in now if now[name] != then[name]]:
            raise SqlError(
                SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
                f'"{directory}" holds a run with other options: {", ".join(changed)}',
                hint="Repeat its options to resume it, or choose another --out.",
            )
    else:
        directory.mkdir(parents=True, exist_ok=True)
        file.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def _sweep(lab: Lab, tasks: Sequence[Task]) -> list[Order]:
    wanted = {task.name: matrix(lab.scope, task.needs_throttle) for task in tasks}
    return [
        Order(case, task.variants, lab.journal(task.name, SWEEP))
        for case in matrix(lab.scope, needs_throttle=False)
        for task in tasks
        if case in wanted[task.name]
    ]


def _confirmation(lab: Lab, findings: Findings) -> list[Order]:
    """The classes in which the winner did best and worst are those that decide."""
    task, count = findings.task, lab.scope.confirmed
    ranked = sorted(findings.pairs(findings.winner), key=lambda pair: pair.times.ratio)
    underestimates: dict[Case, set[int]] = {}
    for pair in (*ranked[:count], *ranked[-count:]):
        case = Case.of(pair.baseline, lab.scope.confirming_rows)
        underestimates.setdefault(case, set()).add(int(pair.baseline["underestimate"]))
    return [
        Order(
            case,
            [task.variant(name, t) for t in sorted(times) for name in (BASELINE, findings.winner)],
            lab.journal(task.name, CONFIRMATION),
        )
        for case, times in underestimates.items()
    ]
