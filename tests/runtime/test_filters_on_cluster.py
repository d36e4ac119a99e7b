"""Filters on real segments: DuckDB's answers, with rows really pruned."""

from types import SimpleNamespace

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import pytest

from mppsim.exchange.framing import FRAMINGS
from mppsim.settings import PROFILES

BUILD_ROWS, PROBE_ROWS, KEY_SPACE = 60_000, 200_000, 600_000
KEYS = {
    "dense": "b.dense = p.dense",
    "scattered": "b.scattered = p.scattered",
    "widths": "b.narrow = p.dense",
    "text": "b.name = p.name",
    "tuple": "b.dense = p.dense AND b.name = p.name",
}


def rows_for(numbers):
    missing = numbers % 97 == 0
    return pa.table(
        {
            "dense": pa.array(numbers, mask=missing),
            "narrow": pa.array(numbers, pa.int32(), mask=missing),
            "scattered": pa.array(numbers * 2_654_435_761 % 2**45, mask=missing),
            "name": pa.array(numbers, mask=missing).cast(pa.string()),
            "place": np.arange(len(numbers)),
        }
    )


@pytest.fixture(scope="module")
def tables():
    random = np.random.default_rng(0)
    return {
        "filter_build": rows_for(random.integers(0, KEY_SPACE, BUILD_ROWS)),
        "filter_probe": rows_for(random.integers(0, KEY_SPACE, PROBE_ROWS)),
    }


@pytest.fixture(scope="module")
def oracle(tables):
    with duckdb.connect() as connection:
        for name, table in tables.items():
            connection.register(name, table)
        yield connection


@pytest.fixture(scope="module")
def dsn(cluster, tables):
    for name, table in tables.items():
        cluster(3).load(name, table, distributed_by="place")
    yield cluster(3).dsn
    cluster(3).sql("DROP TABLE filter_build, filter_probe")


@pytest.fixture
def connection(dsn):
    with psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute("SET anser.cost_gate = off; SET anser.transfer = off")
        connection.execute("SET optimizer_enable_motion_broadcast = off")
        yield connection


@pytest.fixture
def join(connection, oracle):
    """Runs a join under some anser settings, checks its answer, and returns its filters."""

    def run(key="scattered", build_rows=BUILD_ROWS, **knobs):
        for name, value in knobs.items():
            connection.execute(f"SET anser.{name} = '{value}'")
        sql = (
            "SELECT count(*), sum(b.place), sum(p.place) FROM filter_build b"
            f" JOIN filter_probe p ON {KEYS[key]} WHERE b.place < {build_rows}"
        )
        assert connection.execute(sql).fetchall() == oracle.execute(sql).fetchall()
        cursor = connection.cursor(row_factory=psycopg.rows.kwargs_row(SimpleNamespace))
        return cursor.execute("SELECT * FROM anser_last_query").fetchall()

    return run


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("profile", PROFILES)
def test_answers_are_unchanged_and_rows_are_pruned(join, profile, key):
    assert join(key, runtime_filter="off") == []
    filters = join(key, runtime_filter="on", profile=profile)
    assert {filter.state for filter in filters} == {"delivered"}
    assert sum(filter.rows_pruned for filter in filters) > 0.85 * PROBE_ROWS


@pytest.mark.parametrize("framing", FRAMINGS)
def test_every_framing_delivers(join, framing):
    (filter,) = join(framing=framing)
    assert filter.rows_pruned > 0.85 * PROBE_ROWS


@pytest.mark.parametrize(
    ("build_rows", "kind"),
    [(0, "always_false"), (1, "equality"), (20, "list"), (BUILD_ROWS, "bitmap")],
)
def test_exact_kinds(join, build_rows, kind):
    (filter,) = join("dense", build_rows)
    assert filter.kind == kind
    assert filter.rows_pruned > 0.85 * PROBE_ROWS


@pytest.mark.parametrize("key", ["dense", "scattered", "text"])
@pytest.mark.parametrize("size_from", ["actual", "estimate"])
@pytest.mark.parametrize("topology", ["star", "host_fold", "tree", "peer"])
def test_every_topology_delivers_the_same_filter(connection, join, topology, size_from, key):
    (star,) = join(key, topology="star", size_from=size_from, exchange="always")
    (filter,) = join(key, topology=topology)
    assert (filter.state, filter.topology, filter.kind) == ("delivered", topology, star.kind)
    assert filter.rows_pruned == star.rows_pruned > 0.85 * PROBE_ROWS
    hops = "SELECT sum(messages), sum(bytes), bool_or(-1 IN (sender, receiver) AND bytes > 9999)"
    through_coordinator = topology in ("star", "host_fold")
    assert connection.execute(f"{hops} FROM anser_last_hops").fetchone() == (
        filter.hops,
        filter.wire_bytes,
        through_coordinator,
    )
    assert filter.busiest_host_bytes <= star.busiest_host_bytes * 1.01


