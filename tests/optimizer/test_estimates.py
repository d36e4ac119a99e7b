"""Estimated against real row counts."""

import pytest

from tests.optimizer.cases import plan_nodes, use_settings


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 FROM line WHERE units = 1 AND price < 50",
        "SELECT 1 FROM buyer WHERE name LIKE '%77%'",
        "SELECT units, product_id FROM line GROUP BY 1, 2",
        # The baskets use four of the calendar's 110 years.
        "SELECT 1 FROM basket b JOIN day d ON d.id = b.day_id WHERE d.year = 2001",
        "SELECT 1 FROM basket b JOIN day d ON d.id = b.day_id WHERE d.weekday = 1",
        # The keys have the same range, but only 2% of them are in both.
        "SELECT 1 FROM scattered s JOIN overlapping o ON o.k = s.k",
        "SELECT 1 FROM scattered s JOIN scattered t ON t.k = s.k AND t.v = s.v",
        "SELECT 1 FROM basket WHERE buyer_id IN (SELECT id FROM buyer WHERE zone_id = 1)",
    ],
)
def test_estimate_is_within_a_factor_of_two(shop, sql):
    use_settings(shop, ["anser.enable = off"])
    top = plan_nodes(shop, sql)[0]
    assert 0.5 < top["Plan Rows"] / top["Actual Rows"] < 2


def test_a_condition_that_fails_on_the_sample_is_left_to_the_scan(shop):
    assert plan_nodes(shop, "SELECT 1 FROM line WHERE 1 / (units - 1) = 1", "COSTS")[0]["Plan Rows"]
