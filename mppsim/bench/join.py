"""Anser's join benchmark: one hash join, with the number of keys and the match rate varied."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from mppsim.bench.join_cells import Cell, Side, load_side, shape_settings
from mppsim.bench.join_options import Shape
from mppsim.bench.peers import PEERS, Peer
from mppsim.bench.report import Case, Report
from mppsim.bench.testbed import Testbed
from mppsim.bench.timing import Timing, race
from mppsim.cluster.connection import Connection
from mppsim.cluster.progress import activity

_SCHEMA = "mppsim_bench_join"


def run_join(testbed: Testbed, cells: Sequence[Cell], shape: Shape) -> Report:
    peers = [PEERS[name]() for name in testbed.setup.peers]
    contenders = testbed.contenders({"search_path": _SCHEMA, **shape_settings(shape)})
    contenders += [peer.contender() for peer in peers]
    loader = testbed.loader(_SCHEMA)
    loader.sql(f"CREATE SCHEMA IF NOT EXISTS {_SCHEMA}")
    print(f"{cells[0].probe_rows:,} probe rows in the {shape} shape. {testbed.describe()}\n")
    names = [_label(cell) for cell in cells]
    report = Report(names, [contender.name for contender in contenders])
    loaded: dict[str, Side] = {}
    for cell, name in zip(cells, names, strict=True):
        for side in (cell.build, cell.probe):
            if loaded.get(side.table) != side:
                _load(loader, peers, side, shape)
                loaded[side.table] = side
        timings = race(contenders, cell.sql, testbed.setup.runs)
        check_agreement(timings)
        report.add(Case(name, timings, _facts(cell, shape, timings)))
    loader.sql(f"DROP SCHEMA {_SCHEMA} CASCADE")
    return report


def _load(loader: Connection, peers: Sequence[Peer], side: Side, shape: Shape) -> None:
    """The peers load at the same time as the cluster, from rows that are made only once."""
    if not peers:
        load_side(loader, side, shape)
        return
    with activity(f"Generating {side.table}"):
        rows = side.reader().read_all()
    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(peer.load, side.table, rows.to_reader()) for peer in peers]
        load_side(loader, side, shape, rows.to_reader())
        for load in loads:
            load.result()


def _label(cell: Cell) -> str:
    """Says so if the probe side is too short to have the labelled match rate."""
    is_off = abs(cell.real_match_percent - cell.match_percent) > 0.02 * cell.match_percent
    return cell.name + (f" (really {cell.real_match_percent:.3g}%)" if is_off else "")


def _numbers(answer: pa.Table) -> list[int]:
    return [int(column[0].as_py() or 0) for column in answer.columns]


def check_agreement(timings: Sequence[Timing]) -> None:
    answers = [_numbers(answer) for timing in timings for answer in timing.answers]
    if any(answer != answers[0] for answer in answers):
        for timing in timings:
            found = " then ".join(str(_numbers(answer)) for answer in timing.answers)
            timing.failure = timing.failure or f"answers differ; this one is {found}"


def _facts(cell: Cell, shape: Shape, timings: Sequence[Timing]) -> dict[str, object]:
    counts = [_numbers(timing.answers[0])[0] for timing in timings if timing.answers]
    return {
        "shape": shape,
        "keys": cell.keys,
        "variant": cell.variant,
        "build_keys": cell.build_keys,
        "probe_rows": cell.probe_rows,
        "labelled_match_percent": cell.match_percent,
        "measured_match_percent": 100 * counts[0] / cell.copies / cell.probe_rows if counts else "",
    }
