"""Peak memory on one cell of the join benchmark: all of a fresh cluster's, and DuckDB's."""

import os
import tempfile
from functools import cache
from pathlib import Path

from mppsim.bench.harness.peers import DuckDB
from mppsim.bench.harness.resources import memory_samples, new_process
from mppsim.bench.harness.testbed import Setup, open_testbed
from mppsim.bench.report.figures import size
from mppsim.bench.report.text_table import TextTable
from mppsim.bench.workloads.join_cells import Cell, JoinTables, shape_settings
from mppsim.bench.workloads.options import Shape
from mppsim.cluster.launch import running_state


def report_memory(setup: Setup, cell: Cell, shape: Shape) -> None:
    print(f"Peak memory on {cell.name}, {cell.probe_rows:,} probe rows in the {shape} shape\n")
    table = TextTable(["", "loading", "querying"], widths=[18, 8])
    table.print([["mppsim", *map(size, _our_peaks(setup, cell, shape))]])
    with tempfile.TemporaryDirectory(prefix="mppsim-") as directory:
        for place, file in (("memory", None), ("a file", Path(directory, "join.duckdb"))):
            table.print(
                [[f"DuckDB, in {place}", *map(size, _duckdb_peaks(cell, setup.runs, file))]]
            )


def _our_peaks(setup: Setup, cell: Cell, shape: Shape) -> tuple[int, int]:
    with open_testbed(setup) as testbed:
        pid = running_state(testbed.directory).coordinator.pid
        (contender,) = testbed.contenders("public", shape_settings(shape))
        tables = JoinTables([testbed.loader("public")])
        with memory_samples(pid) as loading:
            tables.hold(cell, shape)
        with memory_samples(pid) as querying:
            for _ in range(setup.runs):
                contender.run(cell.sql)
    return max(loading), max(querying)


def _duckdb_peaks(cell: Cell, runs: int, file: Path | None) -> tuple[int, int]:
    with new_process() as worker:
        pid = worker.submit(os.getpid).result()
        with memory_samples(pid) as loading:
            worker.submit(_load_duckdb, cell, file).result()
        with memory_samples(pid) as querying:
            worker.submit(_query_duckdb, cell, file, runs).result()
    return max(loading), max(querying)


_workers_duckdb = cache(DuckDB)


def _load_duckdb(cell: Cell, file: Path | None) -> None:
    for side in (cell.build, cell.probe):
        _workers_duckdb(file).load(side.table, side.reader())
    _workers_duckdb(file).compress()


def _query_duckdb(cell: Cell, file: Path | None, runs: int) -> None:
    for _ in range(runs):
        _workers_duckdb(file).sql(cell.sql)
