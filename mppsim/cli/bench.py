"""`mppsim bench`: the options of the benchmarks, whose work is in `mppsim.bench.workloads`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mppsim.bench.workloads.options import Keys, Parts, Shape, Variant
from mppsim.cli.bench_options import (
    Only,
    Options,
    PeerName,
    directory_option,
    parse_count,
    parse_percent,
    parse_size,
    takes,
)
from mppsim.errors import SqlError, SqlState, invalid_parameter

if TYPE_CHECKING:
    from mppsim.bench.harness.testbed import Setup, Testbed
    from mppsim.bench.report.results import Results
    from mppsim.bench.workloads.suite import Suite

    Benchmark = Callable[[Sequence[Testbed]], Results]

_JOB_SCALE = 0.1
_LARGEST_JOB_SCALE = 1  # each table is generated in memory

app = typer.Typer(help="Time mppsim, alone or against other engines.", no_args_is_help=True)
_takes_all = takes(
    "data_dir segments link dsns runs reuse_plans plugins sets compare peers peer csv report"
)
_takes_one_cluster = takes("data_dir segments link dsn runs plugins sets csv")


@app.command()
@takes("segments dsn runs")
def clients(
    options: Options,
    postgres: Annotated[str, typer.Option(metavar="URL", help="The PostgreSQL to compare with.")],
    rows: Annotated[str, typer.Option(metavar="N", help="Rows in the table.")] = "1M",
) -> None:
    """Fetch a table and look up single rows, through psycopg and through Cluster.sql."""
    from mppsim.bench.harness.server import check_url
    from mppsim.bench.harness.testbed import open_testbed
    from mppsim.bench.workloads.clients import run_clients

    count = parse_count(rows)
    check_url(postgres, "--postgres")
    with open_testbed(options.setup()) as testbed:
        run_clients(testbed, postgres, count)


@app.command()
@_takes_all
def join(
    options: Options,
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
) -> None:
    """Anser's join benchmark: every combination of keys, build size and match rate."""
    from mppsim.bench.workloads.join import run_join
    from mppsim.bench.workloads.join_cells import Cell
    from mppsim.bench.workloads.memory import report_memory

    sizes = [parse_count(text) for text in build_keys.split(",")]
    rates = [parse_percent(text) for text in match.split(",")]
    axes = product(variant or [Variant.PLAIN], keys or Keys, sizes, rates)
    cells = [Cell(kind, size, rate, parse_count(rows), form) for form, kind, size, rate in axes]
    setup = options.setup(list(PeerName), filters)
    if not memory:
        _run(options, setup, partial(run_join, cells=cells, shape=shape))
    elif setup.dsn or setup.data_dir or options.csv or options.report or len(setup.variants) > 1:
        raise invalid_parameter(
            "--memory cannot be used with --dsn, -D, --csv, --report, --filters or --compare"
        )
    else:
        report_memory(setup, cells[-1], shape)


@app.command("job", help="The Join Order Benchmark, on --data or on a generated stand-in.")
@app.command("tpcds", help="TPC-DS's queries, on generated data.")
@app.command("tpch", help="TPC-H's queries, on generated data.")
@_takes_all
def suite(
    options: Options,
    context: typer.Context,
    queries: Annotated[Path, directory_option("One query in each .sql file.")],
    scale: Annotated[
        float | None,
        typer.Option(min=0.001, help=f"Of generated data; by default 1, for job {_JOB_SCALE}."),
    ] = None,
    data: Annotated[Path | None, directory_option("Load these Parquet files instead.")] = None,
    schema: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="By default schema.sql beside the queries."),
    ] = None,
    answers: Annotated[Path | None, directory_option("Check against these, not DuckDB.")] = None,
    only: Only = "",
    once: Annotated[
        bool, typer.Option("--once", help="Time a single run of each query, and discard none.")
    ] = False,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Keep each query's results, and resume."),
    ] = None,
    duckdb: Annotated[
        bool, typer.Option("--duckdb", help="With --save: run DuckDB now, and not mppsim.")
    ] = False,
) -> None:
    from mppsim.bench.workloads import suite as suites

    name = str(context.info_name)
    ddl = suites.read_ddl(schema, queries)
    is_generated_job = name == "job" and data is None
    if name != "job":
        scale = scale or 1
    elif is_generated_job:
        scale = scale or _JOB_SCALE
        if not ddl:
            raise invalid_parameter("job needs --schema to generate its tables, or else --data")
        if scale > _LARGEST_JOB_SCALE:
            raise invalid_parameter(f"--scale must be at most {_LARGEST_JOB_SCALE} for job")
    elif scale:
        raise invalid_parameter("job takes --data or --scale, but not both")
    workload = suites.Suite(name, suites.read_queries(queries, only), scale, data, ddl, answers)
    if is_generated_job:
        workload = suites.with_generated_job(workload, queries)
    # Polars reads too little of these suites' SQL to be asked by default.
    setup = options.setup([PeerName.DUCKDB, PeerName.DATAFUSION])
    setup = replace(setup, runs=0) if once else setup
    if save and not is_generated_job:
        _run_apart(options, setup, workload, save, duckdb)
    elif save or duckdb:
        raise invalid_parameter("job needs --data for --save" if save else "--duckdb needs --save")
    else:
        _run(options, setup, partial(suites.run_suite, suite=workload))


