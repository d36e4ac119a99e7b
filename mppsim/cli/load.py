import os
from typing import Annotated

import typer

from mppsim.cli.options import DEFAULT_DATA_DIR, DataDir
from mppsim.cluster.launch import running_cluster


def _text_option(help: str, metavar: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Text files")


def load(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="CSV or Parquet files, folders, patterns."),
    ],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    table: Annotated[
        str | None, typer.Option(help="The table for all the files; by default each file's name.")
    ] = None,
    distributed_by: Annotated[
        str, typer.Option(metavar="COLS", help="Comma-separated key of a table that is created.")
    ] = "",
    delimiter: Annotated[str | None, _text_option("The separator; \\t is a tab.", "CHAR")] = None,
    quote: Annotated[str | None, _text_option('The quote; "" if there is none.', "CHAR")] = None,
    backslash_escapes: Annotated[
        bool | None, _text_option('Whether \\" in a quoted field is a quote.')
    ] = None,
    header: Annotated[bool | None, _text_option("Whether a row names the columns.")] = None,
    skip: Annotated[int | None, _text_option("Lines above the header or the data.", "N")] = None,
    encoding: Annotated[str, _text_option("Such as cp1252 or utf-16.", "NAME")] = "utf-8",
    null: Annotated[str, _text_option("What stands for NULL, besides an empty field.")] = "",
    decimal: Annotated[str | None, _text_option("The decimal mark.", ".|,")] = None,
    date_order: Annotated[str | None, _text_option("How to read 01/02/24.", "dmy|mdy|ymd")] = None,
    first_year: Annotated[
        int | None, _text_option("The earliest that a two-digit year means.", "YEAR")
    ] = None,
    trim: Annotated[bool, _text_option("Remove spaces around text.")] = False,
) -> None:
    """Load files into tables, which are created if missing. An error loads nothing."""
    from mppsim.cluster.connection import connect
    from mppsim.cluster.progress import activity
    from mppsim.files.names import expand, table_name

    groups: dict[str, list[str]] = {}
    for argument in files:
        folder = os.fsencode(os.path.abspath(argument)) if os.path.isdir(argument) else None
        for path in expand([argument]):
            groups.setdefault(table or table_name(folder or path), []).append(os.fsdecode(path))
    keys = [key.strip() for key in distributed_by.split(",") if key.strip()]
    options = {
        "delimiter": delimiter and delimiter.replace("\\t", "\t"),
        "quote": quote,
        "backslash_escapes": backslash_escapes,
        "header": header,
        "skip": skip,
        "encoding": encoding,
        "null": null,
        "decimal": decimal,
        "date_order": date_order,
        "first_year": first_year,
        "trim": trim,
    }
    counts = {}
    with running_cluster(data_dir) as dsn, connect(dsn) as connection:
        connection.sql("BEGIN")
        for name, paths in groups.items():
            with activity(f"Loading {name}") as advance:
                counts[name] = connection.load(name, paths, keys, progress=advance, **options)
            for notice in connection.notices:
                typer.echo(f"NOTICE:  {notice}", err=True)
        connection.sql("COMMIT")
    for name, count in counts.items():
        print(f"Loaded {count:,} row{'s' * (count != 1)} into {name}.")
