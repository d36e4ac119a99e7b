"""A user's SQL file under each combination of some settings."""

import os
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mppsim.bench.harness.session import NO_FILTER, Session
from mppsim.bench.harness.testbed import Setup, Testbed, describe_all, open_testbed
from mppsim.bench.harness.trials import Contender, check_same_rows, with_filters
from mppsim.bench.report.results import Case, Results
from mppsim.bench.report.text_table import TextTable
from mppsim.bench.report.verdict import LEAST_RUNS
from mppsim.bench.report.write_up import save
from mppsim.bench.workloads.sql_files import Statement, blamed_on, read_sql, read_statements
from mppsim.bench.workloads.sweep_effects import idle_settings
from mppsim.bench.workloads.sweep_grid import Grid
from mppsim.bench.workloads.sweep_targets import add_unfiltered, race_or_predict
from mppsim.cluster.progress import activity
from mppsim.errors import SqlError, SqlState

_TIMES = ("median", "min-max")
_PREDICTED = ("predicted", "predicted range", "predicted, no filter")
_COSTS = (
    *("CPU", "memory", "on links", "filters", "busiest host", "size"),
    *("pruned", "false positives", "unchecked", "kind", "topology", "change"),
)


def run_sweep(setup: Setup, path: Path, grid: Grid, csv: Path | None, report: Path | None) -> None:
    statements, combinations = read_statements(path), grid.combinations
    with open_testbed(setup) as testbed:
        session = testbed.session()
        variants = {name: {**setup.settings, **own} for name, own in combinations.items()}
        contenders = session.contenders(variants, adds_reference=True)
        link = "varied" if "netem.link" in grid.values else None
        setting = describe_all([testbed], contenders[0].name, link)
        results = Results(
            path.name, setting, sql=read_sql(path), classes="the queries", labels=combinations
        )
        print(setting, flush=True)
        _warn(_doubts(testbed))
        try:
            for statement in statements:
                with blamed_on(path, statement.line), activity(f"Running line {statement.line}"):
                    if not statement.is_query:
                        session.use({})
                        session.sql(statement.text)
                        continue
                    case = _measure(session, contenders, statement, len(results.cases) + 1, setup)
                results.cases.append(case)
                print(f"\nLine {statement.line}: {textwrap.shorten(statement.text, 90)}")
                _print_table(case, grid)
        finally:
            if results.cases:
                save(results, [testbed], csv, report)
    _warn(idle_settings(grid, [case.trials for case in results.cases]))
    if not results.predictions and contenders[0].target:
        _warn(["nothing was predicted; a target needs target.engine, such as cloudberry"])
    print()
    results.print_notes()
    for case in results.cases:
        _check(case)
    print("Every combination gave the same rows.")


def _measure(
    session: Session, contenders: Sequence[Contender], query: Statement, number: int, setup: Setup
) -> Case:
    trials = race_or_predict(contenders, query.text, setup.runs)
    if all(trial.failure for trial in trials):
        raise SqlError(SqlState.DATA_EXCEPTION, trials[0].failure)
    check_same_rows(trials, query.text)
    for trial in trials:
        trial.answers.clear()
        if trial.runs and not trial.failure:
            session.inspect(trial, query.text)
    add_unfiltered(session, trials, query.text)
    injected = with_filters(contenders if setup.explains else (), query.text)
    return Case(f"line {query.line}", trials, {"query": number, "line": query.line}, injected)


def _print_table(case: Case, grid: Grid) -> None:
    labels = {name: [v or "''" for v in own.values()] for name, own in grid.combinations.items()}
    labels[NO_FILTER] = [NO_FILTER, *[""] * (len(grid.values) - 1)]
    has_target = any(trial.prediction for trial in case.trials)
    columns = [*_TIMES, *_PREDICTED * has_target, *_COSTS]
    TextTable([*grid.values, *columns], len(grid.values)).print(
        [*labels[trial.contender.name], *case.cells(columns, trial)] for trial in case.trials
    )


def _doubts(testbed: Testbed) -> Iterator[str]:
    segments, cores = testbed.server.segments or 0, os.cpu_count() or 1
    if segments + 1 > cores and not testbed.server.is_on_ray:
        yield (
            f"{segments + 1} processes (the segments and the coordinator) outnumber the {cores} "
            "cores, so times include waiting for a core; CPU, bytes and counts are less affected"
        )
    if testbed.setup.runs < LEAST_RUNS:
        yield f"with fewer than {LEAST_RUNS} runs, noise can pass for a change"


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"WARNING:  {warning}", file=sys.stderr)


def _check(case: Case) -> None:
    for trial in case.failures:
        where = f"{case.name} with {trial.contender.name}"
        if not trial.is_wrong:
            raise SqlError(SqlState.DATA_EXCEPTION, f"{where} failed: {trial.failure}")
        raise SqlError(
            SqlState.DATA_EXCEPTION,
            f"{where} gave different rows",
            hint="Either a filter rejected a row that joins, or the query has no single "
            "answer, as with random() or a LIMIT without ORDER BY.",
        )
