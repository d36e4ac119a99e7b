"""Taking tasks through the three levels."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path

import msgspec

from mppsim.bench.harness.testbed import Setup, open_testbed
from mppsim.bench.report.environment import describe_environment
from mppsim.bench.workloads.suite import Suite
from mppsim.errors import SqlError, SqlState
from mppsim.experiments.cases import run_cases
from mppsim.experiments.findings import RECORD, Findings, Record
from mppsim.experiments.lab import Lab
from mppsim.experiments.pricing import pricer_of
from mppsim.experiments.report import write_report
from mppsim.experiments.scope import Scope
from mppsim.experiments.suites import count_suite, price_suites
from mppsim.experiments.task import Task
from mppsim.experiments.tasks import MODULES


def run_experiments(
    tasks: Sequence[Task], scope: Scope, setup: Setup, suites: Mapping[str, Suite], directory: Path
) -> list[Findings]:
    """Do what the journals in `directory` lack, and write a report for each task.

    `suites` are counted anew, in place of those that come with mppsim.
    """
    counted = {key: suite.schema for key, suite in suites.items()}
    with ExitStack() as stack:
        pricers = [stack.enter_context(pricer_of(task, scope.engine)) for task in tasks]
        testbed = stack.enter_context(open_testbed(setup))
        link = setup.settings.get("netem.link")
        if link is not None or testbed.server.is_on_ray:  # whose network is real
            scope = replace(scope, link=link or "")
        lab = Lab(testbed, scope, directory)
        for settings in ({"netem.link": scope.link}, *(s for t in tasks for s in t.added.values())):
            lab.session.use(settings)  # a bad one is refused before any work
        for task in tasks:
            _begin_or_resume(lab, task, counted)
        for task in tasks:
            if study := getattr(MODULES[task.name], "study", None):
                study(lab)
        run_cases(lab, pricers)
        for key, suite in suites.items():
            count_suite(lab, key, suite)
        for pricer in pricers:
            price_suites(lab, pricer, counted)
    results = [Findings(task, directory) for task in tasks]
    for findings in results:
        write_report(findings)
    return results


def _begin_or_resume(lab: Lab, task: Task, counted: dict[str, str]) -> None:
    server, file = lab.testbed.server, lab.directory / task.name / RECORD
    assert server.segments is not None
    added = {name: dict(settings) for name, settings in task.added.items()}
    facts = describe_environment(), date.today(), server.hosts if server.is_on_ray else 0
    own = {key: counted[key] for key in task.suites if key in counted}
    record = Record(lab.scope, server.segments, *facts, added, own)
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
        return
    now = _options(record)
    try:
        then = _options(msgspec.json.decode(file.read_bytes(), type=Record))
        changed = [name for name in now if now[name] != then[name]]
    except msgspec.DecodeError:
        changed = ["the version of mppsim"]
    if changed:
        raise SqlError(
            SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
            f'"{file.parent}" holds a run with other options: {", ".join(changed)}',
            hint="Repeat its options to resume it, or choose another --out.",
        )


def _options(record: Record) -> dict[str, object]:
    return {
        "segments": record.segments,
        "Ray nodes": record.ray_nodes,
        "candidates": record.added,
        "suites": record.counted,
        **asdict(record.scope),
    }
