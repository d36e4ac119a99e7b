"""The `mppsim` command. Each subcommand is the function of its name.

`lifecycle` has start, stop, status and dsn; each of the others has a module of its name.
A command's module imports anything heavy inside the function, so that the others start quickly.
Commands raise SqlError, and `main` prints it. `console` holds the workings of `shell`.
"""

import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from mppsim.cli import (
    bench,
    calibrate,
    check,
    demo,
    experiment,
    import_statistics,
    lifecycle,
    load,
    predict,
    replay,
    shell,
    sweep,
)
from mppsim.errors import SqlError
from mppsim.passwords import may_hold_password


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A usage error quotes the arguments that it did not expect, such as an unquoted --dsn."""
        try:
            return super().invoke(ctx)
        except Exception as error:  # typer does not export the class, but they all exit with 2
            if getattr(error, "exit_code", None) == 2 and may_hold_password(str(error)):
                message = "an argument that holds a password is out of place. Is it quoted?"
                raise typer.BadParameter(message) from None
            raise


app = typer.Typer(
    cls=_Commands,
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
app.command()(lifecycle.start)
app.command()(lifecycle.stop)
app.command()(lifecycle.status)
app.command()(lifecycle.dsn)
app.command()(shell.shell)
app.command()(load.load)
app.command("import")(import_statistics.import_statistics)
app.command()(predict.predict)
app.command()(calibrate.calibrate)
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
