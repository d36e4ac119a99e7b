"""A first look: one join whose rows cross a 1 Gbit link, with no filter and with two kinds."""

from collections.abc import Callable
from pathlib import Path

from mppsim.bench.harness.testbed import FILTER_VARIANTS, Setup, open_testbed
from mppsim.bench.harness.trials import Trial, race, require_success
from mppsim.bench.report.figures import milliseconds, size
from mppsim.bench.report.results import Case
from mppsim.bench.report.text_table import TextTable
from mppsim.bench.workloads.join_cells import Cell, JoinTables, shape_settings
from mppsim.bench.workloads.options import Keys, Shape
from mppsim.cluster.connection import Connection
from mppsim.cluster.progress import activity

_SEGMENTS, _RUNS, _LINK = 3, 3, "rate 1gbit delay 1ms"
_CELL = Cell(Keys.SCATTERED, build_keys=100_000, match_percent=1, probe_rows=20_000_000)
_FILTER_COLUMNS = ("kind", "topology", "size", "filters", "exchange", "pruned")


def run_demo(data_dir: Path | None, then: Callable[[Connection, str], None]) -> None:
    """`then` gets a connection with the join's settings, and the join."""
    print(f'Starting {_SEGMENTS} segments, each on an emulated host; the link is "{_LINK}".')
    setup = Setup(_SEGMENTS, data_dir, settings={"netem.link": _LINK}, variants=FILTER_VARIANTS)
    with open_testbed(setup) as testbed:
        print(
            f"Loading {_CELL.build_keys:,} keys and {_CELL.probe_rows:,} rows, of which "
            f"{_CELL.match_percent:g}% match a key. Both tables are spread randomly.",
            flush=True,
        )
        JoinTables([testbed.loader("public")]).hold(_CELL, Shape.SHUFFLED)
        print(f"\n  {_CELL.sql};\n", flush=True)
        contenders = testbed.contenders("public", shape_settings(Shape.SHUFFLED))
        with activity("Running it; the first run on a machine compiles kernels"):
            trials = race(contenders, _CELL.sql, _RUNS)
        require_success(trials)
        _print_tables(trials)
        for contender in contenders[1:] if data_dir else ():
            contender.before_run()
            contender.run(f"SET anser.debug = on; {_CELL.sql}")
        then(testbed.connect({**setup.settings, **shape_settings(Shape.SHUFFLED)}), _CELL.sql)


def _print_tables(trials: list[Trial]) -> None:
    TextTable(["", "count", f"median of {_RUNS}", "speed-up", "bytes on links"]).print(
        [
            f"  {trial.contender.name}",
            f"{trial.answers[-1][0][0].as_py():,}",
            f"{milliseconds(trial.median_ms)} ms",
            f"{trials[0].median_ms / trial.median_ms:.1f}x",
            size(trial.cost("link_bytes") or 0),
        ]
        for trial in trials
    )
    print("\nThe exchange: each segment makes a part of the filter, and all get the whole.\n")
    case = Case("", trials, {})
    TextTable(["", "kind", "topology", "size", "moved", "exchange, ms", "rows pruned"]).print(
        [f"  {trial.contender.name}", *case.cells(_FILTER_COLUMNS, trial)] for trial in trials[1:]
    )
    print()
