"""The cases that join a fact table to its dimensions: side by side, or one behind the other."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from mppsim.bench.workloads.join_cells import shape_settings
from mppsim.bench.workloads.options import Shape
from mppsim.cluster.connection import Connection
from mppsim.experiments.scope import Scope
from mppsim.experiments.task import Case

DIMENSION_ROWS = (1_000_000, 100_000, 10_000, 1_000)
_GRADES = 1000  # a condition keeps some of them
_TIMED_PERCENT = 1
_MOTIONS = {"as planned": {}, "no broadcast": shape_settings(Shape.SHUFFLED)}


@dataclass(frozen=True)
class StarTables:
    rows: int
    target_rows: int

    def hold(self, loader: Connection) -> None:
        for statement in star_statements(self.rows):
            loader.sql(statement)
        loader.sql(f"ALTER TABLE fact SET (target_rows = {self.target_rows})")


def star_statements(fact_rows: int) -> Iterator[str]:
    keys = [f"{_drawn(at, size)} AS d{at}_id" for at, size in enumerate(DIMENSION_ROWS, 1)]
    yield _create("fact", [*keys, "g % 100 AS cents"], fact_rows)
    for at, size in enumerate(DIMENSION_ROWS, 1):
        parents = DIMENSION_ROWS[min(at, len(DIMENSION_ROWS) - 1)]
        columns = [f"g * 7 % {_GRADES} AS grade", f"{_drawn(9, parents)} AS parent"]
        yield _create(f"d{at}", columns, size)


def _drawn(seed: int, count: int) -> str:
    """A number below `count` that depends on the row at random, and is the same every time."""
    return f"((g::bigint * g % 1000000007 * {48271 + 7919 * seed} + g) % 998244353 % {count})::int"


def _create(table: str, columns: list[str], rows: int) -> str:
    return (
        f"CREATE TABLE {table} AS SELECT g AS id, {', '.join(columns)} "
        f"FROM generate_series(0, {rows - 1}) g DISTRIBUTED BY (id)"
    )


def stars_and_snowflakes(scope: Scope) -> list[Case]:
    tables = StarTables(scope.probe_rows, scope.target_rows)
    forms = [("star", n) for n in scope.depths] + [("snowflake", n) for n in scope.depths if n > 1]
    return [
        Case(
            f"{form} of {depth}, {kept:g}% kept, {motions}",
            {"form": form, "depth": depth, "kept_percent": kept, "motions": motions},
            tables,
            query(form, depth, kept),
            {"enable_eager_aggregate": "off", **_MOTIONS[motions]},
            is_timed=kept == _TIMED_PERCENT,
        )
        for motions, (form, depth), kept in product(_MOTIONS, forms, scope.kept)
    ]


def query(form: str, depth: int, kept: float) -> str:
    """Every dimension of a star has the condition, and the outermost one of a snowflake."""
    numbers = range(1, depth + 1)
    keys = [f"f.d{n}_id" if form == "star" or n == 1 else f"d{n - 1}.parent" for n in numbers]
    joins = " ".join(f"JOIN d{n} ON d{n}.id = {key}" for n, key in enumerate(keys, 1))
    tested = numbers if form == "star" else [depth]
    condition = " AND ".join(f"d{n}.grade < {round(_GRADES * kept / 100)}" for n in tested)
    return f"SELECT count(*), sum(f.cents) FROM fact f {joins} WHERE {condition}"
