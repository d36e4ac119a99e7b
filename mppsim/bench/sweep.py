"""A user's SQL file under each combination of some settings."""

import os
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from mppsim.bench.spreadsheet import write_csv
from mppsim.bench.sql_files import Statement, blamed_on, read_statements
from mppsim.bench.sweep_effects import idle_settings
from mppsim.bench.sweep_grid import Grid, label
from mppsim.bench.sweep_report import csv_row, format_table
from mppsim.bench.sweep_trials import Trial, Trials
from mppsim.bench.testbed import Setup, Testbed, open_testbed
from mppsim.bench.verdict import LEAST_RUNS
from mppsim.cluster.progress import activity
from mppsim.errors import SqlError, SqlState

Results = list[tuple[Statement, list[Trial]]]


def run_sweep(setup: Setup, path: Path, grid: Grid, csv: Path | None) -> None:
    statements = read_statements(path)
    if not any(statement.is_query for statement in statements):
        raise SqlError(SqlState.INVALID_PARAMETER_VALUE, f'there is no query in "{path}"')
    results: Results = []
    with open_testbed(setup) as testbed:
        trials = Trials(testbed, grid.combinations)
        print(_heading(testbed, grid), flush=True)
        _warn(_doubts(testbed))
        try:
            for statement in statements:
                with blamed_on(path, statement.line):
                    _run(statement, trials, results)
        finally:
            if csv and results:
                write_csv(csv, list(_csv_rows(results)))
    _warn(idle_settings(grid, [measured for _, measured in results]))
    for statement, measured in results:
        _check(statement, measured)
    print("\nEvery combination gave the same rows.")


def _heading(testbed: Testbed, grid: Grid) -> str:
    cluster = f"Segments: {testbed.server.segments}; cores: {os.cpu_count()}; link: varied."
    return (
        f"{cluster if 'netem.link' in grid.values else testbed.describe()}\n"
        f"Times are in ms, over {testbed.setup.runs} runs after a first that is discarded."
    )


def _run(statement: Statement, trials: Trials, results: Results) -> None:
    with activity(f"Running line {statement.line}"):
        if not statement.is_query:
            trials.connection.sql(statement.text)
            return
        measured = trials.run(statement.text)
    if all(trial.timing.failure for trial in measured):
        raise SqlError(SqlState.DATA_EXCEPTION, measured[0].timing.failure)
    results.append((statement, measured))
    print(f"\nLine {statement.line}: {textwrap.shorten(statement.text, 90)}")
    print(format_table(measured), flush=True)


def _doubts(testbed: Testbed) -> Iterator[str]:
    segments, cores = testbed.server.segments or 0, os.cpu_count() or 1
    if segments + 1 > cores and not testbed.server.ray_nodes:
        yield (
            f"{segments + 1} processes (the segments and the coordinator) outnumber the {cores} "
            "cores, so times include waiting for a core; CPU, bytes and counts are less affected"
        )
    if testbed.setup.runs < LEAST_RUNS:
        yield f"with fewer than {LEAST_RUNS} runs, noise can pass for a change"


def _warn(warnings: Iterator[str]) -> None:
    for warning in warnings:
        print(f"WARNING:  {warning}", file=sys.stderr)


def _csv_rows(results: Results) -> Iterator[dict[str, object]]:
    for number, (statement, trials) in enumerate(results, 1):
        for trial in trials:
            yield {"query": number, "line": statement.line, **csv_row(trial, trials[0])}


def _check(statement: Statement, trials: Sequence[Trial]) -> None:
    for trial in trials:
        where = f"line {statement.line} with {label(trial.combination)}"
        if trial.timing.failure:
            raise SqlError(SqlState.DATA_EXCEPTION, f"{where} failed: {trial.timing.failure}")
        if trial.difference:
            raise SqlError(
                SqlState.DATA_EXCEPTION,
                f"{where} gave different rows",
                hint="Either a filter rejected a row that joins, or the query has no single "
                "answer, as with random() or a LIMIT without ORDER BY.",
            )
