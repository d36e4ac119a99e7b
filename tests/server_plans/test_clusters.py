"""Greenplum's and Cloudberry's plans: their totals, their own filters, and ours on them."""

from pathlib import Path

import pytest

from mppsim.prediction.predict import predict
from mppsim.prediction.work import Kind, operators
from mppsim.server_plans import pruning_ranges, read_plans, server_settings
from mppsim.settings import STRATEGIES, Settings

PLANS = Path(__file__).parent / "plans"


def read(name):
    (plan,) = read_plans((PLANS / name).read_text())
    return plan


def rows(work, title):
    return [round(each.rows) for each in operators(*work.steps) if each.title.startswith(title)]


def advised(plan, strategy, **settings):
    """The likely prediction, and the range of each filter's share, by its two ends."""
    target = plan.target(Settings().set_all({"anser.strategy": strategy} | settings))
    predictions = [predict(work, target) for work in plan.with_filters(target)]
    ranges = pruning_ranges(predictions)
    return predictions[1], {(f.source, f.target): ranges[f.number] for f in predictions[1].filters}


@pytest.mark.parametrize(
    ("name", "segments", "title", "total"),
    [
        ("star.txt", 4, "Seq Scan on orders", 40_000_000),
        ("star.txt", 4, "Broadcast Motion", 500),  # one copy
        ("star.txt", 4, "Seq Scan on shops", 500),  # and not four times the fullest segment's 140
        ("greenplum6.txt", 8, "Redistribute Motion", 4_000_000),  # one receiver has twice its share
        ("greenplum6.txt", 8, "Materialize", 1000),
        ("greenplum6.json", 4, "Seq Scan on fact", 4_000_000),  # its estimates are totals already
        ("greenplum7.txt", 3, "Append", 3_000_000),
    ],
)
def test_one_processs_rows_become_totals(name, segments, title, total):
    plan = read(name)
    assert (plan.engine, plan.segments) == ("cloudberry", segments)
    assert rows(plan.work, title) == [total]


def test_the_fullest_segment_sets_the_time():
    text = (PLANS / "greenplum6.txt").read_text()
    skewed, even = read_plans(text + text.replace("rows=1000000", "rows=500000"))
    assert rows(skewed.work, "Redistribute") == rows(even.work, "Redistribute")
    slow, quick = (predict(plan.work, plan.target(Settings())) for plan in (skewed, even))
    join = next(o.number for o in operators(*even.work.steps) if o.kind is Kind.HASH_JOIN)
    assert slow.operators[join].cpu_ms == pytest.approx(2 * quick.operators[join].cpu_ms, rel=0.1)


def test_times_are_kept_apart_from_the_work():
    text = (PLANS / "star.txt").read_text()
    plan, slower = read_plans(text + text.replace("..4", "..94").replace("Time: 4", "Time: 94"))
    assert (plan.measured_ms, slower.measured_ms) == (4312.905, 94312.905)
    assert rows(plan.work, "") == rows(slower.work, "")
    scan = next(o for o in operators(*plan.work.steps) if o.title == "Seq Scan on orders o")
    assert plan.node_ms[scan.number] == 1021.908


def test_each_strategy_places_by_its_own_rules():
    plan, moved = read("star.txt"), ("customers.id", "orders.customer_id")
    assert not advised(plan, "none")[1]
    assert not advised(plan, "anser1")[1]  # it never looks below a probe side's motion
    assert advised(plan, "anser4")[1].keys() == {moved, ("shops.id", "orders.shop_id")}
    assert advised(plan, "adaptive")[1].keys() == {moved}  # every order has a shop
    likely, ranges = advised(plan, "anser4")
    assert 0.97 < ranges[moved].low_share <= ranges[moved].high_share <= 0.981
    assert likely.ms < advised(plan, "none")[0].ms


def test_anser_sizes_its_filter_from_the_servers_estimate():
    text = (PLANS / "star.txt").read_text()
    sizes = [
        max(each.filter_bytes for each in advised(plan, "anser4")[0].filters)
        for plan in read_plans(text + text.replace("rows=4750", "rows=76000"))
    ]
    assert sizes == [32 * 1024, 16 * 32 * 1024]


def test_every_partition_is_filtered_but_no_anti_join():
    _, ranges = advised(read("greenplum7.txt"), "anser4")
    assert set(ranges) == {("testers.user_id", f"visits_1_prt_{n}.user_id") for n in (1, 2, 3)}


def test_a_plans_own_filters_are_priced_and_can_be_taken_off():
    plan = read("anser.txt")
    given = predict(plan.as_given(target := plan.target(Settings())), target)
    assert [(f.source, f.state, round(f.rows_pruned, -4)) for f in given.filters] == [
        ("customers c", "delivered", 3_920_000),
        ("shops s", "local", 36_000_000),  # handed straight to the scan
    ]
    assert given.filters[0].filter_bytes == 32768 and given.filters[0].exchange_ms > 0
    bare = advised(plan, "none")[0].work
    assert rows(bare, "Redistribute") == [4_000_000]
    assert rows(bare, "Hash Join") == [80_000, 4_000_000]
    assert not rows(bare, "Custom Scan")


def test_the_extra_scans_of_rpt_are_taken_off():
    plan = read("rpt.txt")
    given = predict(plan.work, plan.target(Settings()))
    assert [(f.source, f.target) for f in given.filters] == [
        ("regions r", "shops s"),
        ("shops s", "orders o"),
    ]
    bare = advised(plan, "none")[0].work
    assert len(bare.steps) == 1 and rows(bare, "Hash Join") == [20_000, 200_000]


