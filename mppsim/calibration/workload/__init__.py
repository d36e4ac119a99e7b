"""The tables and queries that a calibration runs, which are in the SQL files beside this one."""

import re
from importlib.resources import files
from typing import NamedTuple

from mppsim.prices.engines import Engine

# So that a step's query takes the same steps on every server. One that a server lacks is not set.
_PLAIN = {
    "max_parallel_workers_per_gather": "0",
    "work_mem": "256MB",
    **dict.fromkeys(("jit", "optimizer", "anser.runtime_filter"), "off"),
    **dict.fromkeys(("enable_nestloop", "enable_mergejoin", "enable_memoize"), "off"),
    **dict.fromkeys(("enable_indexscan", "enable_indexonlyscan", "enable_bitmapscan"), "off"),
    "enable_eager_aggregate": "off",
}
_SET = re.compile(r"^SET (\S+) = '?([^';]*)'?;\n", re.M)
_SEED_ROWS = 1000
FEWEST_ROWS = 10 * _SEED_ROWS


class Query(NamedTuple):
    name: str
    sql: str
    settings: dict[str, str]
    is_fitted: bool


def numbers(rows: int) -> list[str]:
    """The statements that make the table `numbers`. Each segment makes its own part."""
    return [
        f"CREATE TABLE seeds AS SELECT s FROM generate_series(0, {rows // _SEED_ROWS - 1}) s",
        "CREATE TABLE numbers AS SELECT i, (i * i % 2147483647 * 950706376 + i * 742938285)"
        f" % 2147483647 AS r FROM (SELECT s::bigint * {_SEED_ROWS}"
        f" + generate_series(0, {_SEED_ROWS - 1}) AS i FROM seeds) counted",
    ]


def tables(rows: int) -> list[str]:
    """The statements that make the tables from `numbers`, the largest first."""
    return _paragraphs("tables.sql", rows)


def queries(engine: Engine, rows: int) -> list[Query]:
    names = ["steps.sql", "checks.sql"]
    names += ["row_steps.sql"] * (engine.executor == "rows")
    names += ["segment_steps.sql"] * engine.has_segments
    return [
        _query(text, name != "checks.sql") for name in names for text in _paragraphs(name, rows)
    ]


def _query(text: str, is_fitted: bool) -> Query:
    comment, body = text.split("\n", 1)
    settings = (_PLAIN if is_fitted else {}) | dict(_SET.findall(body))
    return Query(comment.removeprefix("-- "), _SET.sub("", body), settings, is_fitted)


def _paragraphs(name: str, rows: int) -> list[str]:
    """All but the first, which describes the file."""
    text = files(__name__).joinpath(name).read_text("utf-8")
    return text.format(rows=rows, pages=rows // 2, members=rows // 40).strip().split("\n\n")[1:]
