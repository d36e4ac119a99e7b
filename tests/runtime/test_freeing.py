"""However a statement ends, its rows are freed at once and not by the cycle collector."""

from contextlib import suppress

import psycopg

import mppsim

# Run in every process. As a statement begins, it notes what earlier ones have left behind.
WATCHER = """
import gc
from mppsim.columns.batch import Batch
from mppsim.exchange.exchange import Exchange
from mppsim.plugins import Rule
from mppsim.runtime.execution import Execution

class Unused(Rule):
    name = "unused"

    def give_up(self, progress):
        return False

def begin(self, plan, request, *args, begin=Execution.__init__):
    if request.settings.get("application_name") == "watch":
        kinds = (Execution, Exchange)
        kinds += (Batch,) if request.files else ()  # the planner keeps samples
        left = sum(isinstance(each, kinds) and each is not self for each in gc.get_objects())
        with open({notes!r}, "a") as notes:
            print(left, file=notes)
        gc.collect()
    begin(self, plan, request, *args)

Execution.__init__ = begin
gc.disable()
"""
JOIN = "FROM t a JOIN t b ON a.k = b.v WHERE b.k < 900"
STATEMENTS = [
    f"SELECT count(*) {JOIN}",
    f"SELECT a.k {JOIN} LIMIT 1",
    f"SELECT sum(1 / (a.k - 700)) {JOIN}",
    "WITH s AS MATERIALIZED (SELECT * FROM t) SELECT 1 / (a.k - 70) FROM s a, s b WHERE a.k = b.v",
    f"SET LOCAL statement_timeout = 100; SELECT pg_sleep(1 + a.k) {JOIN}",
    f"BEGIN; DECLARE c CURSOR FOR SELECT a.k {JOIN}; FETCH 1 FROM c; ROLLBACK",
    "UPDATE t SET v = v WHERE k < 5",
]


def test_no_batch_outlives_its_statement(tmp_path):
    notes, watcher = tmp_path / "notes", tmp_path / "watcher.py"
    watcher.write_text(WATCHER.format(notes=str(notes)))
    with (
        mppsim.Cluster(2, plugins=[watcher]) as cluster,
        psycopg.connect(cluster.dsn, autocommit=True) as connection,
    ):
        connection.execute("SET anser.filter_every_join = on; SET anser.exchange = always")
        connection.execute("CREATE TABLE t AS SELECT g k, g * 7 v FROM generate_series(1, 20000) g")
        for statement in STATEMENTS:
            for _ in range(2):  # loading a kernel for the first time leaves cycles of numba's
                with suppress(psycopg.errors.DivisionByZero, psycopg.errors.QueryCanceled):
                    connection.execute(statement)
                notes.write_text("")
                connection.execute("SET LOCAL application_name = watch; SELECT count(*) FROM t")
            assert notes.read_text().split() == ["0"] * 3, statement