def test_the_cores_own_filter_in_a_parallel_plan():
    (plan,) = read_plans("""
Gather Motion 6:1  (slice1; segments: 6) (actual rows=600 loops=1)
  ->  Parallel Hash Join (actual rows=100 loops=1)
        Hash Cond: (f.k = d.k)
        ->  RuntimeFilter (actual rows=110 loops=1)
              Bloom Bits: 1048576
              ->  Parallel Seq Scan on f (actual rows=50000 loops=1)
        ->  Parallel Hash (actual rows=20 loops=1)
              ->  Broadcast Workers Motion 6:6  (slice2; segments: 6) (actual rows=20 loops=1)
                    ->  Parallel Seq Scan on d (actual rows=7 loops=1)""")
    (own,) = predict(plan.work, plan.target(Settings())).filters
    assert (own.source, own.target, own.state) == ("d", "f", "local")
    assert own.rows_pruned == pytest.approx(6 * (50_000 - 110), rel=0.01)
    assert rows(advised(plan, "none")[0].work, "Hash Join") == [600]


def test_estimates_give_a_wider_range_and_say_so():
    likely, ranges = advised(read("greenplum6.json"), "anser4")
    ((_, _, low, high),) = ranges.values()
    assert low < 0.9 and high > 0.99
    assert "no ANALYZE" in likely.notes[0]


def test_a_larger_target_has_more_rows_and_more_partial_groups():
    plan = read("star.txt")
    work = plan.as_given(plan.target(Settings({"target.scale": 10, "target.segments": 64})))
    assert rows(work, "Seq Scan on orders") == [400_000_000]
    assert rows(work, "Gather") == [8 * 64] and rows(work, "Finalize") == [8]


@pytest.mark.parametrize(("fullest", "least", "most"), [(550_000, 7, 9), (1_000_000, 1, 2)])
def test_more_segments_help_unless_one_key_is_busy(fullest, least, most):
    text = (PLANS / "greenplum6.txt").read_text().replace("rows=1000000", f"rows={fullest}")
    (plan,) = read_plans(text)
    join = next(o.number for o in operators(*plan.work.steps) if o.kind is Kind.HASH_JOIN)
    targets = (plan.target(Settings({"target.segments": count})) for count in (8, 64))
    few, many = (predict(plan.as_given(each), each).operators[join].cpu_ms for each in targets)
    assert least < few / many < most


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_filter_changes_what_a_plan_returns(strategy):
    for path in PLANS.iterdir():
        likely, _ = advised(plan := read(path.name), strategy)
        root = plan.work.steps[-1]
        assert likely.operators[root.number].rows == pytest.approx(root.rows), path.name


def test_only_settings_that_the_server_has_are_advised():
    knobs = {"anser.strategy": "anser4", "anser.timeout_ms": "5000", "anser.fold": "word"}
    settings = Settings().set_all(knobs)
    assert server_settings(settings, "cloudberry")[2:] == [
        "SET anser.runtime_filter = on;",
        "SET anser.timeout_ms = '5000';",
        "-- The prediction assumes anser.fold = 'word', which your server cannot set.",
    ]
    assert not server_settings(settings, "postgres")
    assert not server_settings(Settings(), "cloudberry")


LOOKUP = """
Gather Motion 8:1  (slice1; segments: 8)  (cost=0.00..540.00 rows=1 width=9) (actual rows=1 loops=1)
  ->  Sequence  (cost=0.00..537.70 rows=1 width=9) (actual rows=1 loops=1)  <-- slow
        ->  {first}
        ->  {scan} on calls  (cost=0.00..537.70 rows=1 width=9) (actual rows=1 loops=1)
              Filter: (id = 7)
              {removed}
"""
SELECTOR = "Partition Selector for calls  (cost=10.00..100.00 rows=13 width=4) (never executed)"
COUNTING = """Seq Scan on areas  (cost=0.00..431.00 rows=1 width=4) (actual rows=1 loops=1)
              Filter: (id = 1)
              Rows Removed by Filter: 5"""


@pytest.mark.parametrize(
    ("first", "scan", "removed"),
    [
        (SELECTOR, "Dynamic Seq Scan", ""),  # GPORCA's costs, despite the selector's
        (COUNTING, "Dynamic Seq Scan", ""),  # only the other scan counts what it removes
        (COUNTING, "Seq Scan", "Rows Removed by Filter: 1000000"),
    ],
    ids=["selector", "uncounted", "counted"],
)
def test_every_segment_reads_its_share_to_find_one_row(first, scan, removed):
    (plan,) = read_plans(LOOKUP.format(first=first, scan=scan, removed=removed))
    (found,) = (each for each in operators(*plan.work.steps) if each.title == f"{scan} on calls")
    assert (found.rows, found.spread) == (1, None)
    assert found.examined == pytest.approx(8_000_000, 0.01)


def test_external_tables_and_parallel_workers_are_noted():
    (plan,) = read_plans("""
        Gather Motion 4:1  (slice1; segments: 4) (actual rows=8 loops=1)
          ->  Parallel Append (actual rows=2 loops=1)
                ->  External Scan on feed (actual rows=2 loops=1)""")
    workers, foreign = plan.work.notes
    assert "each worker is taken for a segment" in workers and "foreign table" in foreign
