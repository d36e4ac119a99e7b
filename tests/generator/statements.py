"""Random statements, each with the settings to run it under."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from mppsim.settings import STRATEGIES
from tests.generator.expressions import INEXACT
from tests.generator.networks import Networks
from tests.generator.queries import Queries, Select, Source
from tests.generator.tables import Table

# The first value of each is the default, or acts as it does.
SETTINGS = {
    "anser.strategy": ["adaptive"] * len(STRATEGIES) + list(STRATEGIES),
    "anser.profile": ["adaptive", "adaptive", "adaptive", "classic", "aggressive"],
    "anser.enable": ["on"] * 7 + ["off"],
    "anser.transfer": ["both", "both", "forward", "off"],
    "anser.transfer_heuristic": ["join_order", "largest_root"],
    "anser.placement": ["full", "full", "full", "v1", "v4"],
    "anser.cost_gate": ["on", "off"],
    "enable_eager_aggregate": ["on", "force"],
    "enable_grouped_joins": ["on", "on", "on", "off"],
    "enable_intersect_join": ["on", "force", "force"],
    "enable_busy_key_spread": ["on", "force"],
    "enable_or_join": ["on"] * 5 + ["off"],
    "optimizer_enable_motion_broadcast": ["on", "on", "off"],
    "gp_interconnect_queue_depth": ["8", "8", "1"],
    "join_collapse_limit": ["20", "20", "20", "1"],
    "statement_mem": ["1GB", "1GB", "1GB", "1kB", "8kB"],
    "target.engine": [""] * 9 + ["cloudberry", "postgres", "mppsim"],
    "target.segments": ["0", "1", "5", "1024"],
    "target.scale": ["1", "0.01", "1e6"],
}
_SHARE_OF_NETWORKS = 0.3


class Statement(NamedTuple):
    sql: str
    ordered: bool = False  # whether the order of its rows is fixed
    changes: str | None = None  # a table
    setup: str = ""  # statements that run first, and are undone afterwards


def make_settings(random: Random) -> dict[str, str]:
    """A published strategy is left whole; the default one has its settings varied."""
    settings = {name: random.choice(values) for name, values in SETTINGS.items()}
    strategy = settings["anser.strategy"]
    fixed = () if strategy == "adaptive" else STRATEGIES[strategy]
    return {name: value for name, value in settings.items() if name not in fixed}


def make_statement(random: Random, tables: Sequence[Table]) -> Statement:
    if random.random() < _SHARE_OF_NETWORKS:
        return Statement(Networks(random, tables, size=0).network())
    queries = Queries(random, tables, size=random.choice([0, 1, 1, 2, 2, 3, 3, 4, 6]))
    if queries.chance(0.94):
        query = queries.query(top=True)
        if queries.is_large and query.rows > 1000 and INEXACT not in query.families:
            return Statement(_summary(query))
        return Statement(query.sql, query.ordered)
    table = random.choice([table for table in tables if table.copies == 1])
    return Statement(random.choice([_insert, _update, _delete])(queries, table), changes=table.name)


def _summary(query: Select) -> str:
    """One row in place of more than it is worth sending."""
    functions = {"int": "sum", "numeric": "sum", "float": "sum", "bool": "bool_or"}
    calls = [
        f"count(c{number}), {functions.get(family, 'max')}(c{number})"
        for number, family in enumerate(query.families)
    ]
    return f"SELECT count(*), {', '.join(calls)} FROM ({query.sql}) AS whole"


def _insert(queries: Queries, table: Table) -> str:
    columns = [
        column
        for column in table.columns
        if column.not_null or column.name == "id" or queries.chance(0.4)
    ]
    rows = queries.query(families=[column.family for column in columns])
    return f"INSERT INTO {table.name} ({', '.join(column.name for column in columns)}) {rows.sql}"


def _update(queries: Queries, table: Table) -> str:
    target = queries.table(table)
    assignments = [
        f"{column.name} = {queries.expression(column.family, target.fields)}"
        for column in queries.random.sample(table.columns[1:], queries.random.randint(1, 2))
    ]
    # The new values read only the target, so it does not matter which of its partners is used.
    return f"UPDATE {target.sql} SET {', '.join(assignments)}{_selection(queries, target, 'FROM')}"


def _delete(queries: Queries, table: Table) -> str:
    target = queries.table(table)
    return f"DELETE FROM {target.sql}{_selection(queries, target, 'USING')}"


def _selection(queries: Queries, target: Source, keyword: str) -> str:
    if queries.chance(0.7):
        return queries.where(target.fields, ())
    other = queries.table()
    return f" {keyword} {other.sql}{queries.where(target.fields, other.fields)}"
