"""Each value of anser.strategy does what its source describes. The hazards test their answers."""

import pytest

from mppsim.settings import STRATEGIES
from tests.optimizer.cases import connect, explained, read_cases, use_settings

AS_WRITTEN = ["optimizer_join_order = query", "enable_eager_aggregate = off"]
BRIDGE = """
SELECT count(*), sum(cents)
FROM event e JOIN (sale s JOIN (route b JOIN campaign c ON b.campaign_id = c.id)
ON s.route_id = b.id) ON e.account_id = s.account_id WHERE c.cohort = 0"""
# The order that the README's plan has, in which sale is a build side.
BAD_BRIDGE = """
SELECT count(*), sum(cents) FROM event e JOIN sale s ON e.account_id = s.account_id
JOIN route b ON s.route_id = b.id JOIN campaign c ON b.campaign_id = c.id WHERE c.cohort = 0"""
TO_ROUTE, TO_SALE = ("campaign.id", "route.campaign_id"), ("route.id", "sale.route_id")
TO_EVENT = ("sale.account_id", "event.account_id")


@pytest.fixture(scope="module")
def bridge(cluster):
    with connect(cluster(3), read_cases("bridge.sql")[0]) as connection:
        yield connection


def filters(connection, columns, where="true"):
    """Of the latest statement, by source and target."""
    sql = f"SELECT source, target, {columns} FROM anser_last_query WHERE {where}"
    return {row[:2]: row[2:] for row in connection.execute(sql)}


def run_rpt(connection, *settings, sql=BAD_BRIDGE):
    use_settings(connection, [*AS_WRITTEN, "anser.strategy = cloudberry_rpt", *settings])
    assert connection.execute(sql).fetchall() == [(1_000_000, 40_000_000)]
    return filters(connection, "pass, filter_bytes / 1024", "pass <> 'join'")


def test_every_strategy_sets_the_same_settings():
    assert len({frozenset(each) for each in STRATEGIES.values()}) == 1


def test_cloudberry_rpt_makes_the_filters_of_its_own_example(bridge):
    assert run_rpt(bridge) == {
        TO_ROUTE: ("forward", 8),
        TO_SALE: ("forward", 16),
        TO_EVENT: ("backward", 128),
    }
    pruned = filters(bridge, "rows_pruned", "pass <> 'join'")
    assert pruned[TO_SALE] == (1_900_000,) and pruned[TO_EVENT] == (995_000,)
    assert run_rpt(bridge, "rpt.forward = off") == {TO_EVENT: ("backward", 2048)}
    assert run_rpt(bridge, "rpt.backward = off").keys() == {TO_ROUTE, TO_SALE}


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("rpt.forward_min_root_rows = 700000", "root rows below"),
        ("rpt.forward_max_selectivity = 0.04", "selectivity not below"),
        ("rpt.forward_max_exchange_ms = 0.25", "exchange cost above"),
        ("rpt.cost_downstream_row = 0.00008", "work exceeds downstream savings"),
        ("rpt.cost_downstream_row = 0.0000865", "do not repay reducer startup"),
        ("rpt.max_chain_depth = 1", "under 5% of the rows"),
    ],
)
def test_a_gate_of_cloudberry_rpt_refuses_the_chain(bridge, setting, reason):
    use_settings(bridge, [*AS_WRITTEN, "anser.strategy = cloudberry_rpt", setting])
    plan = explained(bridge, BAD_BRIDGE, "VERBOSE")
    assert reason in plan and "Sequence" not in plan


def test_cloudberry_rpt_drops_a_condition_on_text(bridge):
    sql = BAD_BRIDGE.replace("c.cohort = 0", "c.name = 'c0'")
    assert TO_SALE not in run_rpt(bridge, "rpt.backward = off", sql=sql)
    assert "drops the conditions of c" in explained(bridge, sql, "VERBOSE")


def test_cloudberry_rpt_leaves_a_key_to_its_in_place_filter(bridge):
    assert TO_SALE not in run_rpt(bridge, sql=BRIDGE)
    assert TO_SALE in run_rpt(bridge, "rpt.prefer_inplace = off", sql=BRIDGE)


def test_without_an_exchange_of_its_own_cloudberry_rpt_is_anser4(bridge):
    use_settings(bridge, [*AS_WRITTEN, "anser.strategy = anser4"])
    plan = explained(bridge, BAD_BRIDGE)
    bridge.execute("SET rpt.enable = on; SET rpt.forward_max_selectivity = 0")
    assert explained(bridge, BAD_BRIDGE) == plan
    assert "(partitioned)" in plan and "Size: 2097152 bytes" in plan  # for every producer's rows


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        # Only the join whose probe side is a scan: exchanged, and at least 1 MB.
        ("anser1", {TO_ROUTE: ("delivered", 1024)}),
        # In place, and sized for one process's build rows.
        ("anser4", {TO_ROUTE: ("local", 8), TO_SALE: ("local", 8), TO_EVENT: ("local", 128)}),
    ],
)
def test_anser_places_and_sizes_by_its_version(bridge, strategy, expected):
    use_settings(bridge, [*AS_WRITTEN, f"anser.strategy = {strategy}"])
    assert bridge.execute(BRIDGE).fetchall() == [(1_000_000, 40_000_000)]
    assert filters(bridge, "state, filter_bytes / 1024", "rows_pruned > 0") == expected


