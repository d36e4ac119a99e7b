"""Anser's join benchmark: one hash join, with the number of keys and the match rate varied."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from mppsim.bench.join_cells import BUILD, PROBE, Cell, Side, load_side, shape_settings, side_ddl
from mppsim.bench.join_options import Shape
from mppsim.bench.peers import PEERS, Peer
from mppsim.bench.report import Case, Report, Workload
from mppsim.bench.server import Server
from mppsim.bench.testbed import Testbed, describe_all
from mppsim.bench.timing import Contender, Timing, race, with_filters
from mppsim.cluster.connection import Connection
from mppsim.cluster.progress import activity
from mppsim.errors import SqlError, SqlState

_HASH_JOIN = {"enable_nestloop": "off", "enable_mergejoin": "off"}

Loaders = Sequence[tuple[Server, Connection]]


def run_join(testbeds: Sequence[Testbed], cells: Sequence[Cell], shape: Shape) -> Report:
    setup, workload = testbeds[0].setup, _workload(cells, shape)
    if shape is Shape.SHUFFLED and any(one.server.segments is None for one in testbeds):
        raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, "the shuffled shape needs segments")
    contenders, loaders = _prepare(testbeds, workload)
    peers = [PEERS[name]() for name in setup.peers]
    contenders += [peer.contender() for peer in peers]
    print(f"{cells[0].probe_rows:,} probe rows in the {shape} shape. {describe_all(testbeds)}\n")
    names = [_label(cell) for cell in cells]
    report = Report(workload, names, [contender.name for contender in contenders])
    loaded: dict[str, Side] = {}
    for cell, name in zip(cells, names, strict=True):
        for side in (cell.build, cell.probe):
            if loaded.get(side.table) != side:
                _load(loaders, peers, side, shape)
                loaded[side.table] = side
        timings = race(contenders, cell.sql, setup.runs)
        check_agreement(timings)
        injected = with_filters(contenders if setup.explains else (), cell.sql)
        report.add(Case(name, timings, _facts(cell, shape, timings), injected))
    return report


def _workload(cells: Sequence[Cell], shape: Shape) -> Workload:
    sides = [side for cell in cells for side in (cell.build, cell.probe)]
    ddl = "\n".join(dict.fromkeys(f"{side_ddl(side, shape)};" for side in sides))
    rows = {
        table: " or ".join(dict.fromkeys(f"{side.rows:,}" for side in sides if side.table == table))
        for table in (BUILD, PROBE)
    }
    settings = _HASH_JOIN | shape_settings(shape)
    return Workload("Anser's join", ddl, rows, "each other", settings, is_suite=False)


def _prepare(testbeds: Sequence[Testbed], workload: Workload) -> tuple[list[Contender], Loaders]:
    contenders, loaders = [], []
    for testbed in testbeds:
        schema = testbed.scratch_schema()
        contenders += testbed.contenders({"search_path": schema, **workload.settings})
        loader = testbed.loader(schema)
        loader.sql(f"CREATE SCHEMA {schema}")
        loaders.append((testbed.server, loader))
    return contenders, loaders


def _load(loaders: Loaders, peers: Sequence[Peer], side: Side, shape: Shape) -> None:
    """The peers load at the same time as the servers, from rows that are made only once."""
    reader = side.reader
    if peers:
        with activity(f"Generating {side.table}"):
            reader = side.reader().read_all().to_reader
    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(peer.load, side.table, reader()) for peer in peers]
        for server, loader in loaders:
            load_side(loader, side, shape, reader(), server.adapt)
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
