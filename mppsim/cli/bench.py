"""`mppsim bench`: the options of the benchmarks, whose work is in `mppsim.bench`."""

import os
import re
from collections.abc import Sequence
from enum import StrEnum
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mppsim.bench.join_options import Keys, Shape, Variant
from mppsim.cli.options import Link, Plugins, assignments
from mppsim.errors import SqlError, SqlState

if TYPE_CHECKING:
    from mppsim.bench.report import Report
    from mppsim.bench.testbed import Setup

app = typer.Typer(help="Time mppsim, alone or against other engines.", no_args_is_help=True)


class PeerName(StrEnum):
    DUCKDB = "duckdb"
    DATAFUSION = "datafusion"
    POLARS = "polars"


Segments = Annotated[int | None, typer.Option(help="Segments; by default one for each core.")]
Dsn = Annotated[str | None, typer.Option(metavar="URL", help="Use this running cluster.")]
Runs = Annotated[int, typer.Option(min=1, help="Timed runs, after a first that is shown apart.")]
ReusePlans = Annotated[
    bool, typer.Option("--reuse-plans", help="Let timed runs use the session's cached plan.")
]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting for every run.")
]
Compare = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE,...", help="Also run with these settings. May be repeated."),
]
Peers = Annotated[bool, typer.Option("--peers", help="Time the other engines too.")]
OnePeer = Annotated[list[PeerName] | None, typer.Option(help="Time just this other engine too.")]
Csv = Annotated[
    Path | None, typer.Option(metavar="OUT", dir_okay=False, help="Write every figure to a file.")
]
Only = Annotated[str, typer.Option(metavar="Q,...", help="Run just these queries.")]
DataDir = Annotated[
    Path | None,
    typer.Option("-D", "--data-dir", metavar="DIR", help="Keep and reuse the loaded data here."),
]


def _directory_option(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="DIR", exists=True, file_okay=False, help=help)


@app.command()
def clients(
    postgres: Annotated[str, typer.Option(metavar="URL", help="The PostgreSQL to compare with.")],
    rows: Annotated[str, typer.Option(metavar="N", help="Rows in the table.")] = "1M",
    segments: Segments = None,
    dsn: Dsn = None,
    runs: Runs = 5,
) -> None:
    """Fetch a table and look up single rows, through psycopg and through Cluster.sql."""
    from mppsim.bench.clients import run_clients
    from mppsim.bench.testbed import Setup, open_testbed

    count = _count(rows)
    with open_testbed(Setup(segments, dsn=dsn, runs=runs)) as testbed:
        run_clients(testbed, postgres, count)


@app.command()
def join(
    rows: Annotated[str, typer.Option(metavar="N", help="Probe rows.")] = "20M",
    build_keys: Annotated[str, typer.Option(metavar="N,...", help="Build keys.")] = "10K,1M,20M",
    match: Annotated[str, typer.Option(metavar="P,...", help="Match rates in %.")] = "1,50,99",
    keys: Annotated[list[Keys] | None, typer.Option(help="By default both.")] = None,
    variant: Annotated[list[Variant] | None, typer.Option(help="By default plain.")] = None,
    shape: Annotated[Shape, typer.Option(help="How the tables are distributed.")] = Shape.SOURCE,
    filters: Annotated[
        bool, typer.Option("--filters", help="Compare no filter, classic and adaptive.")
    ] = False,
    memory: Annotated[
        bool, typer.Option("--memory", help="Measure the last cell's peak memory, not times.")
    ] = False,
    segments: Segments = None,
    link: Link = None,
    dsn: Dsn = None,
    runs: Runs = 5,
    reuse_plans: ReusePlans = False,
    plugins: Plugins = None,
    sets: Sets = None,
    compare: Compare = None,
    peers: Peers = False,
    peer: OnePeer = None,
    csv: Csv = None,
) -> None:
    """Anser's join benchmark: every combination of keys, build size and match rate."""
    from mppsim.bench.join import run_join
    from mppsim.bench.join_cells import Cell
    from mppsim.bench.memory import report_memory
    from mppsim.bench.testbed import open_testbed

    sizes = [_count(text) for text in build_keys.split(",")]
    rates = [_percent(text) for text in match.split(",")]
    cells = [
        Cell(kind, size, rate, _count(rows), form)
        for form, kind, size, rate in product(
            variant or [Variant.PLAIN], keys or Keys, sizes, rates
        )
    ]
    rivals = peer or (list(PeerName) if peers else [])
    setup = _setup(
        segments, link, dsn, runs, reuse_plans, sets, compare, rivals, csv, plugins, filters=filters
    )
    if not memory:
        with open_testbed(setup) as testbed:
            _finish(run_join(testbed, cells, shape), csv)
    elif dsn or csv or filters or compare:
        raise _bad_option("--memory cannot be used with --dsn, --csv, --filters or --compare")
    else:
        report_memory(setup, cells[-1], shape)


