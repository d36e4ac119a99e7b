"""Anser's join benchmark: one hash join, with the number of keys and the match rate varied."""

from collections.abc import Sequence

import pyarrow as pa

from mppsim.bench.harness.peers import PEERS
from mppsim.bench.harness.testbed import Testbed, describe_all
from mppsim.bench.harness.trials import Trial, race, with_filters
from mppsim.bench.report.results import Case, Results
from mppsim.bench.workloads.join_cells import (
    BUILD,
    PROBE,
    Cell,
    JoinTables,
    in_loading_order,
    shape_settings,
    side_ddl,
)
from mppsim.bench.workloads.options import Shape
from mppsim.errors import SqlError, SqlState

_HASH_JOIN = {"enable_nestloop": "off", "enable_mergejoin": "off"}


def run_join(testbeds: Sequence[Testbed], cells: Sequence[Cell], shape: Shape) -> Results:
    if shape is Shape.SHUFFLED and any(one.server.segments is None for one in testbeds):
        raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, "the shuffled shape needs segments")
    setup, contenders, loaders = testbeds[0].setup, [], []
    for testbed in testbeds:
        schema, loader = testbed.scratch_loader()
        contenders += testbed.contenders(schema, _HASH_JOIN | shape_settings(shape))
        loaders.append(loader)
    peers = [PEERS[name]() for name in setup.peers]
    contenders += [peer.contender() for peer in peers]
    cells = in_loading_order(cells)
    results = _results(cells, shape, describe_all(testbeds, contenders[0].name))
    results.start_table(map(_label, cells), [each.name for each in contenders])
    tables = JoinTables(loaders, peers)
    for at, cell in enumerate(cells):
        tables.hold(cell, shape, later=cells[at + 1 :])
        trials = race(contenders, cell.sql, setup.runs, drops_slow_peers=True)
        check_agreement(trials)
        injected = with_filters(contenders if setup.explains else (), cell.sql)
        facts = _facts(cell, shape, trials)
        results.add(Case(_label(cell), trials, facts, injected, group=cell.variant))
    return results


def _results(cells: Sequence[Cell], shape: Shape, setting: str) -> Results:
    sides = [side for cell in cells for side in (cell.build, cell.probe)]
    counts = {t: [f"{side.rows:,}" for side in sides if side.table == t] for t in (BUILD, PROBE)}
    return Results(
        "Anser's join",
        f"{cells[0].probe_rows:,} probe rows in the {shape} shape. {setting}",
        sql="\n".join(dict.fromkeys(f"{side_ddl(side, shape)};" for side in sides)),
        rows={table: " or ".join(dict.fromkeys(rows)) for table, rows in counts.items()},
        classes="the cells, each named by its keys, build size and match rate",
    )


def _label(cell: Cell) -> str:
    """Says so if the probe side is too short to have the labelled match rate."""
    is_off = abs(cell.real_match_percent - cell.match_percent) > 0.02 * cell.match_percent
    return cell.name + (f" (really {cell.real_match_percent:.3g}%)" if is_off else "")


def _numbers(answer: pa.Table) -> list[int]:
    return [int(column[0].as_py() or 0) for column in answer.columns]


def check_agreement(trials: Sequence[Trial]) -> None:
    answers = [_numbers(answer) for trial in trials for answer in trial.answers]
    if any(answer != answers[0] for answer in answers):
        for trial in trials:
            found = " then ".join(str(_numbers(answer)) for answer in trial.answers)
            trial.judge([trial.failure, f"answers differ; this one is {found}"])


def _facts(cell: Cell, shape: Shape, trials: Sequence[Trial]) -> dict[str, object]:
    counts = [_numbers(trial.answers[0])[0] for trial in trials if trial.answers]
    return {
        "case": _label(cell),
        "shape": shape,
        "keys": cell.keys,
        "variant": cell.variant,
        "build_keys": cell.build_keys,
        "probe_rows": cell.probe_rows,
        "labelled_match_percent": cell.match_percent,
        "measured_match_percent": 100 * counts[0] / cell.copies / cell.probe_rows if counts else "",
    }
