"""No SQL Server can be run here, so this checks the SQL that would be sent to one.

To rewrite the expected text: FEDERATION_REGENERATE=1 pytest tests/federation/test_sqlserver.py
"""

import os
import re
from dataclasses import replace
from itertools import count
from pathlib import Path

import pyarrow as pa
import sqlglot

from mppsim.dispatcher.running.job import PlanningEnvironment
from mppsim.federation.attached import AttachedDatabase
from mppsim.federation.dialects import DIALECTS
from mppsim.optimizer import plan_query
from mppsim.plan.nodes import RemoteScan
from mppsim.plan.remote import Source
from mppsim.plan.tree import descendants
from mppsim.settings import Settings
from tests.federation import shop
from tests.support.catalog import MemoryCatalog

EXPECTED = Path(__file__).parent / "cases/sqlserver.sql"
# Each table's rows, and each column's name, type, precision, scale and distinct values.
TABLES = {
    "customers": (25, [("id", "int", 10, 0, 25), ("tier", "int", 10, 0, 3)]),
    "orders": (
        300,
        [
            ("id", "int", 10, 0, 300),
            ("customer", "int", 10, 0, 20),
            ("amount", "decimal", 10, 2, 101),
            ("quantity", "int", 10, 0, 9),
            ("status", "varchar", 0, 0, 7),
        ],
    ),
}


class CannedServer:
    """Answers the queries for a table's columns and statistics."""

    def __init__(self, source):
        pass

    def batches(self, sql):
        sqlglot.parse_one(sql, read="tsql")
        rows, columns = TABLES["orders" if "orders" in sql else "customers"]
        answer = [[rows, *[number for column in columns for number in (rows, column[-1])]]]
        if "sys.columns" in sql:
            answer = [[*column[:-1], "", rows, 0] for column in columns]
        yield pa.record_batch({str(at): list(v) for at, v in enumerate(zip(*answer, strict=True))})

    def close(self):
        pass


class RemoteCatalog(MemoryCatalog):
    def table(self, oid):
        return self.attached["r"].tables[oid]

    def statistics(self, oid):
        return self.attached["r"].statistics(oid)


def renumbered(sql):
    """So that the text does not change with the ids that the optimizer hands out."""
    names = {}
    return re.sub(r"\b([ct])\d+\b", lambda m: f"{m[1]}{names.setdefault(m[0], len(names))}", sql)


def sent(sql):
    catalog = RemoteCatalog()
    source = Source("r", "sqlserver", "Server=canned")
    catalog.attached = {"r": AttachedDatabase(source, count(1), lambda: None)}
    plan = plan_query(catalog.query(sql), catalog, PlanningEnvironment({}, Settings(), 0))
    nodes = [node for step in plan.steps for node in descendants(step.root)]
    return plan, [sql for node in nodes if isinstance(node, RemoteScan) for sql in node.queries]


def test_the_sql_for_sql_server(monkeypatch):
    monkeypatch.setitem(DIALECTS, "sqlserver", replace(DIALECTS["sqlserver"], connect=CannedServer))
    written = []
    for case in shop.cases():
        plan, queries = sent(case.sql)
        assert (len(queries) == 1 and not plan.notes) == ("sqlserver" in case.whole_on), case.title
        written.append("\n".join([f"-- {case.title}", *map(renumbered, queries), ""]))
    if os.environ.get("FEDERATION_REGENERATE"):
        EXPECTED.write_text("\n".join(written))
    assert "\n".join(written) == EXPECTED.read_text()


def test_a_rowversion_is_read_as_hex_and_only_when_asked_for(monkeypatch):
    monkeypatch.setitem(DIALECTS, "sqlserver", replace(DIALECTS["sqlserver"], connect=CannedServer))
    columns = [("id", "int", 10, 0, 3), ("version", "timestamp", 0, 0, 3)]
    monkeypatch.setitem(TABLES, "orders", (3, columns))
    assert "version" not in sent("SELECT id FROM r.orders")[1][0]
    as_hex = r"CONVERT\(VARCHAR\(MAX\), CAST\(t\d+.\[version\] AS VARBINARY\(MAX\)\), 2\)"
    assert re.search(as_hex, sent("SELECT version FROM r.orders")[1][0])
