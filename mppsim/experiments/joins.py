"""Level 2: the cells of the join benchmark, under each task's variants."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

from mppsim.bench.harness.trials import Assignments, Row
from mppsim.bench.workloads.join_cells import BUILD, PROBE, Cell, JoinTables, Side, shape_settings
from mppsim.bench.workloads.options import Keys, Shape
from mppsim.experiments.journal import Journal
from mppsim.experiments.lab import Lab, show_progress
from mppsim.experiments.scope import Scope
from mppsim.experiments.task import NO_FILTER, Variant
from mppsim.experiments.trial import Outcome, run_variants

_SCHEMA = "mppsim_experiment"
# Left to itself, the planner may build on the probe table where both have 20 M rows.
SIDES_AS_WRITTEN = {"optimizer_join_order": "query"}
QUERY = f"SELECT count(*) FROM {PROBE} p JOIN {BUILD} b ON b.id = p.id"


@dataclass(frozen=True)
class Case:
    shape: Shape
    cell: Cell
    link: str

    @classmethod
    def of(cls, row: Row, probe_rows: int) -> "Case":
        cell = Cell(Keys(row["keys"]), int(row["build_keys"]), row["match_percent"], probe_rows)
        return cls(Shape(row["shape"]), cell, row["link"])

    @property
    def name(self) -> str:
        return f"{self.shape} {self.cell.name}{' throttled' if self.link else ''}"

    @property
    def settings(self) -> Assignments:
        common = {"search_path": _SCHEMA, "netem.link": self.link, **SIDES_AS_WRITTEN}
        return common | shape_settings(self.shape)


@dataclass(frozen=True)
class Order:
    """Variants that are to be measured in one case, and where their rows go."""

    case: Case
    variants: Sequence[Variant]
    journal: Journal


def matrix(scope: Scope, needs_throttle: bool) -> list[Case]:
    links = [scope.link] if needs_throttle else dict.fromkeys(["", scope.link])
    axes = product(scope.shapes, scope.keys, scope.build_keys, scope.matches, links)
    return [
        Case(shape, Cell(keys, build_keys, match, scope.probe_rows), link)
        for shape, keys, build_keys, match, link in axes
    ]


def measure_joins(lab: Lab, stage: str, orders: Sequence[Order], runs: int) -> None:
    """Orders for the same tables and link are raced together, so they share a baseline.

    That includes cells whose labels alone differ: sequential keys cannot miss if the probe side
    is no longer than the build side.
    """
    trials: dict[tuple[Shape, Side, Side, str], list[Order]] = {}
    for order in orders:
        if not order.journal.has(order.case.name):
            cell = order.case.cell
            key = (order.case.shape, cell.build, cell.probe, order.case.link)
            trials.setdefault(key, []).append(order)
    if not trials:
        return
    loader = lab.testbed.loader(_SCHEMA)
    loader.sql(f"CREATE SCHEMA IF NOT EXISTS {_SCHEMA}")
    tables = JoinTables([loader])
    try:
        for number, together in enumerate(trials.values(), 1):
            case = together[0].case
            show_progress(f"{stage}, {number} of {len(trials)}: {case.name}")
            tables.hold(case.cell, case.shape)
            variants = dict.fromkeys([NO_FILTER, *(v for o in together for v in o.variants)])
            outcomes = run_variants(lab.session, QUERY, case.settings, list(variants), runs)
            matches = _count(outcomes[NO_FILTER])
            for order in together:
                rows = [
                    _row(order.case, outcomes[v], matches) for v in (NO_FILTER, *order.variants)
                ]
                order.journal.add(order.case.name, rows)
    finally:
        loader.sql(f"DROP SCHEMA {_SCHEMA} CASCADE")


def link_word(link: str) -> str:
    return "throttled" if link else "not throttled"


def false_positive_rates(rows: Iterable[Row]) -> list[float]:
    """Of the cells that have enough rows without a partner to show one."""
    return [r["false_positive_rate"] for r in rows if r["probe_rows"] - r["matching_rows"] >= 1000]


def _count(outcome: Outcome) -> int:
    return min(int(answer[0][0].as_py()) for answer in outcome.answers)


def _row(case: Case, outcome: Outcome, matches: int) -> Row:
    """`matches`: the probe rows that the unfiltered join finds a partner for."""
    cell, joined = case.cell, _count(outcome)
    pruned = 0 if math.isnan(outcome.row["rows_pruned"]) else outcome.row["rows_pruned"]
    strangers = cell.probe_rows - matches
    passed_strangers = cell.probe_rows - pruned - joined
    return {
        "shape": case.shape.value,
        "cell": cell.name,
        "keys": cell.keys.value,
        "build_keys": cell.build_keys,
        "match_percent": cell.match_percent,
        "link": case.link,
        "probe_rows": cell.probe_rows,
        "matching_rows": matches,
        **outcome.row,
        "rows_pruned": pruned,
        "false_positive_rate": passed_strangers / strangers if strangers else math.nan,
        "false_negatives": matches - joined,
    }
