"""The `mppsim` command. Each subcommand is the function of its name in the module of its name.

A command's module imports anything heavy inside the function, so that the others start quickly.
Commands raise SqlError, and `main` prints it. `console` holds the workings of `shell`.
"""

import signal
import sys
from typing import Annotated

import typer

from mppsim.cli import (
    bench,
    check,
    demo,
    dsn,
    experiment,
    load,
    replay,
    shell,
    start,
    status,
    stop,
    sweep,
)
from mppsim.errors import SqlError

app = typer.Typer(
    help="An MPP SQL cluster on an emulated network, for studying runtime join filters.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"mppsim {version('mppsim')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


app.command()(demo.demo)
app.command()(start.start)
app.command()(stop.stop)
app.command()(status.status)
app.command()(dsn.dsn)
app.command()(shell.shell)
app.command()(load.load)
app.command()(replay.replay)
app.command()(experiment.experiment)
app.command()(check.check)
app.command()(sweep.sweep)
app.add_typer(bench.app, name="bench")


def main() -> None:
    # Unwinding, unlike dying, removes a throwaway cluster's files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="mppsim")
    except SqlError as error:
        parts = {"ERROR": error.message, "DETAIL": error.detail, "HINT": error.hint}
        sys.exit("\n".join(f"{label}:  {text}" for label, text in parts.items() if text))
    except OSError as error:
        sys.exit(f"ERROR:  {error}")
