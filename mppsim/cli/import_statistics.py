import os
import shlex
from typing import Annotated

import typer

from mppsim.cli.options import DEFAULT_DATA_DIR, DataDir
from mppsim.cluster.launch import running_cluster
from mppsim.errors import invalid_parameter

_MOST_ROWS = 20_000_000


def import_statistics(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...",
            help="Output of minirepro, gpsd or pg_dump; pg_stats and pg_class as CSV.",
        ),
    ] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="URL", help="Read a running server's catalog."),
    ] = None,
    queries: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="The queries to make the rows fit. May be repeated."),
    ] = None,
    max_rows: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=_MOST_ROWS, help="The largest table's rows; by default 1000000."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Another gives other rows.")] = 0,
    encoding: Annotated[
        str, typer.Option(metavar="NAME", help="Of the files, such as cp1252 or utf-16.")
    ] = "utf-8",
) -> None:
    """Make tables of stand-in rows from another database's DDL and statistics."""
    from mppsim.cluster.connection import connect
    from mppsim.plan.stand_ins import CAVEAT
    from mppsim.stand_ins.dump import Dump
    from mppsim.stand_ins.importing import import_dump
    from mppsim.stand_ins.reading.files import read_files
    from mppsim.stand_ins.reading.server import read_server

    if not (files or source):
        raise invalid_parameter(
            "there is nothing to import", "Name files, or a server with --from."
        )
    dump = Dump()
    if source:
        read_server(source, dump)
    read_files(files or (), queries or (), encoding, dump)
    with running_cluster(data_dir) as dsn, connect(dsn) as connection:
        report = import_dump(connection, dump, max_rows, seed)
    for notice in report.notices:
        typer.echo(f"NOTICE:  {notice}", err=True)
    for name, rows, target_rows in report.tables:
        print(f"{name}: {rows:,} stand-in row{'s' * (rows != 1)} for {target_rows:,}")
    print(f"The rows are {CAVEAT}.")
    query = next(filter(os.path.isfile, queries or ()), "QUERY.sql")
    words = ["mppsim", "predict", query, "-D", str(data_dir)]
    if dump.segments:
        words += ["--set", f"target.segments={dump.segments}"]
    if report.search_path != "public":
        words += ["--set", f"search_path={report.search_path}"]
    print(f"Next: {shlex.join(words)}")