def suite(
    context: typer.Context,
    queries: Annotated[Path, _directory_option("One query in each .sql file.")],
    scale: Annotated[
        float | None, typer.Option(min=0.001, help="Scale factor for TPC data; by default 1.")
    ] = None,
    data: Annotated[Path | None, _directory_option("Load these Parquet files instead.")] = None,
    schema: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="By default schema.sql beside the queries."),
    ] = None,
    answers: Annotated[Path | None, _directory_option("Check against these, not DuckDB.")] = None,
    only: Only = "",
    data_dir: DataDir = None,
    segments: Segments = None,
    link: Link = None,
    dsn: Dsn = None,
    runs: Runs = 5,
    reuse_plans: ReusePlans = False,
    plugins: Plugins = None,
    sets: Sets = None,
    compare: Compare = None,
    peers: Peers = False,
    peer: OnePeer = None,
    csv: Csv = None,
) -> None:
    from mppsim.bench.suite import Suite, read_ddl, read_queries, run_suite
    from mppsim.bench.testbed import open_testbed

    name = str(context.info_name)
    ddl = read_ddl(schema, queries)
    if name == "job" and (scale or not (data or ddl)):
        raise _bad_option("job has no generator: it takes --data or --schema, and no --scale")
    chosen = read_queries(queries, only.replace(",", " ").split())
    workload = Suite(name, chosen, None if name == "job" else scale or 1, data, ddl, answers)
    # Polars reads too little of these suites' SQL to be asked by default.
    rivals = peer or ([PeerName.DUCKDB, PeerName.DATAFUSION] if peers else [])
    setup = _setup(
        segments, link, dsn, runs, reuse_plans, sets, compare, rivals, csv, plugins, data_dir
    )
    with open_testbed(setup) as testbed:
        _finish(run_suite(testbed, workload), csv)


app.command("tpch", help="TPC-H's queries, on generated data.")(suite)
app.command("tpcds", help="TPC-DS's queries, on generated data.")(suite)
app.command("job", help="The Join Order Benchmark, on --data or on empty tables.")(suite)


@app.command()
def mixed(
    rows: Annotated[str, typer.Option(metavar="N", help="Rows in the largest table.")] = "1M",
    only: Only = "",
    data_dir: DataDir = None,
    segments: Segments = None,
    link: Link = None,
    dsn: Dsn = None,
    runs: Runs = 5,
    reuse_plans: ReusePlans = False,
    plugins: Plugins = None,
    sets: Sets = None,
    compare: Compare = None,
    peers: Peers = False,
    peer: OnePeer = None,
    csv: Csv = None,
) -> None:
    """Forty queries unlike the TPC's: text, skew, DISTINCT, sorts, windows, patterns and NULLs."""
    from mppsim.bench.mixed import run_mixed
    from mppsim.bench.testbed import open_testbed

    events = _count(rows)
    rivals = peer or ([PeerName.DUCKDB] if peers else [])
    setup = _setup(
        segments, link, dsn, runs, reuse_plans, sets, compare, rivals, csv, plugins, data_dir
    )
    with open_testbed(setup) as testbed:
        _finish(run_mixed(testbed, events, only.replace(",", " ").split()), csv)


@app.command()
def kernels(
    keys: Annotated[str, typer.Option(metavar="N,...", help="Keys to insert.")] = "10K,1M,10M",
    rows: Annotated[str, typer.Option(metavar="N", help="Rows to probe or partition.")] = "4M",
    runs: Runs = 5,
) -> None:
    """Bloom filters, hash tables, folding and partitioning, beside the memory's bandwidth."""
    from mppsim.bench.kernels import report_kernels

    report_kernels([_count(text) for text in keys.split(",")], _count(rows), runs)


@app.command()
def load(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", exists=True, file_okay=False)],
    segments: Segments = None,
    runs: Annotated[int, typer.Option(min=1, help="Runs of each engine.")] = 3,
) -> None:
    """Load each folder's Parquet or CSV files, and let DuckDB load them into a database file."""
    from mppsim.bench.load import report_load

    report_load(folders, segments or os.cpu_count() or 1, runs)


def _setup(
    segments: int | None,
    link: str | None,
    dsn: str | None,
    runs: int,
    reuse_plans: bool,
    sets: list[str] | None,
    compare: list[str] | None,
    peers: Sequence[PeerName],
    csv: Path | None,
    plugins: list[Path] | None,
    data_dir: Path | None = None,
    *,
    filters: bool = False,
) -> "Setup":
    from mppsim.bench.testbed import FILTER_VARIANTS, Setup

    if dsn and segments:
        raise _bad_option("--dsn cannot be used with --segments")
    if dsn and data_dir:
        raise _bad_option("--dsn cannot be used with -D")
    if dsn and plugins:
        raise _bad_option("--dsn cannot be used with --plugin")
    if csv and not os.access(csv.parent, os.W_OK):
        raise _bad_option(f'cannot write "{csv}"')
    settings = assignments(sets or ()) | ({} if link is None else {"netem.link": link})
    variants = dict(FILTER_VARIANTS) if filters else {"mppsim": {}}
    variants |= {text: assignments(text.split(",")) for text in compare or ()}
    return Setup(
        segments,
        data_dir,
        dsn,
        settings,
        variants,
        tuple(dict.fromkeys(peers)),
        runs,
        reuse_plans,
        tuple(plugins or ()),
    )


def _finish(report: "Report", csv: Path | None) -> None:
    report.print_summary()
    if csv:
        with csv.open("w", newline="") as file:
            report.write_csv(file)
    if failures := report.failures():
        raise SqlError(SqlState.DATA_EXCEPTION, f"failed or wrong: {', '.join(failures)}")


def _bad_option(message: str) -> SqlError:
    return SqlError(SqlState.INVALID_PARAMETER_VALUE, message)


def _count(text: str) -> int:
    match = re.fullmatch(r"([1-9]\d{0,9})([KM]?)", text.strip().upper())
    if not match:
        raise _bad_option(f'"{text}" is not a count such as 5000, 10K or 20M')
    return int(match[1]) * {"": 1, "K": 10**3, "M": 10**6}[match[2]]


def _percent(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d{1,3})?)%?", text.strip())
    if not (match and 0 < float(match[1]) <= 100):
        raise _bad_option(f'"{text}" is not a match rate from 0.001 to 100')
    return float(match[1])