def test_auto_leaves_the_star_only_for_a_large_filter(connection, join):
    connection.execute("SET netem.link = 'rate 1gbit'")
    (small,), (large,) = join(build_rows=100), join(min_bytes="4MB")
    assert (small.topology, large.topology) == ("star", "peer")
    assert large.busiest_host_bytes < 2 * large.filter_bytes
    assert large.rows_pruned > 0.85 * PROBE_ROWS


@pytest.mark.parametrize("topology", ["auto", "host_fold", "tree", "peer"])
def test_segments_that_stop_early_keep_no_one_waiting(connection, topology):
    connection.execute(f"SET anser.topology = {topology}; SET anser.min_bytes = '1MB'")
    connection.execute("SET anser.timeout_ms = '1h'; SET statement_timeout = '2min'")
    join = "SELECT 1 FROM filter_build b JOIN filter_probe p USING (scattered)"
    for sql in (f"{join} LIMIT 1", f"SELECT 1 FROM filter_probe UNION ALL {join} LIMIT 1"):
        assert connection.execute(sql).fetchall() == [(1,)]


def test_the_give_up_rule_does_not_change_the_plan(connection):
    connection.execute("RESET anser.cost_gate")

    def filters():
        sql = "EXPLAIN SELECT count(*) FROM filter_probe a JOIN filter_probe b USING (name)"
        return str(connection.execute(sql).fetchall()).count("Bloom Consumer")

    connection.execute("SET anser.abandon = never")
    assert filters() == 0
    connection.execute("SET anser.filter_every_join = on")
    assert filters() == 1


def test_another_engines_prices_change_the_verdict(connection):
    connection.execute("RESET anser.cost_gate; SET anser.exchange = always")
    sql = "EXPLAIN SELECT count(*) FROM filter_build b JOIN filter_probe p USING (scattered)"
    plans = {}
    for engine in ("mppsim", "cloudberry"):
        connection.execute(f"SET optimizer_prices = {engine}; SET anser.min_bytes = '512kB'")
        plans[engine] = str(connection.execute(f"{sql} WHERE b.place < 600").fetchall())
    assert "Bloom" in plans["cloudberry"] and "Bloom" not in plans["mppsim"]


def test_a_broadcast_build_needs_no_exchange(connection, join):
    connection.execute("SET optimizer_enable_motion_broadcast = on")
    (filter,) = join(build_rows=1000)
    assert (filter.state, filter.wire_bytes) == ("local", 0)
    assert filter.rows_pruned > 0.99 * PROBE_ROWS


def test_adaptive_moves_far_fewer_bytes_than_classic(join):
    (adaptive,) = join(build_rows=10_000)
    (classic,) = join(build_rows=10_000, profile="classic")
    assert classic.wire_bytes > 20 * adaptive.wire_bytes > 0


def test_a_late_filter_times_out_and_does_not_reach_the_next_statement(join):
    (late,) = join(profile="classic", build_rows=5, timeout_ms=1, pickup_ms_per_mb=50)
    assert (late.state, late.rows_pruned) == ("timed_out", 0)
    (filter,) = join(timeout_ms=10_000, pickup_ms_per_mb=0)
    assert filter.state == "delivered"


def test_an_underestimated_filter_is_abandoned(join):
    (filter,) = join(profile="aggressive", min_bytes=64, estimate_scale=0.01)
    assert (filter.state, filter.rows_pruned) == ("abandoned", 0)


def test_debug_lines_reach_the_client(connection, join):
    lines = []
    connection.add_notice_handler(lambda notice: lines.append(notice.message_primary))
    connection.execute("SET client_min_messages = log")
    join(profile="classic", debug="on")
    for expected, times in [
        ("anser: producer init cond=0", 3),
        ("anser: seg1 published cond=0 type=B part=1/3 bytes=1048592 cancelled=0 sent=1", 1),
        ("anser: seg1 subscribed cond=0, waiting up to 10000 ms", 1),
        ("3/3 bytes=1048592 -> complete", 1),
        ("anser: QD pushed cond=0 type=B bytes=1048592 cancelled=0", 3),
        ("anser: seg1 received cond=0 type=B bytes=1048592 cancelled=0", 1),
    ]:
        assert sum(expected in line for line in lines) == times, expected


@pytest.mark.parametrize("topology", ["star", "tree", "peer"])
@pytest.mark.parametrize("profile", ["adaptive", "classic"])
def test_build_rows_that_are_chosen_on_the_coordinator(connection, oracle, profile, topology):
    connection.execute(f"SET anser.profile = {profile}; SET anser.topology = {topology}")
    sql = (
        "SELECT count(*), sum(p.place) FROM filter_probe p"
        " JOIN (SELECT dense FROM filter_build ORDER BY place LIMIT 300) b USING (dense)"
    )
    assert connection.execute(sql).fetchall() == oracle.execute(sql).fetchall()
    pruned = connection.execute("SELECT sum(rows_pruned) FROM anser_last_query").fetchone()[0]
    assert pruned > 0.99 * PROBE_ROWS
