import re
from pathlib import Path
from typing import Annotated

import typer

from mppsim.cli.options import DEFAULT_DATA_DIR, DataDir
from mppsim.cluster.launch import running_cluster
from mppsim.errors import unsupported


def load(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Parquet files.")],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    table: Annotated[
        str | None, typer.Option(help="The table for all the files; by default each file's name.")
    ] = None,
    distributed_by: Annotated[
        str, typer.Option(metavar="COLS", help="Comma-separated key of a table that is created.")
    ] = "",
) -> None:
    """Load files into tables, which are created if missing. An error loads nothing."""
    from mppsim.cluster.connection import connect
    from mppsim.cluster.progress import activity
    from mppsim.cluster.sources import read_source

    groups: dict[str, list[Path]] = {}
    for file in files:
        if file.suffix.lower() in (".csv", ".tsv", ".txt", ".gz"):
            raise unsupported(f'loading "{file}", which is not a Parquet file,')
        groups.setdefault(table or _table_name(file), []).append(file)
    readers = {name: read_source(paths) for name, paths in groups.items()}
    keys = [key.strip() for key in distributed_by.split(",") if key.strip()]
    counts = {}
    with running_cluster(data_dir) as dsn, connect(dsn) as connection:
        connection.sql("BEGIN")
        for name, reader in readers.items():
            with activity(f"Loading {name}") as advance:
                counts[name] = connection.load(name, reader, keys, progress=advance)
        connection.sql("COMMIT")
    for name, count in counts.items():
        print(f"Loaded {count:,} row{'s' * (count != 1)} into {name}.")


def _table_name(file: Path) -> str:
    """A name that needs no quotes in SQL."""
    name = re.sub(r"\W+", "_", file.stem.lower())
    return f"_{name}" if name[:1].isdigit() else name
