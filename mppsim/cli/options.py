"""What several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from mppsim.errors import SqlError, SqlState

DATA_DIR_VARIABLE = "MPPSIM_DATA"
DEFAULT_DATA_DIR = Path("mppsim-data")

DataDir = Annotated[
    Path,
    typer.Option(
        "-D", "--data-dir", envvar=DATA_DIR_VARIABLE, metavar="DIR", help="Data directory."
    ),
]
Link = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help='Link between hosts, such as "rate 1gbit delay 1ms".'),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE.py", help="Add its kinds, framings, rules and topologies."
    ),
]


def assignments(texts: Iterable[str]) -> dict[str, str]:
    """Read arguments of the form NAME=VALUE."""
    values = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name.strip() and equals):
            raise SqlError(SqlState.SYNTAX_ERROR, f'"{text}" is not of the form NAME=VALUE')
        values[name.strip()] = value
    return values
