"""A first look: one join whose rows cross a 1 Gbit link, with no filter and with two kinds."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from mppsim.bench.join_cells import Cell, load_side, shape_settings
from mppsim.bench.join_options import Keys, Shape
from mppsim.bench.report import format_bytes, format_ms
from mppsim.bench.testbed import FILTER_VARIANTS, Setup, Testbed, open_testbed
from mppsim.bench.timing import Timing, race
from mppsim.cluster.connection import Connection
from mppsim.cluster.progress import activity
from mppsim.errors import SqlError, SqlState

LINK = "rate 1gbit delay 1ms"
_SEGMENTS = 3
_RUNS = 3
_CELL = Cell(Keys.SCATTERED, build_keys=100_000, match_percent=1, probe_rows=20_000_000)


def run_demo(data_dir: Path | None) -> None:
    print(f'Starting {_SEGMENTS} segments, each on an emulated host; the link is "{LINK}".')
    with open_testbed(Setup(_SEGMENTS, data_dir)) as testbed:
        print(
            f"Loading {_CELL.build_keys:,} keys and {_CELL.probe_rows:,} rows, of which "
            f"{_CELL.match_percent:g}% match a key. Both tables are spread randomly.",
            flush=True,
        )
        loader = testbed.loader("public")
        for side in (_CELL.build, _CELL.probe):
            load_side(loader, side, Shape.SHUFFLED)
        print(f"\n  {_CELL.sql};\n", flush=True)
        _compare_filters(testbed)


def _compare_filters(testbed: Testbed) -> None:
    settings = {"netem.link": LINK, **shape_settings(Shape.SHUFFLED)}
    connections = {name: testbed.connect(settings | own) for name, own in FILTER_VARIANTS.items()}
    with activity("Running it; the first run on a machine compiles kernels"):
        contenders = [testbed.contender(*item) for item in connections.items()]
        timings = race(contenders, _CELL.sql, _RUNS)
    for timing in timings:
        if timing.failure:
            raise SqlError(SqlState.INTERNAL_ERROR, timing.failure)
    _print_times(timings)
    print("The exchange: segments publish parts, the coordinator joins them and pushes the filter.")
    filtered = {name: connections[name] for name in ("classic", "adaptive")}
    _print_exchanges(filtered)
    if testbed.setup.data_dir:
        for connection in filtered.values():
            connection.sql(f"SET anser.debug = on; {_CELL.sql}")


def _table(*headings: str) -> Table:
    columns = [Column(heading, justify="right") for heading in headings]
    return Table("", *columns, box=box.SIMPLE_HEAD, collapse_padding=True)


def _print_times(timings: list[Timing]) -> None:
    table = _table("count", f"median of {_RUNS}", "speed-up", "bytes on links")
    for timing in timings:
        table.add_row(
            timing.contender.name,
            f"{timing.answers[-1][0][0].as_py():,}",
            f"{format_ms(timing.median_ms)} ms",
            f"{timings[0].median_ms / timing.median_ms:.1f}x",
            format_bytes(timing.counter("link_bytes") or 0),
        )
    Console().print(table)


def _print_exchanges(connections: dict[str, Connection]) -> None:
    table = _table("kind", "size", "moved", "exchange", "rows pruned")
    for name, connection in connections.items():
        for row in connection.sql("SELECT * FROM anser_last_query").to_pylist():
            table.add_row(
                name,
                row["kind"] if row["state"] == "delivered" else row["state"],
                format_bytes(row["filter_bytes"] or 0),
                format_bytes(row["wire_bytes"] or 0),
                f"{format_ms(row['exchange_ms'] or 0)} ms",
                f"{row['rows_pruned']:,}",
            )
    Console().print(table)
