"""`mppsim experiment`: its options. The work is in `mppsim.experiments`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mppsim.cli.bench_options import Options, directory_option, parse_count, settings_of, takes
from mppsim.errors import SqlError, SqlState


class Name(StrEnum):
    SIZING = "sizing"
    ABANDON = "abandon"
    FRAMING = "framing"
    FOLD = "fold"
    TOPOLOGY = "topology"
    TRANSFER = "transfer"


@takes("link segments data_dir dsn plugins compare")
def experiment(
    options: Options,
    names: Annotated[list[Name], typer.Argument(help="Several share their baseline's runs.")],
    quick: Annotated[bool, typer.Option("--quick", help="A trial of a minute or less.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="By default ./experiments[-quick]."),
    ] = None,
    engine: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="Predict with these prices.")
    ] = "cloudberry",
    runs: Annotated[int | None, typer.Option(min=1, help="Timed runs; by default 5.")] = None,
    rows: Annotated[
        str | None, typer.Option(metavar="N", help="Probe rows here; by default 2M.")
    ] = None,
    scale: Annotated[
        float | None, typer.Option(min=0.001, help="Count TPC-DS anew, at this scale.")
    ] = None,
    queries: Annotated[
        Path | None, directory_option("Count TPC-DS anew, on these queries.")
    ] = None,
    data: Annotated[Path | None, directory_option("The same, on these Parquet files.")] = None,
    tpch_queries: Annotated[Path | None, directory_option("Count TPC-H anew.")] = None,
    job_queries: Annotated[Path | None, directory_option("Count JOB anew.")] = None,
) -> None:
    """Answer one of Anser's open questions, with CSV, plots and a report. Repeat it to resume."""
    from mppsim.experiments.recounting import suites_to_count
    from mppsim.experiments.report import report_path
    from mppsim.experiments.runner import run_experiments
    from mppsim.experiments.scope import QUICK, Scope
    from mppsim.experiments.tasks import choose_tasks
    from mppsim.experiments.verdicts import headline

    setup, scope = options.setup(), QUICK if quick else Scope()
    scope = replace(
        scope,
        engine=settings_of([f"target.engine={engine}"])["target.engine"],
        runs=runs or scope.runs,
        probe_rows=parse_count(rows) if rows else scope.probe_rows,
    )
    tasks = choose_tasks(names, setup.plugins, options.compared)
    wanted = dict.fromkeys(suite for task in tasks for suite in task.suites)
    directories = {"tpcds": queries, "tpch": tpch_queries, "job": job_queries}
    suites = suites_to_count(wanted, directories, scale, data, scope.suite_queries)
    directory = out or Path("experiments-quick" if quick else "experiments")
    results = run_experiments(tasks, scope, setup, suites, directory)
    for findings in results:
        print(f"{report_path(findings)}: {headline(findings)}")
    if not all(each.is_correct(v.name) for each in results for v in each.task.variants):
        raise SqlError(SqlState.DATA_EXCEPTION, "a filter changed an answer; see the report")
