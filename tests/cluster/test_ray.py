"""Segments on a real Ray cluster of two nodes, each with a data directory of its own."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mppsim import Cluster, Connection, SqlError
from mppsim.bench.workloads.join_cells import Cell, JoinTables
from mppsim.bench.workloads.options import Keys, Shape, Variant
from mppsim.files.generated import write_tpc
from mppsim.plan.manifest import TpcTable
from mppsim.runtime.machine_memory import anonymous_bytes, memory_limit
from tests.support.loopback_ray import loopback_ray
from tests.support.old_directories import unpack

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")

XOR_FILTER = Path(__file__).parents[2] / "examples/xor_filter.py"
NUMBERS = "CREATE TABLE numbers AS SELECT n FROM generate_series(1, 1000) n DISTRIBUTED BY (n)"


def total(connection):
    return connection.sql("SELECT sum(n) FROM numbers")[0][0].as_py()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class TestRunning:
    @pytest.fixture(scope="class")
    @staticmethod
    def ray(tmp_path_factory):
        with loopback_ray(tmp_path_factory.mktemp("nodes")) as ray:
            yield ray

    @pytest.fixture(scope="class")
    @staticmethod
    def db(ray):
        with Cluster(2, ray=ray.address, plugins=[XOR_FILTER]) as db:
            db.sql(NUMBERS)
            yield db
        assert not list(ray.data.rglob("*.table"))  # it had no data_dir

    def test_each_node_holds_its_own_segment(self, ray, db, command):
        status = json.loads(command("status", "--json", "-D", db.data_dir).stdout)
        assert [segment["node"] for segment in status["segments"]] == ["alpha", "beta"]
        files = list(ray.data.rglob("*.table"))
        places = {(path.parts[-5], path.parts[-3]) for path in files}
        assert places == {("alpha", "seg0"), ("beta", "seg1")}
        assert not list(db.data_dir.rglob("*.table"))
        size = db.sql("SELECT pg_database_size('mppsim')")[0][0].as_py()
        assert size == sum(path.stat().st_size for path in files)

    def test_the_nodes_memory_is_measured(self, db):
        def used():
            return db.sql("SELECT used_bytes FROM mppsim_memory")[0][0].as_py()

        coordinator = db.state.coordinator.pid
        wait_until(lambda: used() > anonymous_bytes(coordinator) + 50 * 2**20)
        budget = db.sql("SELECT budget_bytes FROM mppsim_memory")[0][0].as_py()
        assert used() < budget < memory_limit()

    def test_files_are_read_by_the_coordinator(self, db, tmp_path):
        rows = pa.table({"a": range(500), "b": [f"row {n}" for n in range(500)]})
        pq.write_table(rows, tmp_path / "rows.parquet")
        (tmp_path / "rows.csv").write_text("500,last\n")
        counts = []
        assert db.load("loaded", tmp_path / "rows.parquet", progress=counts.append) == sum(counts)
        db.sql(f"COPY loaded FROM '{tmp_path}/rows.csv' (FORMAT csv)")
        expected = [*rows.to_pylist(), {"a": 500, "b": "last"}]
        assert db.sql("SELECT * FROM loaded ORDER BY a").to_pylist() == expected

    def test_tpc_parts_make_the_whole_table(self, db, tmp_path):
        write_tpc("tpch", 0.01, tmp_path, "--tables=orders")
        db.sql("CREATE TABLE orders (o_orderkey bigint, o_comment text)")
        db.generate("orders", TpcTable("tpch", 0.01, "orders"))
        expected = pq.read_table(tmp_path / "orders.parquet", columns=["o_orderkey", "o_comment"])
        assert db.sql("SELECT * FROM orders ORDER BY 1").to_pydict() == expected.to_pydict()
        with pytest.raises(SqlError, match='no column "n"'):
            db.generate("numbers", TpcTable("tpch", 0.01, "orders"))

    def test_join_is_filtered_and_can_be_replayed(self, db, command):
        cell = Cell(Keys.SCATTERED, 1000, 1, 300_000, Variant.PAYLOAD)
        oracle = duckdb.connect()
        JoinTables([db]).hold(cell, Shape.SHUFFLED)
        for side in (cell.build, cell.probe):
            oracle.register(side.table, side.reader().read_all())
        with db.connect() as session:
            session.sql("SET optimizer_enable_motion_broadcast = off; SET anser.debug = on")
            session.sql("SET anser.filter_type = xor8")
            (answer,) = session.sql(cell.sql).to_pylist()
            (filter,) = session.sql("SELECT * FROM anser_last_query").to_pylist()
        assert [tuple(answer.values())] == oracle.sql(cell.sql).fetchall()
        assert filter["kind"] == "xor8"  # from the plug-in
        assert filter["rows_pruned"] > 250_000
        assert filter["exchange_ms"] > 0
        assert {path.parts[-3] for path in db.data_dir.glob("seg*/log/*.csv")} == {"seg0", "seg1"}
        assert len(json.loads(command("replay", "--json", "-D", db.data_dir).stdout)) == 1
        with db.connect() as session:
            session.sql("SET optimizer_enable_motion_broadcast = off; SET anser.min_bytes = '1MB'")
            session.sql("SET anser.cost_gate = off")
            for topology in ("host_fold", "tree", "peer"):
                session.sql(f"SET anser.topology = {topology}")
                assert session.sql(cell.sql).to_pylist() == [answer]
                (filter,) = session.sql("SELECT * FROM anser_last_query").to_pylist()
                assert filter["topology"] == topology and filter["rows_pruned"] > 250_000

    def test_benchmarks_and_experiments_need_no_other_option(self, db, command, tmp_path):
        words = ["--rows", "50K", "--build-keys", "1K", "--match", 1, "--runs", 1]
        output = command("bench", "join", *words, "-D", db.data_dir).stdout
        assert "Ray nodes: 2" in output and "2 of 2 ran" in output
        command("experiment", "framing", "--quick", "--out", tmp_path, "-D", db.data_dir)
        report = " ".join((tmp_path / "framing.md").read_text().split())
        assert "on 2 Ray nodes" in report and "emulated" not in report

    def test_files_of_format_1_are_migrated_on_their_nodes(self, ray, tmp_path):
        unpack("format1", tmp_path)
        nodes = ["alpha", "beta"]
        (tmp_path / "ray.json").write_text(json.dumps({"cluster": "old", "nodes": nodes}))
        for content, node in enumerate(nodes):
            shutil.move(tmp_path / f"seg{content}", ray.data / node / "old" / f"seg{content}")
        with Cluster(ray=ray.address, data_dir=tmp_path) as db:
            assert db.sql("SELECT sum(id) FROM old.everything")[0][0].as_py() == 300
        assert {path.suffix for path in ray.data.glob("*/old/*/tables/*")} == {".table"}
        for node in nodes:
            shutil.rmtree(ray.data / node / "old")

    def test_killed_segment_comes_back(self, db):
        before = db.state.segments[1]
        os.kill(before.pid, signal.SIGKILL)
        with db.connect() as session:
            wait_until(lambda: db.state.segments[1].pid != before.pid)
            assert total(session) == 500_500
        wait_until(lambda: db.state.segments[1].pid)
        assert db.state.segments[1].node == before.node

    def test_link_is_refused(self, ray, db):
        for attempt in (
            lambda: db.sql("SET netem.link = 'delay 1ms'"),
            lambda: Connection(f"{db.dsn}?options=-c%20netem.link%3Ddelay%5C%201ms"),
            lambda: Cluster(ray=ray.address, link="delay 1ms"),
        ):
            with pytest.raises(SqlError, match="cannot emulate a link") as error:
                attempt()
            assert "tc qdisc" in f"{error.value} {error.value.hint}"


def test_lost_node_is_named_and_its_data_outlives_ray(tmp_path):
    def failure(db):
        with pytest.raises(SqlError, match='node "beta"') as error:
            total(db)
        return str(error.value)

    nodes, data = tmp_path / "nodes", tmp_path / "data"
    with loopback_ray(nodes) as ray, Cluster(2, ray=ray.address, data_dir=data) as db:
        db.sql(NUMBERS)
        with ThreadPoolExecutor() as threads, db.connect() as sleeper:
            running = threads.submit(sleeper.sql, "SELECT pg_sleep(1) FROM numbers")
            ray.kill_node("beta")
            with pytest.raises(SqlError, match='node "beta"'):
                running.result()
        # Until Ray has noticed, a statement may find only that its connection is gone.
        wait_until(lambda: 'lost node "beta", which holds segment 1' in failure(db))
    with pytest.raises(SqlError, match="keep their files on a Ray cluster"):
        Cluster(data_dir=data)

    # The files decide, not the nodes' names or order.
    (nodes / "alpha").rename(nodes / "omega")
    with loopback_ray(nodes, ("omega",)) as ray:
        with pytest.raises(SqlError, match='files of segment 1, which were on node "beta"'):
            Cluster(ray=ray.address, data_dir=data)
        ray.start_node("beta")
        with Cluster(ray=ray.address, data_dir=data) as db:
            assert total(db) == 500_500
            assert [segment.node for segment in db.state.segments] == ["omega", "beta"]
        next(nodes.glob("beta/**/*.table")).unlink()
        with pytest.raises(SqlError, match=r'segment 1 on node "beta" .*table" is missing'):
            Cluster(ray=ray.address, data_dir=data)


def test_start_passes_over_a_node_that_ray_still_takes_for_alive(tmp_path):
    with loopback_ray(tmp_path, check_ms=1200) as ray:
        ray.kill_node("beta")
        with Cluster(2, ray=ray.address) as db:
            assert [segment.node for segment in db.state.segments] == ["alpha", "alpha"]


@pytest.mark.parametrize("address", ["local", "ray://127.0.0.1:1"])
def test_only_the_address_of_a_running_ray_is_taken(address):
    with pytest.raises(SqlError, match="must be HOST:PORT"):
        Cluster(ray=address)
