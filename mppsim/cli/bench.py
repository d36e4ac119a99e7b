"""`mppsim bench`: the options of the benchmarks, whose work is in `mppsim.bench`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mppsim.bench.join_options import Keys, Parts, Shape, Variant
from mppsim.cli.bench_options import (
    Compare,
    Csv,
    DataDir,
    Dsn,
    Dsns,
    Markdown,
    OnePeer,
    Only,
    PeerName,
    Peers,
    ReusePlans,
    Runs,
    Segments,
    Sets,
    bad_option,
    make_setup,
    parse_count,
    parse_percent,
    with_rivals,
)
from mppsim.cli.options import Link, Plugins
from mppsim.errors import SqlError, SqlState

if TYPE_CHECKING:
    from mppsim.bench.report import Report
    from mppsim.bench.testbed import Setup, Testbed

    Benchmark = Callable[[Sequence[Testbed]], Report]

app = typer.Typer(help="Time mppsim, alone or against other engines.", no_args_is_help=True)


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
    from mppsim.bench.server import check_url
    from mppsim.bench.testbed import Setup, open_testbed

    count = parse_count(rows)
    check_url(postgres, "--postgres")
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
    data_dir: DataDir = None,
    segments: Segments = None,
    link: Link = None,
    dsn: Dsns = None,
    runs: Runs = 5,
    reuse_plans: ReusePlans = False,
    plugins: Plugins = None,
    sets: Sets = None,
    compare: Compare = None,
    peers: Peers = False,
    peer: OnePeer = None,
    csv: Csv = None,
    report: Markdown = None,
) -> None:
    """Anser's join benchmark: every combination of keys, build size and match rate."""
    from mppsim.bench.join import run_join
    from mppsim.bench.join_cells import Cell
    from mppsim.bench.memory import report_memory

    sizes = [parse_count(text) for text in build_keys.split(",")]
    rates = [parse_percent(text) for text in match.split(",")]
    cells = [
        Cell(kind, size, rate, parse_count(rows), form)
        for form, kind, size, rate in product(
            variant or [Variant.PLAIN], keys or Keys, sizes, rates
        )
    ]
    rivals = peer or (list(PeerName) if peers else [])
    setup = make_setup(segments, link, dsn, runs, reuse_plans, sets, plugins, data_dir)
    setup = with_rivals(setup, compare, rivals, filters)
    if not memory:
        _run(setup, partial(run_join, cells=cells, shape=shape), csv, report)
    elif dsn or data_dir or csv or report or filters or compare:
        raise bad_option(
            "--memory cannot be used with --dsn, -D, --csv, --report, --filters or --compare"
        )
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
    dsn: Dsns = None,
    runs: Runs = 5,
    reuse_plans: ReusePlans = False,
    plugins: Plugins = None,
    sets: Sets = None,
    compare: Compare = None,
    peers: Peers = False,
    peer: OnePeer = None,
    csv: Csv = None,
    report: Markdown = None,
) -> None:
    from mppsim.bench.suite import Suite, read_ddl, read_queries, run_suite

    name = str(context.info_name)
    ddl = read_ddl(schema, queries)
    if name == "job" and (scale or not (data or ddl)):
        raise bad_option("job has no generator: it takes --data or --schema, and no --scale")
    chosen = read_queries(queries, only.replace(",", " ").split())
    workload = Suite(name, chosen, None if name == "job" else scale or 1, data, ddl, answers)
    # Polars reads too little of these suites' SQL to be asked by default.
    rivals = peer or ([PeerName.DUCKDB, PeerName.DATAFUSION] if peers else [])
    setup = make_setup(segments, link, dsn, runs, reuse_plans, sets, plugins, data_dir)
    setup = with_rivals(setup, compare, rivals)
    _run(setup, partial(run_suite, suite=workload), csv, report)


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
    dsn: Dsns = None,
    runs: Runs = 5,
    reuse_plans: ReusePlans = False,
    plugins: Plugins = None,
    sets: Sets = None,
    compare: Compare = None,
    peers: Peers = False,
    peer: OnePeer = None,
    csv: Csv = None,
    report: Markdown = None,
) -> None:
    """Forty queries unlike the TPC's: text, skew, DISTINCT, sorts, windows, patterns and NULLs."""
    from mppsim.bench.mixed import run_mixed

    events = parse_count(rows)
    rivals = peer or ([PeerName.DUCKDB] if peers else [])
    setup = make_setup(segments, link, dsn, runs, reuse_plans, sets, plugins, data_dir)
    setup = with_rivals(setup, compare, rivals)
    chosen = only.replace(",", " ").split()
    _run(setup, partial(run_mixed, events=events, only=chosen), csv, report)


@app.command()
def exchange(
    sizes: Annotated[str, typer.Option(metavar="SIZE,...", help="Of the filter.")] = "64kB,1MB",
    parts: Annotated[list[Parts] | None, typer.Option(help="By default both.")] = None,
    topologies: Annotated[
        str, typer.Option(metavar="NAME,...", help="Values of anser.topology.")
    ] = "star,host_fold,tree,peer,auto",
    segments: Segments = None,
    link: Link = None,
    dsn: Dsns = None,
    runs: Runs = 5,
    plugins: Plugins = None,
    sets: Sets = None,
    csv: Csv = None,
) -> None:
    """One filter's exchange under each topology, beside the time of one copy on the link."""
    from mppsim.bench.exchange import run_exchange
    from mppsim.bench.spreadsheet import write_csv
    from mppsim.bench.testbed import open_testbed
    from mppsim.settings import parse_bytes

    with open_testbed(make_setup(segments, link, dsn, runs, False, sets, plugins)) as testbed:
        counts = [parse_bytes(text) for text in sizes.split(",")]
        rows = run_exchange(testbed, counts, parts or list(Parts), topologies.split(","))
    if csv:
        write_csv(csv, rows)


@app.command()
def kernels(
    keys: Annotated[str, typer.Option(metavar="N,...", help="Keys to insert.")] = "10K,1M,10M",
    rows: Annotated[str, typer.Option(metavar="N", help="Rows to probe or partition.")] = "4M",
    runs: Runs = 5,
) -> None:
    """Bloom filters, hash tables, folding and partitioning, beside the memory's bandwidth."""
    from mppsim.bench.kernels import report_kernels

    report_kernels([parse_count(text) for text in keys.split(",")], parse_count(rows), runs)


@app.command()
def load(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", exists=True, file_okay=False)],
    segments: Segments = None,
    runs: Annotated[int, typer.Option(min=1, help="Runs of each engine.")] = 3,
) -> None:
    """Load each folder's Parquet or CSV files, and let DuckDB load them into a database file."""
    from mppsim.bench.load import report_load

    report_load(folders, segments or os.cpu_count() or 1, runs)


def _run(setup: "Setup", benchmark: "Benchmark", csv: Path | None, markdown: Path | None) -> None:
    from mppsim.bench.spreadsheet import write_csv
    from mppsim.bench.testbed import open_testbeds
    from mppsim.bench.write_up import write_up

    with open_testbeds(replace(setup, explains=bool(setup.dsn or markdown))) as testbeds:
        report = benchmark(testbeds)
        report.print_summary()
        if csv:
            write_csv(csv, report.csv_rows())
        if markdown:
            markdown.write_text(write_up(report, testbeds), "utf-8")
    if failures := report.failures():
        raise SqlError(SqlState.DATA_EXCEPTION, f"failed or wrong: {', '.join(failures)}")
