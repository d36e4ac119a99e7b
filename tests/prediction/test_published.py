"""Times that Anser's authors published for three segments on one host. The prices were fitted to
them, so this guards the fit and is no test of how well it carries over."""

import pytest

from tests.prediction.session import CLOUDBERRY

THEIRS = CLOUDBERRY | {"target.segments": 3, "target.hosts": 1}


@pytest.fixture(scope="module", autouse=True)
def tables(here):
    here.sql(
        """CREATE TABLE build AS SELECT g AS id, 100 * g AS k FROM generate_series(1, 10000) g;
        CREATE TABLE probe AS SELECT g AS id, g AS k FROM generate_series(1, 1000000) g"""
    )


@pytest.mark.parametrize("join", ["JOIN", "RIGHT JOIN"])
@pytest.mark.parametrize(("mib", "ms"), [(0, 89.4), (1, 33.6), (8, 121.4), (64, 880.3)])
def test_one_exchange_of_three_sizes(here, join, mib, ms):
    size = dict.fromkeys(["anser.min_bytes", "anser.max_bytes"], f"{mib}MB")
    settings = {"anser.profile": "classic"} | size if mib else {"anser.strategy": "none"}
    run = here.run(f"SELECT count(*) FROM probe {join} build USING (k)", THEIRS | settings)
    assert run["predicted_ms"] == pytest.approx(ms, rel=0.25)
    assert [each["rows_pruned"] > 980_000 for each in here.filters()] == [True] * bool(mib)
