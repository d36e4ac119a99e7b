from pathlib import Path
from typing import Annotated

import typer

from mppsim.cli.bench_options import Options, grid_of, takes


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

    grid = grid_of(vary, baseline or ())
    options.use_default_cluster()
    run_sweep(options.setup(), file, grid, options.csv, options.report)
