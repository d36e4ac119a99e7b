"""How the predicted time answers to the cluster, the settings and the data."""

from pathlib import Path

import pytest

import mppsim
from tests.prediction.session import CLOUDBERRY, JOIN, TABLES, Session

LARGE = CLOUDBERRY | {"target.scale": 1000, "target.segments": 16, "target.hosts": 4}
LARGE |= {"target.link": "", "anser.strategy": "none", "statement_mem": "64GB"}
SCAN = "SELECT sum(amount) FROM sale"
MOVED = {"optimizer_enable_motion_broadcast": "off"}


def ms(session, sql, settings=()):
    return session.run(sql, LARGE | dict(settings))["predicted_ms"]


@pytest.mark.parametrize(
    ("change", "times"),
    [
        ({"target.segments": 64}, 1 / 4),
        ({"target.workers": 2}, 1 / 2),
        ({"target.scale": 3000}, 3),
        ({"target.cores": 1}, 4),
        ({"target.shared_cores": 2}, 8),
    ],
)
def test_a_scan_takes_its_rows_over_the_cores(here, change, times):
    assert ms(here, SCAN, change) == pytest.approx(times * ms(here, SCAN), rel=0.15)


def test_a_slow_link_takes_the_busiest_hosts_bytes(here):
    run = here.run(JOIN, LARGE | MOVED | {"target.link": "rate 10mbit"})
    assert run["predicted_ms"] == pytest.approx(run["predicted_link_bytes"] / 4 / 1250, rel=0.05)
    assert run["predicted_low_ms"] < run["predicted_ms"] < run["predicted_high_ms"]


def test_one_host_uses_no_link(here):
    prediction = here.predict(JOIN, LARGE | {"target.hosts": 1, "target.link": "rate 1mbit"})
    assert prediction["link_bytes"] == 0
    assert "link is ignored" in prediction["notes"][0]


def test_a_busy_key_keeps_one_segment_busy(here):
    window = "SELECT sum(n) FROM (SELECT count(*) OVER (PARTITION BY {}) n FROM sale) w"
    even, busy = (ms(here, window.format(key)) for key in ("buyer", "buyer * (id % 2)"))
    assert 3 < busy / even < 12  # half of the rows in place of a sixteenth


def test_a_few_rows_on_many_segments_are_not_skew(here):
    window = "SELECT sum(n) FROM (SELECT count(*) OVER (PARTITION BY {}) n FROM shop) w"
    wide = {"target.segments": 512, "target.scale": 1}
    few, many = (ms(here, window.format(key), wide) for key in ("region", "id + 1"))
    assert few == pytest.approx(many, rel=0.1)


def test_skipped_partitions_cost_nothing_and_leaves_grow_with_their_root(here):
    here.sql(
        """CREATE TABLE split (id int, day int) PARTITION BY RANGE (day)
            (START (0) END (10) EVERY (1));
        INSERT INTO split SELECT id, id % 10 FROM sale;
        ALTER TABLE split SET (target_rows = 1000000000)"""
    )
    whole = ms(here, "SELECT sum(id) FROM split")
    for tenth in ("split WHERE day = 3", "split_1_prt_4"):
        assert ms(here, f"SELECT sum(id) FROM {tenth}") == pytest.approx(whole / 10, rel=0.35)


def test_a_hash_table_beyond_its_memory_spills(here):
    join = "SELECT max(name) FROM sale JOIN buyer ON buyer.id = buyer"
    ours = LARGE | {"target.engine": "mppsim"}
    roomy, tight = (here.predict(join, ours | {"statement_mem": m}) for m in ("64GB", "1MB"))
    assert tight["ms_by_price"]["spill_row"] > 0 == roomy["ms_by_price"].get("spill_row", 0)
    assert tight["ms"] > roomy["ms"]


def test_the_star_times_out_where_peers_deliver(here):
    wide = LARGE | MOVED | {"anser.strategy": "adaptive", "anser.profile": "classic"}
    wide |= {"target.segments": 1024, "target.hosts": 128, "target.link": "rate 1gbit"}
    (star,) = here.predict(JOIN, wide)["filters"]
    (peer,) = here.predict(JOIN, wide | {"anser.topology": "peer"})["filters"]
    assert (star["state"], star["rows_pruned"]) == ("timed_out", 0)
    assert peer["state"] == "delivered"
    assert peer["rows_pruned"] == pytest.approx(0.98 * peer["rows_checked"], rel=0.01)


def test_the_parts_of_the_time_add_up(here):
    prediction = here.predict(JOIN, LARGE | MOVED | {"anser.strategy": "anser4"})
    assert sum(prediction["ms_by_price"].values()) == pytest.approx(prediction["ms"])
    critical = [span for span in prediction["timeline"] if span["is_critical"]]
    assert sum(s["end_ms"] - s["start_ms"] for s in critical) == pytest.approx(prediction["ms"])


@pytest.mark.parametrize(
    ("sql", "settings", "note"),
    [
        (JOIN, {"anser.debug": "on"}, "anser.debug is not modelled"),
        (JOIN, {"target.link": "rate 1gbit loss 1%"}, "rate and delay"),
        (JOIN, {"target.engine": "postgres"}, "target.segments is ignored"),
        ("DELETE FROM shop WHERE region < 0", {}, "does not know Delete"),
    ],
)
def test_what_is_not_modelled_is_named(here, sql, settings, note):
    assert note in " ".join(here.predict(sql, LARGE | settings)["notes"])


def test_plug_ins_are_predicted_and_their_cost_is_marked_unknown():
    examples = Path(__file__).parents[2] / "examples"
    plugins = [examples / "ring.py", examples / "xor_filter.py"]
    with mppsim.Cluster(2, plugins=plugins) as cluster, Session.scratch(cluster) as session:
        session.sql(TABLES.format(scale=1))
        settings = LARGE | MOVED | {"anser.strategy": "adaptive", "anser.profile": "classic"}
        prediction = session.predict(JOIN, settings | {"anser.topology": "ring"})
    (outcome,) = prediction["filters"]
    assert outcome["topology"] == "ring" and outcome["rows_pruned"] > 0
    assert "processor time is unknown" in " ".join(prediction["notes"])
