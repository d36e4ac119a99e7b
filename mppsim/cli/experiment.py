"""`mppsim experiment`: its options. The work is in `mppsim.experiments`."""

from dataclasses import replace
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from mppsim.cli.bench_options import Options, directory_option, takes
from mppsim.errors import SqlError, SqlState, invalid_parameter


class Name(StrEnum):
    SIZING = "sizing"
    ABANDON = "abandon"
    FRAMING = "framing"
    FOLD = "fold"


@takes("link segments data_dir dsn plugins compare")
def experiment(
    options: Options,
    names: Annotated[list[Name], typer.Argument(help="Several share their baseline's runs.")],
    quick: Annotated[bool, typer.Option("--quick", help="A trial of under a minute.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="By default ./experiments[-quick]."),
    ] = None,
    queries: Annotated[Path | None, directory_option("TPC-DS's queries, for Level 3.")] = None,
    scale: Annotated[
        float | None, typer.Option(min=0.001, help="Of TPC-DS; by default 10.")
    ] = None,
    data: Annotated[
        Path | None, directory_option("TPC-DS as Parquet, in place of generating it.")
    ] = None,
    confirm: Annotated[
        int, typer.Option(min=1, help="So many best and worst classes run again at 100 M rows.")
    ] = 1,
) -> None:
    """Answer one of Anser's open questions, with CSV, plots and a report. Repeat it to resume."""
    from mppsim.bench.workloads.suite import Suite, read_ddl, read_queries
    from mppsim.experiments.report import headline, report_path
    from mppsim.experiments.runner import run_experiments
    from mppsim.experiments.scope import QUICK, QUICK_QUERIES, Scope
    from mppsim.experiments.tasks import choose_tasks

    setup = options.setup()
    if (scale or data) and not queries:
        raise invalid_parameter("--scale and --data need --queries")
    scope = QUICK if quick else Scope()
    scope = replace(scope, confirmed=confirm, scale=scale or scope.scale)
    suite = None
    if queries:
        texts = dict(islice(read_queries(queries).items(), QUICK_QUERIES if quick else None))
        suite = Suite("tpcds", texts, scope.scale, data, read_ddl(None, queries), answers=None)
    tasks = choose_tasks(names, setup.plugins, options.compared)
    directory = out or Path("experiments-quick" if quick else "experiments")
    results = run_experiments(tasks, scope, setup, suite, directory)
    for findings in results:
        print(f"{report_path(findings)}: {headline(findings)}")
    if not all(findings.decision.verdict.is_correct for findings in results):
        raise SqlError(SqlState.DATA_EXCEPTION, "a filter changed an answer; see the report")
