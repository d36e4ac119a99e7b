import io
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from mppsim.cli.options import DEFAULT_DATA_DIR, DataDir, Plugins, assignments
from mppsim.cluster.launch import running_cluster


def shell(
    data_dir: DataDir = DEFAULT_DATA_DIR,
    commands: Annotated[
        list[str] | None, typer.Option("-c", "--command", metavar="SQL", help="Run this and exit.")
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("-f", "--file", exists=True, dir_okay=False, help="Run this after any -c."),
    ] = None,
    variables: Annotated[
        list[str] | None,
        typer.Option("-v", "--variable", metavar="NAME=VALUE", help="Set the variable :NAME."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """A shell like psql. Starts the cluster for the duration if it is not running."""
    from mppsim.cli.console.commands import COMMANDS, Quit
    from mppsim.cli.console.interpreter import Interpreter, Stop
    from mppsim.cli.console.server import Server

    if isinstance(sys.stdin, io.TextIOWrapper):  # bad bytes are for the server to report
        sys.stdin.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    values = assignments(variables or ())
    with running_cluster(data_dir, plugins=plugins or ()) as dsn, closing(Server(dsn)) as server:
        interpreter = Interpreter(server, values, data_dir, COMMANDS)
        is_interactive = not (commands or files) and sys.stdin.isatty()
        with suppress(Quit, Stop):
            for command in commands or ():
                interpreter.run_text(command)
            for file in files or ():
                interpreter.run_file(file)
            if is_interactive:
                from mppsim.cli.console.terminal import interact

                interact(interpreter, data_dir / "shell_history")
            elif not (commands or files):
                interpreter.run_script(sys.stdin)
    raise typer.Exit(int(interpreter.has_failed and not is_interactive))
