"""Predicted rows, bytes and false positives, against real runs of the target's size."""

import pytest

from tests.prediction.session import JOIN, TABLES, Session

SCALE = 5
TARGET = {"target.engine": "mppsim", "target.segments": 3, "target.hosts": 3, "target.scale": SCALE}
MOVED = {"optimizer_enable_motion_broadcast": "off"}


@pytest.fixture(scope="module")
def there(cluster):
    with Session.scratch(cluster(3)) as session:
        session.sql(TABLES.format(scale=SCALE))
        yield session


@pytest.mark.parametrize(
    ("sql", "settings"),
    [
        (JOIN, MOVED | {"anser.strategy": "none"}),
        (JOIN, MOVED | {"anser.profile": "classic"}),
        (JOIN, MOVED | {"anser.profile": "classic", "anser.topology": "peer"}),
        (
            "SELECT count(*) FROM (SELECT buyer, sum(amount) FROM sale GROUP BY 1) g WHERE sum > 1",
            {},
        ),
        ("SELECT id, amount FROM sale WHERE shop % 10 = 0", {}),
    ],
)
def test_link_bytes(here, there, sql, settings):
    predicted = here.run(sql, TARGET | settings)["predicted_link_bytes"]
    assert predicted == pytest.approx(there.run(sql, settings)["link_bytes"], rel=0.25)


@pytest.mark.parametrize("layout", ["flat", "blocked"])
def test_false_positives_follow_from_the_targets_keys(here, there, layout):
    settings = MOVED | {"anser.profile": "classic", "anser.layout": layout, "anser.hash_count": 3}
    settings |= {"anser.min_bytes": "1kB", "anser.max_bytes": "1kB"}
    here.run(JOIN, settings)
    there.run(JOIN, settings)
    (small,), (large,) = here.filters(), there.filters()
    (predicted,) = here.predict(JOIN, TARGET | settings)["filters"]

    def passing(row):
        return 1 - row["rows_pruned"] / row["rows_checked"]

    assert 0 < 3 * passing(small) < passing(large) < 0.5
    assert passing(predicted) == pytest.approx(passing(large), rel=0.2)
    assert predicted["rows_checked"] == pytest.approx(large["rows_checked"], rel=0.01)
    assert predicted["filter_bytes"] == large["filter_bytes"]


@pytest.mark.parametrize(
    "key", ["region", "shop", "buyer", "club, region", "name, club", "sale.id"]
)
def test_groups_grow_as_their_keys_do(here, there, key):
    sql = f"""SELECT {key}, count(*) FROM sale JOIN shop ON shop.id = shop
        JOIN buyer ON buyer.id = buyer GROUP BY {key}"""
    there.set({})
    predicted = here.explain(sql, TARGET)["Plan"]["Predicted Rows"]
    assert predicted == pytest.approx(len(there.sql(sql)), rel=0.2)


def test_a_filter_is_sized_for_the_targets_keys(here, there):
    settings = MOVED | {"anser.profile": "classic", "anser.min_bytes": "64B"}
    settings["anser.bits_per_key"] = 12  # so that the size is far from a power of two
    there.run(JOIN, settings)
    (real,), (predicted,) = there.filters(), here.predict(JOIN, TARGET | settings)["filters"]
    assert real["rows_pruned"] > 0.9 * real["rows_checked"]
    assert predicted["filter_bytes"] == real["filter_bytes"] > here.filters()[0]["filter_bytes"]


def test_target_rows_overrides_the_scale(here):
    here.sql("CREATE TABLE sized AS TABLE sale; ALTER TABLE sized SET (target_rows = 7000000000)")
    plan = here.explain("SELECT count(*) FROM sized WHERE shop <= 500", TARGET)["Plan"]
    while "Plans" in plan:
        (plan,) = plan["Plans"]
    assert plan["Predicted Rows"] == pytest.approx(7e9 / 4, rel=0.01)
