"""What several commands share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from mppsim.cluster.launch import cluster_dsn, start_coordinator, stop_coordinator
from mppsim.errors import SqlError, SqlState
from mppsim.storage.directory import DataDirectory

DEFAULT_DATA_DIR = Path("mppsim-data")

DataDir = Annotated[
    Path,
    typer.Option("-D", "--data-dir", envvar="MPPSIM_DATA", metavar="DIR", help="Data directory."),
]
Link = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help='Link between hosts, such as "rate 1gbit delay 1ms".'),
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


@contextmanager
def running_cluster(data_dir: Path) -> Iterator[str]:
    """The DSN of the directory's cluster, which is started for the duration if need be."""
    if DataDirectory(data_dir).running():
        yield cluster_dsn(data_dir)
        return
    coordinator = start_coordinator(data_dir, tied=True, port=0)
    try:
        yield cluster_dsn(data_dir)
    finally:
        stop_coordinator(coordinator)
