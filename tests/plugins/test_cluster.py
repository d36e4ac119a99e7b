"""The examples, and plug-ins that go wrong, in a real cluster."""

import shutil
import time
from pathlib import Path

import psutil
import pytest

from mppsim import Cluster, SqlError

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))
BROKEN = Path(__file__).with_name("broken.py")
KEYS, PROBES = 60_000, 300_000

# For each reach, a build and a probe table whose distribution gives it.
TABLES = {"local": ("by_id", "probe"), "partitioned": ("by_n", "probe_by_n")}
JOIN = "SELECT count(*), sum(p.n) FROM {} b JOIN {} p ON b.id = p.id WHERE b.n <= {}"


@pytest.fixture(scope="module")
def plugged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    copies = [shutil.copy(path, folder) for path in (*EXAMPLES, BROKEN)]
    with Cluster(3, plugins=copies) as cluster:
        shutil.rmtree(folder)  # no process may need the files again
        for name, rows, key in [
            ("by_id", KEYS, "id"),
            ("by_n", KEYS, "n"),
            ("probe", PROBES, "id"),
            ("probe_by_n", PROBES, "n"),
        ]:
            cluster.sql(
                f"CREATE TABLE {name} AS SELECT n * 7919::bigint AS id, n "
                f"FROM generate_series(1, {rows}) n DISTRIBUTED BY ({key})"
            )
        yield cluster


@pytest.fixture
def session(plugged):
    with plugged.connect() as connection:
        choose(connection, cost_gate="off", transfer="off")
        connection.sql("SET optimizer_enable_motion_broadcast = off")
        yield connection


def choose(session, **settings):
    for name, value in settings.items():
        session.sql(f"SET anser.{name} = '{value}'")


