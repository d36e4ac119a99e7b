import os
from pathlib import Path
from typing import Annotated

import typer

from mppsim.cli.bench_options import Csv, Dsn, ReusePlans, Runs, Segments, Sets, make_setup
from mppsim.cli.options import DATA_DIR_VARIABLE, DEFAULT_DATA_DIR, Link, Plugins, assignments


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE.sql", exists=True, dir_okay=False)],
    vary: Annotated[
        list[str],
        typer.Option(metavar="NAME=a,b", help="A setting and its values. May be repeated."),
    ],
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=a", help="The value to compare with; by default the first."),
    ] = None,
    data_dir: Annotated[
        Path | None,
        typer.Option("-D", "--data-dir", metavar="DIR", help="Use this directory's cluster."),
    ] = None,
    dsn: Dsn = None,
    segments: Segments = None,
    link: Link = None,
    plugins: Plugins = None,
    sets: Sets = None,
    runs: Runs = 5,
    reuse_plans: ReusePlans = False,
    csv: Csv = None,
) -> None:
    """Time a file's queries under each combination of settings. Its other statements run once."""
    from mppsim.bench.sweep import run_sweep
    from mppsim.bench.sweep_grid import make_grid

    varied = [pair for text in vary for pair in assignments([text]).items()]
    grid = make_grid(varied, assignments(baseline or ()))
    usual = Path(os.environ.get(DATA_DIR_VARIABLE) or DEFAULT_DATA_DIR)
    if data_dir is None and dsn is None and segments is None and usual.is_dir():
        data_dir = usual
    dsns = None if dsn is None else [dsn]
    setup = make_setup(segments, link, dsns, runs, reuse_plans, sets, plugins, data_dir)
    run_sweep(setup, file, grid, csv)
