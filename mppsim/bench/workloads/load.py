"""Loading a folder of Parquet or CSV files: time and peak memory, beside DuckDB's.

Each run is in a new process, with a new cluster or database file, which is open before the clock
starts. Both infer the tables from the files, and the clock stops when the rows are on the disk.
"""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median

from mppsim.bench.harness.peers import DuckDB
from mppsim.bench.harness.resources import memory_samples, new_process
from mppsim.bench.report.figures import size
from mppsim.bench.report.text_table import TextTable
from mppsim.cluster.local import Cluster
from mppsim.errors import SqlError, SqlState
from mppsim.files.names import table_name

# Measuring memory takes a few milliseconds of the processors that the load is using.
_SAMPLE_SECONDS = 0.25

Figures = tuple[int, float, int]  # rows, seconds, peak bytes


def report_load(folders: Sequence[Path], segments: int, runs: int) -> None:
    print(f"Loading on {segments} segments; median seconds and the highest memory of {runs} runs\n")
    for folder in folders:
        files = sorted(path for path in folder.iterdir() if path.suffix in (".parquet", ".csv"))
        if not files:
            raise SqlError(SqlState.UNDEFINED_FILE, f'"{folder}" has no Parquet or CSV files')
        title = f"{folder}, {size(sum(file.stat().st_size for file in files))}"
        table = TextTable([title, "rows", "seconds", "memory"], widths=[8, 14, 8, 8])
        figures = [
            [_in_new_process(load, files, segments) for load in (_load_ours, _load_duckdb)]
            for _ in range(runs)
        ]
        for name, results in zip(("mppsim", "DuckDB"), zip(*figures, strict=True), strict=True):
            rows, seconds, peaks = zip(*results, strict=True)
            table.print([[name, f"{rows[0]:,}", f"{median(seconds):.2f}", size(max(peaks))]])


def _in_new_process(load: Callable[..., Figures], files: Sequence[Path], segments: int) -> Figures:
    with new_process() as worker:
        return worker.submit(load, files, segments).result()


def _load_ours(files: Sequence[Path], segments: int) -> Figures:
    with Cluster(segments) as cluster:
        return _measure(files, cluster.load)


def _load_duckdb(files: Sequence[Path], segments: int) -> Figures:
    with (
        tempfile.TemporaryDirectory(prefix="mppsim-") as directory,
        closing(DuckDB(Path(directory, "load.duckdb"))) as duckdb,
    ):
        return _measure(files, duckdb.load_file)


def _measure(files: Sequence[Path], load: Callable[[str, Path], int]) -> Figures:
    with memory_samples(os.getpid(), _SAMPLE_SECONDS) as memory:
        started = time.perf_counter()
        rows = sum(load(table_name(os.fsencode(file)), file) for file in files)
        seconds = time.perf_counter() - started
    return rows, seconds, max(memory)