def test_anser4_filters_no_build_side_in_place(shop):
    use_settings(shop, [*AS_WRITTEN, "anser.strategy = anser4"])
    shop.execute(
        "SELECT count(*) FROM line JOIN basket ON basket.id = basket_id"
        " JOIN buyer ON buyer.id = buyer_id WHERE buyer.id < 100"
    )
    assert filters(shop, "state")["buyer.id", "basket.buyer_id"] == ("delivered",)


def test_anser4_filters_each_scan_of_a_union_in_place(shop):
    use_settings(shop, [*AS_WRITTEN, "anser.strategy = anser4"])
    shop.execute(
        "SELECT count(*) FROM (SELECT product_id FROM line UNION ALL SELECT buyer_id FROM basket) u"
        " JOIN product ON id = product_id WHERE brand = 3"
    )
    assert list(filters(shop, "state", "rows_pruned > 0").values()) == [("local",)] * 2


def test_bloom_join_tests_only_the_rows_that_come_to_each_join(shop):
    use_settings(shop, [*AS_WRITTEN, "anser.strategy = bloom_join"])
    shop.execute(
        "SELECT count(*) FROM line JOIN basket ON basket.id = basket_id"
        " JOIN product ON product.id = product_id WHERE brand = 3 AND basket.id < 1000"
    )
    found = filters(shop, "pass, kind, rows_checked, rows_pruned > 2900")
    assert found["product.id", "line.product_id"] == ("join", "blocked_bloom", 3000, True)
    assert len(found) == 2


STAR = """
SELECT count(*) FROM line JOIN basket ON basket.id = basket_id
JOIN buyer ON buyer.id = basket.id JOIN product ON product.id = product_id WHERE brand = 3"""


def edges(connection, strategy, direction):
    use_settings(connection, [f"anser.strategy = {strategy}", "enable_eager_aggregate = off"])
    connection.execute(STAR)
    assert not filters(connection, "pass", "pass = 'join'")
    assert filters(connection, "pass", "rows_pruned > 500000")
    found = filters(connection, "pass", f"pass = '{direction}'")
    return {tuple(name.partition(".")[0] for name in ends) for ends in found}


def test_transfer_follows_every_edge_from_small_to_large(shop):
    forward = {("product", "line"), ("buyer", "basket"), ("buyer", "line"), ("basket", "line")}
    assert edges(shop, "transfer", "forward") == forward
    assert edges(shop, "transfer", "backward") == {ends[::-1] for ends in forward}


def test_rpt_follows_a_tree_and_skips_a_whole_table_that_cannot_prune(shop):
    assert edges(shop, "rpt", "forward") == {("product", "line"), ("buyer", "line")}
    tree = {("line", other) for other in ("product", "buyer", "basket")}
    assert edges(shop, "rpt", "backward") == edges(shop, "yannakakis", "backward") == tree


@pytest.mark.parametrize("topology", ["star", "peer"])
@pytest.mark.parametrize("key", ["{}.k", "{}.k::text"])
def test_yannakakis_leaves_only_rows_that_are_in_the_result(shop, topology, key):
    """The keys are too many, and too far apart, for any other exact filter."""
    use_settings(shop, ["anser.strategy = yannakakis", f"anser.topology = {topology}"])
    sql = f"""SELECT count(*) FROM scattered JOIN overlapping
    ON {key.format("scattered")} = {key.format("overlapping")} JOIN basket ON id = v"""
    assert shop.execute(sql).fetchall() == [(2000,)]
    left = (
        "SELECT split_part(target, '.', 1), min(rows_checked - rows_pruned) FROM anser_last_query"
    )
    assert dict(shop.execute(f"{left} GROUP BY 1")) == dict.fromkeys(
        ("scattered", "overlapping", "basket"), 2000
    )


@pytest.mark.parametrize("strategy", sorted(STRATEGIES.keys() - {"adaptive", "none"}))
def test_a_published_strategy_keeps_the_plan_that_has_no_filters(shop, strategy):
    def joins_and_motions(strategy):
        use_settings(shop, [f"anser.strategy = {strategy}"])
        lines = (line.strip() for line in explained(shop, STAR).splitlines())
        return [line.partition("  (")[0] for line in lines if "Cond" in line or "Motion" in line]

    assert joins_and_motions(strategy) == joins_and_motions("none")
