from pathlib import Path
from typing import Annotated

import typer

from mppsim.cli.bench_options import output_option
from mppsim.cli.options import assignments
from mppsim.errors import invalid_parameter

_CLUSTER = ("target.cores", "target.shared_cores", "target.hosts", "target.link")


def calibrate(
    out: Annotated[Path, output_option("ENGINE.toml", "The file to write.")],
    plans: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PLAN...]", exists=True, dir_okay=False, help="Output of EXPLAIN ANALYZE."
        ),
    ] = None,
    dsn: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A PostgreSQL, Greenplum, Cloudberry or mppsim to time."),
    ] = None,
    rows: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=10_000,
            max=2_000_000_000,
            help="Rows in the largest table; by default up to two million for each segment.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help=f"Describe the cluster: {', '.join(_CLUSTER)}."
        ),
    ] = None,
) -> None:
    """Fit an engine's prices, by timing a workload on a server or from saved plans."""
    from mppsim.calibration.command import run_calibration
    from mppsim.settings import Settings

    if dsn is None and not plans:
        raise invalid_parameter("there is nothing to fit to", "Give --dsn, or saved plans.")
    if dsn is None and rows:
        raise invalid_parameter("--rows needs --dsn")
    described = Settings().set_all(assignments(settings or ()))
    if others := described.changed.keys() - set(_CLUSTER):
        hint = f"It takes {', '.join(_CLUSTER)}."
        raise invalid_parameter(f"--set cannot change {min(others)} here", hint)
    run_calibration(dsn, plans or [], out, rows, described)
