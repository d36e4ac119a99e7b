import json
import sys
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mppsim.bench.workloads.sweep_grid import Grid
from mppsim.cli.bench_options import Options, grid_of, output_option, takes
from mppsim.errors import invalid_parameter

if TYPE_CHECKING:
    from mppsim.advice.subject import Subject


@takes("data_dir dsn plugins sets")
def predict(
    options: Options,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="SQL, which is run on the cluster and rolled back; or the output of EXPLAIN"
            " ANALYZE, which needs no cluster.",
        ),
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=a,b", help="Once for a curve, twice for a map."),
    ] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="STRATEGY,...", help="Compare only with these, and with no filter."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of statements.")] = False,
    html: Annotated[Path | None, output_option("OUT", "Write a page.")] = None,
) -> None:
    """Predict a statement's time on another engine and cluster, and say which filters pay."""
    from mppsim.advice.answer import answer_for
    from mppsim.advice.comparison import strategies_named
    from mppsim.advice.export import describe, html_page
    from mppsim.advice.survey import check_grid
    from mppsim.advice.terminal import print_answer
    from mppsim.bench.workloads.sql_files import blamed_on

    check_grid(grid := grid_of(vary or ()))
    strategies, answers = strategies_named(against or ()), []
    with closing(_subjects(file, options, grid)) as subjects:
        for subject in subjects:
            with blamed_on(file, subject.line):
                answers.append(answer_for(subject, grid, strategies))
            if not as_json:
                print(end="\n" * (len(answers) > 1))
                print_answer(answers[-1])
    if html:
        html.write_text(html_page(answers), "utf-8")
    if as_json:
        print(json.dumps([*map(describe, answers)], indent=2))


def _subjects(file: Path, options: Options, grid: Grid) -> Generator["Subject", None, None]:
    from mppsim.advice.plans import Plan
    from mppsim.bench.workloads.sql_files import blamed_on, read_sql
    from mppsim.plugins.loading import PluginFile, install
    from mppsim.server_plans import read_plans
    from mppsim.settings import Settings

    # Half a target may be no target at all, as with more hosts than segments.
    firsts = {name: values[0] for name, values in grid.values.items() if name.startswith("target.")}
    settings, text = {**firsts, **options.setup().settings}, read_sql(file)
    varied = [{name: value} for name, values in grid.values.items() for value in values]
    if any(each.get("target.engine") == "" for each in (settings, *varied)):
        raise invalid_parameter("target.engine is empty, so there is nothing to predict for")
    with blamed_on(file, None):
        plans = read_plans(text)
    if not plans:
        return _queries(text, file, options, settings, varied)
    install(map(PluginFile.read, options.plugins or []))
    for each in varied:
        Settings().set_all(each)  # a bad value stops it before any work
    return (Plan(plan, file, number, settings) for number, plan in enumerate(plans, 1))


def _queries(
    text: str, file: Path, options: Options, settings: dict[str, str], varied: list[dict[str, str]]
) -> Generator["Subject", None, None]:
    from mppsim.advice.scripts import queries_of, query_in
    from mppsim.bench.harness.testbed import open_testbed
    from mppsim.bench.workloads.sql_files import split_statements
    from mppsim.storage.directory import DataDirectory

    statements = split_statements(text, file)
    if not any(map(query_in, statements)):
        hint = "Give SELECT statements or the output of EXPLAIN. Of a write, give its query."
        raise invalid_parameter(f'there is no query and no plan in "{file}"', hint)
    options.use_default_cluster()
    if options.data_dir and DataDirectory(options.data_dir).manifest() is None:
        raise invalid_parameter(f'there is no cluster in "{options.data_dir}"')
    with open_testbed(options.setup()) as testbed:
        yield from queries_of(testbed.connect({}), file, statements, settings, varied, _notify)


def _notify(message: str) -> None:
    print(f"NOTICE:  {message}", file=sys.stderr)