@app.command()
@_takes_all
def mixed(
    options: Options,
    rows: Annotated[str, typer.Option(metavar="N", help="Rows in the largest table.")] = "1M",
    only: Only = "",
) -> None:
    """45 queries unlike the TPC's: text, skew, DISTINCT, sorts, windows, patterns and NULLs."""
    _run_own(options, "mixed", rows, only)


@app.command()
@_takes_all
def graph(
    options: Options,
    rows: Annotated[str, typer.Option(metavar="N", help="Edges of the network.")] = "200K",
    only: Only = "",
) -> None:
    """Many-to-many and cyclic joins on a social network whose degrees follow a power law."""
    _run_own(options, "graph", rows, only)


@app.command()
@_takes_one_cluster
def orders(
    options: Options,
    file: Annotated[Path, typer.Argument(metavar="FILE.sql", exists=True, dir_okay=False)],
    count: Annotated[int, typer.Option("--orders", min=1, max=1000, help="Random orders.")] = 20,
    strategies: Annotated[
        str, typer.Option(metavar="NAME,...", help="Values of anser.strategy; by default all.")
    ] = "",
    timeout: Annotated[
        float, typer.Option(min=0.001, max=86_400, help="Seconds after which a run is given up.")
    ] = 10,
) -> None:
    """Time a file's queries in random join orders, under each strategy."""
    from mppsim.advice.comparison import strategies_named
    from mppsim.bench.workloads.orders import Orders, run_orders
    from mppsim.settings import STRATEGIES

    chosen = strategies_named([strategies] if strategies else STRATEGIES)
    options.use_default_cluster()
    run_orders(options.setup(), file, Orders(count, chosen, round(1000 * timeout)), options.csv)


@app.command()
@_takes_one_cluster
def exchange(
    options: Options,
    sizes: Annotated[str, typer.Option(metavar="SIZE,...", help="Of the filter.")] = "64kB,1MB",
    parts: Annotated[list[Parts] | None, typer.Option(help="By default both.")] = None,
    topologies: Annotated[
        str, typer.Option(metavar="NAME,...", help="Values of anser.topology.")
    ] = "star,host_fold,tree,peer,auto",
) -> None:
    """One filter's exchange under each topology, beside the time of one copy on the link."""
    from mppsim.bench.harness.testbed import open_testbed
    from mppsim.bench.workloads.exchange import run_exchange

    counts = [parse_size(text) for text in sizes.split(",")]
    with open_testbed(options.setup()) as testbed:
        results = run_exchange(testbed, counts, parts or list(Parts), topologies.split(","))
        _finish(options, results, [testbed])


@app.command()
@takes("segments link dsn runs")
def link(options: Options) -> None:
    """The rate and delay that the emulated link really gives on this machine."""
    from mppsim.bench.harness.testbed import open_testbed
    from mppsim.bench.workloads.link import report_link

    with open_testbed(options.setup()) as testbed:
        report_link(testbed)


@app.command()
@takes("runs")
def kernels(
    options: Options,
    keys: Annotated[str, typer.Option(metavar="N,...", help="Keys to insert.")] = "10K,1M,10M",
    rows: Annotated[str, typer.Option(metavar="N", help="Rows to probe or partition.")] = "4M",
) -> None:
    """Bloom filters, hash tables, folding and partitioning, beside the memory's bandwidth."""
    from mppsim.bench.workloads.kernels import report_kernels

    report_kernels([parse_count(text) for text in keys.split(",")], parse_count(rows), options.runs)


@app.command()
@takes("segments")
def load(
    options: Options,
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", exists=True, file_okay=False)],
    runs: Annotated[int, typer.Option(min=1, help="Runs of each engine.")] = 3,
) -> None:
    """Load each folder's Parquet or CSV files, and let DuckDB load them into a database file."""
    from mppsim.bench.workloads.load import report_load

    report_load(folders, options.segments or os.cpu_count() or 1, runs)


def _run_own(options: Options, suite: str, rows: str, only: str) -> None:
    from mppsim.bench.workloads.suite import own_suite, run_suite

    benchmark = partial(run_suite, suite=own_suite(suite, parse_count(rows), only))
    _run(options, options.setup([PeerName.DUCKDB]), benchmark)


def _run_apart(options: Options, setup: "Setup", suite: "Suite", save: Path, duckdb: bool) -> None:
    from mppsim.bench.workloads.suite_apart import run_duckdb_apart, run_server_apart

    if setup.peers or setup.patched_dsn or options.report:
        message = "--save cannot be used with --peers, --peer, --report or a second --dsn"
        hint = "To time DuckDB, give the same command with --duckdb, before or after."
        raise invalid_parameter(message, hint)
    if duckdb:
        results = run_duckdb_apart(suite, save, setup.runs)
        results.print_summary()
        _finish(options, results, [])
    else:
        _run(options, setup, partial(run_server_apart, suite=suite, directory=save))


def _run(options: Options, setup: "Setup", benchmark: "Benchmark") -> None:
    from mppsim.bench.harness.testbed import open_testbeds

    with open_testbeds(setup) as testbeds:
        results = benchmark(testbeds)
        results.print_summary()
        _finish(options, results, testbeds)


def _finish(options: Options, results: "Results", testbeds: Sequence["Testbed"]) -> None:
    from mppsim.bench.report.write_up import save

    save(results, testbeds, options.csv, options.report)
    if failures := results.failures():
        raise SqlError(SqlState.DATA_EXCEPTION, f"failed or wrong: {', '.join(failures)}")
