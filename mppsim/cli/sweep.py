import os
from pathlib import Path
from typing import Annotated

import typer

from mppsim.cli.bench_options import Options, takes
from mppsim.cli.options import DATA_DIR_VARIABLE, DEFAULT_DATA_DIR, assignments


@takes("data_dir dsn segments link plugins sets runs reuse_plans csv report")
def sweep(
    options: Options,
    file: Annotated[Path, typer.Argument(metavar="FILE.sql", exists=True, dir_okay=False)],
    vary: Annotated[
        list[str],
        typer.Option(metavar="NAME=a,b", help="A setting and its values. May be repeated."),
    ],
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=a", help="The value to compare with; by default the first."),
    ] = None,
) -> None:
    """Time a file's queries under each combination of settings. Its other statements run once."""
    from mppsim.bench.workloads.sweep import run_sweep
    from mppsim.bench.workloads.sweep_grid import make_grid

    varied = [pair for text in vary for pair in assignments([text]).items()]
    grid = make_grid(varied, assignments(baseline or ()))
    usual = Path(os.environ.get(DATA_DIR_VARIABLE) or DEFAULT_DATA_DIR)
    if (options.data_dir, options.dsn, options.segments) == (None, None, None) and usual.is_dir():
        options.data_dir = usual
    run_sweep(options.setup(), file, grid, options.csv, options.report)
