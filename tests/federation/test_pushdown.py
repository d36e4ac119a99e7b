"""What is sent to a source, and how many rows come back."""

import re

import pytest

from tests.federation import shop
from tests.generator.compare import answer, difference
from tests.generator.statements import Statement

COLLATIONS = {"postgres": "nocase", "mariadb": "utf8mb4_general_ci", "duckdb": "nocase"}


@pytest.fixture
def attached(remote, ours):
    for statement in shop.statements(f"COLLATE {COLLATIONS[remote.type]}"):
        remote.run(statement)
    ours.execute(";".join(shop.statements()))
    remote.attach(ours)
    return ours


def explain(connection, sql, options="VERBOSE"):
    return "\n".join(line for (line,) in connection.execute(f"EXPLAIN ({options}) {sql}"))


def transferred(connection, sql):
    plan = explain(connection, sql, "ANALYZE")
    return sum(map(int, re.findall(r"Rows Transferred: (\d+)", plan)))


def check(connection, sql):
    expected = answer(connection, Statement(re.sub(r"\br\.", "", sql)))
    assert difference(connection, Statement(sql, "LIMIT" in sql), expected) is None, sql


def test_cases(remote, attached):
    for case in shop.cases():
        check(attached, case.sql)
        plan = explain(attached, case.sql)
        is_whole = plan.count("Remote SQL") == 1 and "Refused" not in plan
        assert is_whole == (remote.type in case.whole_on), f"{case.title}\n{plan}"
        assert is_whole or "Refused: remote" in plan, f"{case.title}\n{plan}"


def test_what_moves(attached):
    query = "SELECT c.tier, sum(amount) FROM r.orders o JOIN {}customers c ON customer = c.id "
    query += "GROUP BY 1"
    assert transferred(attached, query.format("r.")) == 3
    check(attached, query.format(""))
    assert transferred(attached, query.format("")) == 20  # a partial sum for each customer
    attached.execute("SET federation.pushdown = off")
    assert transferred(attached, query.format("r.")) == 325
    assert transferred(attached, "SELECT * FROM r.orders WHERE id < 7 AND id / 0.5 > 4") == 7
    assert "remote join: federation.pushdown is off" in explain(attached, query.format("r."))


@pytest.mark.parametrize("broadcast", ["on", "off"])
def test_segments_share_a_large_scan_and_send_keys(pg, ours, broadcast):
    pg.run("""CREATE TABLE IF NOT EXISTS large AS SELECT id, date '2000-01-01' + id / 100 AS day
              FROM generate_series(1, 120000) id; ANALYZE large""")
    pg.attach(ours)
    ours.execute(f"SET optimizer_enable_motion_broadcast = {broadcast}")
    assert explain(ours, "SELECT * FROM r.large").count("Remote SQL") == 3
    ours.execute("CREATE TABLE large AS SELECT * FROM r.large DISTRIBUTED BY (id)")
    totals = ours.execute("SELECT count(*), sum(id) FROM large").fetchall()
    assert totals == pg.run("SELECT count(*), sum(id) FROM large")
    for column, keys, rows in [
        ("id", "id % 1200 = 0", 100),  # as a list
        ("id", "id BETWEEN 5001 AND 17000", 12000),  # as a range
        ("day", "id IN (150, 90000)", 200),
        ("id", "id % 7 = 8", 0),
    ]:
        query = (
            f"SELECT l.* FROM r.large l JOIN (SELECT * FROM large WHERE {keys}) k USING ({column})"
        )
        check(ours, query)
        assert transferred(ours, query) == rows, explain(ours, query, "ANALYZE, VERBOSE")


def test_analyze_shows_the_query_that_was_sent(remote, attached):
    attached.execute("CREATE TABLE wanted AS SELECT * FROM (VALUES (17), (230)) v (id)")
    query = "SELECT o.id, status FROM r.orders o JOIN wanted USING (id)"
    (planned,) = re.findall("Remote SQL: (.*)", explain(attached, query))
    (sent,) = re.findall("Remote SQL: (.*)", explain(attached, query, "ANALYZE"))
    assert (len(remote.run(planned)), len(remote.run(sent))) == (300, 2)


def test_parameters_are_sent_as_values(attached):
    query = "SELECT count(*) FROM r.orders WHERE status = %s AND id < %s"
    for values, count in [(["paid", 100], 13), (["it's", 8], 1), (["' OR 1=1 --", 100], 0)]:
        assert attached.execute(query, values, prepare=True).fetchone() == (count,)
