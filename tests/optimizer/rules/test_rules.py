"""Each rule has a file in `cases/`, of queries on which it `fires` or which it `skips`.

Below each query is the plan after all rewrites. Run with REGENERATE=1 to write the plans anew,
then read the diff. A recorded plan only shows change, so the rows are compared with PostgreSQL's.
"""

import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from mppsim.optimizer.rewrite import RULES, rewrite
from mppsim.settings import Settings
from tests.generator.compare import answer, connect, difference, scratch_schema
from tests.generator.statements import Statement
from tests.optimizer.rules.outline import Outline
from tests.support.catalog import MemoryCatalog

HERE = Path(__file__).parent
SCHEMA = (HERE / "schema.sql").read_text()
RULE_NAMES = sorted({rule.apply.__name__ for rule in RULES})
CASE = re.compile(r"^(fires|skips)\n(.*?)\n----\n(.*?)(?=^\n|\Z)", re.MULTILINE | re.DOTALL)
ROWS = {"a": 10_000, "b": 1000, "c": 100}


def pretend(rows):
    """Statistics of a table whose first column is unique and whose others have ten values."""
    return SimpleNamespace(
        rows=rows, column=lambda position: SimpleNamespace(distinct=10 if position else rows)
    )


def stages_of(sql):
    """For binding and then each rule: its name, the query after it, and whether it changed it."""
    catalog = MemoryCatalog(SCHEMA)
    catalog.statistics_by_name = {name: pretend(rows) for name, rows in ROWS.items()}
    stages = [("binding", catalog.query(sql), False)]

    def note(query, rule):
        last = stages[-1][1]
        stages.append((rule, query, (query.root, query.before) != (last.root, last.before)))

    env = SimpleNamespace(parameters={}, settings=Settings(), now=0, check_interrupt=lambda: None)
    rewrite(stages[0][1], catalog, env, note)
    return stages


def rewritten(sql):
    """The names of the rules that changed the query, and its plan."""
    stages = stages_of(sql)
    fired = {rule for rule, _, has_fired in stages if has_fired}
    return fired, "".join(f"{line}\n" for line in Outline(stages[-1][1]).lines)


@pytest.mark.parametrize("rule", RULE_NAMES)
def test_plans(rule):
    path = HERE / "cases" / f"{rule}.txt"
    recorded = path.read_text()
    assert {case[1] for case in CASE.finditer(recorded)} == {"fires", "skips"}

    def replay(case):
        fired, plan = rewritten(case[2])
        return f"{'fires' if rule in fired else 'skips'}\n{case[2]}\n----\n{plan}"

    actual = CASE.sub(replay, recorded)
    if os.environ.get("REGENERATE"):
        path.write_text(actual)
    assert actual == recorded


@pytest.fixture(scope="module")
def ours(cluster, postgres):
    with connect(cluster(3).dsn) as connection, scratch_schema(connection):
        for server in (connection, postgres):
            server.execute(SCHEMA + (HERE / "rows.sql").read_text())
        yield connection


@pytest.mark.parametrize("rule", RULE_NAMES)
def test_rows(rule, ours, postgres):
    for case in CASE.finditer((HERE / "cases" / f"{rule}.txt").read_text()):
        statement = Statement(case[2])
        assert difference(ours, statement, answer(postgres, statement)) is None, statement.sql
