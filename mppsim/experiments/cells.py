"""The cases that are cells of the join benchmark."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

from mppsim.bench.report.figures import MB, size
from mppsim.bench.workloads.join_cells import BUILD, PROBE, Cell, JoinTables, shape_settings
from mppsim.bench.workloads.options import Keys, Shape, Variant
from mppsim.cluster.connection import Connection
from mppsim.experiments.scope import Scope
from mppsim.experiments.task import Case

# Narrow rows stay where they are, as in the authors' benchmark. Wide ones cross the link.
PROBE_ROWS = {"narrow": (Shape.SOURCE, Variant.PLAIN), "wide": (Shape.SHUFFLED, Variant.WIDE)}
_AS_WRITTEN = {"optimizer_join_order": "query", "enable_eager_aggregate": "off"}
_KEYS_FOR_ANY_SIZE = 4000
_MOST_TIMED_BYTES = 8 * MB


@dataclass(frozen=True)
class CellTables:
    cell: Cell
    shape: Shape
    target_rows: int

    def hold(self, loader: Connection) -> None:
        _tables_of(loader).hold(self.cell, self.shape)
        loader.sql(f"ALTER TABLE {PROBE} SET (target_rows = {self.target_rows})")


@lru_cache(1)
def _tables_of(loader: Connection) -> JoinTables:
    """One for all cases, since neighbours share a table."""
    return JoinTables([loader])


def matrix(scope: Scope) -> list[Case]:
    """Scattered keys match as labelled at any size, so no two cells have the same rows."""
    return [_case(scope, *each) for each in product(PROBE_ROWS, scope.build_keys, scope.matches)]


def fixed_sizes(scope: Scope) -> list[Case]:
    """One cell, with a filter of each size."""
    case = _case(scope, "wide", _KEYS_FOR_ANY_SIZE, 1)
    return [
        replace(
            case,
            name=f"filter of {size(count)}",
            factors={"planned_bytes": count},
            settings={
                **case.settings,
                "anser.min_bytes": f"{count}",
                "anser.max_bytes": f"{count}",
            },
            is_timed=count <= _MOST_TIMED_BYTES,
        )
        for count in scope.filter_bytes
    ]


def _case(scope: Scope, rows: str, keys: int, match: float) -> Case:
    shape, variant = PROBE_ROWS[rows]
    cell = Cell(Keys.SCATTERED, keys, match, scope.probe_rows, variant)
    return Case(
        f"{rows} rows, {keys:,} keys, {match:g}% match",
        {"rows": rows, "build_keys": keys, "match_percent": match},
        CellTables(cell, shape, scope.target_rows),
        f"SELECT {cell.outputs} FROM {PROBE} p JOIN {BUILD} b ON b.id = p.id",
        _AS_WRITTEN | shape_settings(shape),
        is_timed=match == scope.matches[0],
        probe_rows=scope.probe_rows,
    )
