import re

from tests.optimizer.cases import explained, plan_nodes, use_settings

JOIN = "SELECT count(*) FROM line l JOIN product p ON p.id = l.product_id WHERE p.code = 'p7'"


def test_text_has_cloudberrys_layout(shop):
    use_settings(shop, ["anser.profile = classic"])
    assert explained(shop, JOIN).splitlines() == [
        "Finalize Aggregate",
        "  ->  Gather Motion 3:1  (slice1; segments: 3)",
        "        ->  Partial Aggregate",
        "              ->  Hash Join",
        "                    Hash Cond: (l.product_id = p.id)",
        "                    ->  Custom Scan (Anser Bloom Consumer)",
        "                          Runtime Filter: anser_rf_0 on l.product_id from product.id",
        "                          Bloom Filter Size: 1048576 bytes",
        "                          ->  Seq Scan on line l",
        "                    ->  Hash",
        "                          ->  Broadcast Motion 3:3  (slice2; segments: 3)",
        "                                ->  Custom Scan (Anser Bloom Producer)",
        "                                      Runtime Filter: anser_rf_0 on p.id (partitioned)",
        "                                      Bloom Filter Size: 1048576 bytes",
        "                                      Bloom Filter Stats: memory=1024kB",
        "                                      ->  Seq Scan on product p",
        "                                            Filter: (p.code = 'p7'::text)",
        "Optimizer: mppsim",
    ]


def test_analyze_counts_a_scan_after_its_filters_over_all_segments(shop):
    (matches,) = shop.execute(JOIN).fetchone()
    nodes = plan_nodes(shop, JOIN)
    (scan,) = [node for node in nodes if node.get("Relation Name") == "line"]
    (consumer,) = [node for node in nodes if "Rows Removed by Bloom Filter" in node]
    assert scan["Actual Rows"] == matches
    assert consumer["Rows Removed by Bloom Filter"] == 600_000 - matches


def test_analyze_shows_each_filter_and_the_times(shop):
    text = explained(shop, JOIN, "ANALYZE")
    assert re.search(r"Filter State: local kind=\w+ keys=\d+ wait=[\d.]+ ms", text)
    assert re.search(
        r"Planning Time: [\d.]+ ms\nOptimizer: mppsim\nExecution Time: [\d.]+ ms$", text
    )
    assert not re.search(
        "time=|Time|wait=", explained(shop, JOIN, "ANALYZE, TIMING OFF, SUMMARY OFF")
    )


def test_expressions_are_written_as_sql(shop):
    text = explained(
        shop,
        """SELECT CASE WHEN v IN (1, 2) THEN date '2020-02-03' + v END FROM scattered
           WHERE v::text <> 'it''s' OR k > (SELECT max(id) FROM zone) ORDER BY 1 DESC""",
        "VERBOSE",
    )
    assert "CASE WHEN (scattered.v IN (1, 2)) THEN ('2020-02-03'::date + scattered.v)" in text
    assert re.search(r"'it''s'::text\) OR \(scattered.k > \(?\$init\d+", text)


def test_dot_has_each_table_with_its_rows_before_and_after(shop):
    sql = """SELECT count(*) FROM line JOIN buyer "a""b" ON "a""b".id = product_id
    JOIN buyer ON buyer.id = basket_id WHERE buyer.id < 10"""
    use_settings(shop, ["anser.strategy = yannakakis", "enable_eager_aggregate = off"])
    graph = explained(shop, sql, "ANALYZE, FORMAT DOT")
    assert r'"buyer (a\"b)" [label="buyer (a\"b)\n10,000 → 30"];' in graph
    assert r'"line" [label="line\n' in graph and "counted" in graph
    assert re.search(r'"line" -> "buyer" \[label="backward: buyer.id\\n10 → 10"', graph)
    # The estimate of those 30 rows comes from a random sample of the buyers.
    assert re.search(r"line\\n[\d,]+ → \d\d?\b", explained(shop, sql, "FORMAT DOT"))