def join(session, reach="partitioned", keys=KEYS):
    """Checks the answer, and returns the filter's row of anser_last_query."""
    answer = session.sql(JOIN.format(*TABLES[reach], keys)).to_pylist()
    assert answer == [{"count": keys, "sum": keys * (keys + 1) // 2}]
    (row,) = session.sql("SELECT * FROM anser_last_query").to_pylist()
    return row


@pytest.mark.parametrize("keys", [1, 2, 500, KEYS])
@pytest.mark.parametrize("reach", TABLES)
@pytest.mark.parametrize("profile", ["adaptive", "classic"])
@pytest.mark.parametrize("kind", ["split_block", "xor8"])
def test_a_kind_prunes_rows(session, kind, profile, reach, keys):
    choose(session, profile=profile, filter_type=kind)
    row = join(session, reach, keys)
    is_local = (profile, reach) == ("adaptive", "local")
    assert (row["kind"], row["state"]) == (kind, "local" if is_local else "delivered")
    assert row["plugins"] == f"anser.filter_type={kind}"
    # A segment without build rows does not read its probe rows.
    assert row["rows_pruned"] > 0.98 * (row["rows_checked"] - keys) > PROBES / 4


@pytest.mark.parametrize("kind", ["split_block", "xor8"])
def test_a_kind_merges_parts_that_may_each_hold_any_key(session, kind):
    choose(session, filter_type=kind)
    session.sql("SET join_collapse_limit = 1")
    sql = """SELECT count(*) FROM probe p JOIN probe_by_n q ON p.n + 1 = q.n + 1
        JOIN by_n b ON b.n = q.n AND b.id = p.id"""
    assert session.sql(sql).to_pylist() == [{"count": KEYS}]
    (row,) = session.sql("SELECT * FROM anser_last_query WHERE source = 'by_n.id'").to_pylist()
    assert (row["kind"], row["state"]) == (kind, "delivered")
    assert row["rows_pruned"] > 0.98 * (PROBES - KEYS)
    assert "on b.id (merged)" in str(session.sql(f"EXPLAIN {sql}")[0].to_pylist())


@pytest.mark.parametrize("kind", ["split_block", "xor8"])
def test_a_kind_takes_text_tuples_nulls_and_no_keys(session, kind):
    choose(session, filter_type=kind)
    sql = """SELECT count(*) AS n FROM by_n b JOIN probe_by_n p
        ON nullif(b.n, 7) = p.n AND b.id::text = p.id::text WHERE b.n % 100000 < {}"""
    for limit, expected in [(101, 99), (0, 0)]:
        assert session.sql(sql.format(limit)).to_pylist() == [{"n": expected}]
        (row,) = session.sql("SELECT kind, rows_pruned FROM anser_last_query").to_pylist()
        assert not expected or (row["kind"] == kind and row["rows_pruned"] > 0.98 * PROBES)


def test_a_framing_shrinks_sparse_parts(session):
    choose(session, profile="classic")
    plain = join(session, keys=500)
    choose(session, framing="deflate")
    deflated = join(session, keys=500)
    assert deflated["rows_pruned"] == plain["rows_pruned"] > 0
    assert deflated["wire_bytes"] < plain["wire_bytes"] - 3 * 2**20
    assert (plain["plugins"], deflated["plugins"]) == (None, "anser.framing=deflate")


def test_a_rule_gives_up_only_when_it_should(session):
    choose(session, profile="classic", abandon="overrun")
    assert join(session)["rows_pruned"] > 0
    choose(session, estimate_scale=0.01)
    row = join(session)
    assert (row["state"], row["rows_pruned"]) == ("abandoned", 0)


def test_settings_and_plans_name_the_plugins(session):
    listed = {row["name"]: row["description"] for row in session.sql("SHOW ALL").to_pylist()}
    assert "xor8" in listed["anser.filter_type"] and "deflate" in listed["anser.framing"]
    with pytest.raises(SqlError) as refusal:
        choose(session, abandon="xor8")
    assert "anser, overrun" in refusal.value.hint
    choose(session, filter_type="xor8", abandon="overrun")
    plan = session.sql("EXPLAIN " + JOIN.format(*TABLES["local"], 9))[0].to_pylist()
    assert "Plug-ins: anser.abandon=overrun, anser.filter_type=xor8" in map(str.strip, plan)


@pytest.mark.parametrize(("kind", "most"), [("split_block", 0.02), ("xor8", 0.005)])
def test_the_micro_benchmarks_take_plugins(session, kind, most):
    choose(session, filter_type=kind)
    sql = "SELECT * FROM anser_test_bench_probe(50000, 9999999, 50000, 100000)"
    (row,) = session.sql(sql).to_pylist()
    assert row["false_negatives"] == 0 and 0.002 < row["false_positive_rate"] < most


@pytest.mark.parametrize("reach", TABLES)
@pytest.mark.parametrize(
    ("setting", "value", "complaint"),
    [
        ("filter_type", "loses_repeats", "false negatives"),
        ("filter_type", "drops_last", "false negatives"),
        ("filter_type", "remembers", "may_contain raised AttributeError"),
        ("filter_type", "answers_numbers", "booleans"),
        ("filter_type", "builds_list", "flat array"),
        ("filter_type", "scribbles", "read-only"),
        ("filter_type", "exits", "SystemExit"),
        ("abandon", "says_nothing", "True or False"),
    ],
)
def test_a_broken_plugin_fails_the_statement(session, reach, setting, value, complaint):
    choose(session, **{setting: value})
    with pytest.raises(SqlError, match=f'plug-in "{value}": .*{complaint}'):
        join(session, reach)
    choose(session, profile="adaptive")
    assert join(session, reach)["rows_pruned"] > 0


@pytest.mark.parametrize(
    ("setting", "value", "complaint"),
    [("abandon", "fails_merged", "ZeroDivisionError"), ("framing", "keeps_nuls", "a NUL at")],
)
def test_so_does_one_that_fails_in_the_exchange(session, setting, value, complaint):
    choose(session, **{setting: value})
    with pytest.raises(SqlError, match=complaint):
        join(session)


@pytest.mark.parametrize("framing", ["lossy", "cannot_decode"])
def test_a_framing_that_damages_parts_only_loses_the_filter(session, framing):
    choose(session, profile="classic", framing=framing)
    assert join(session)["state"] == "cancelled"


def test_a_restarted_segment_has_the_plugins(plugged):
    victim = plugged.state.segments[1].pid
    psutil.Process(victim).kill()
    while plugged.state.segments[1].pid in (victim, 0):
        time.sleep(0.02)
    with plugged.connect() as session:
        choose(session, cost_gate="off", transfer="off", filter_type="xor8")
        assert join(session, "local")["rows_pruned"] > 0.98 * (PROBES - KEYS)


@pytest.mark.parametrize("topology", ["host_fold", "tree", "peer", "ring"])
@pytest.mark.parametrize(
    ("kind", "framing"), [("split_block", "deflate"), ("xor8", "cobs"), ("bf_only", "zstd_cobs")]
)
def test_every_kind_and_framing_takes_every_topology(session, topology, kind, framing):
    choose(session, topology=topology, filter_type=kind, framing=framing, bits_per_key=24)
    row = join(session)
    assert (row["state"], row["topology"]) == ("delivered", topology)
    assert row["rows_pruned"] > 0.98 * (PROBES - KEYS)
