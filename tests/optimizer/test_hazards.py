"""Queries that a misplaced filter or an early aggregate gets wrong, with every one placed."""

import itertools
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from random import Random

import pytest

from mppsim import Cluster
from tests.optimizer.cases import (
    connect,
    for_postgres,
    read_cases,
    rows_of,
    rows_pruned,
    use_settings,
)
from tests.optimizer.join_trees import join_tree
from tests.support.loopback_ray import loopback_ray

SETUP, CASES = read_cases("hazards.sql")
SHARED = sorted((Path(__file__).parents[3] / "shared/hazards").glob("*.sql"))

EVERYWHERE = ["anser.cost_gate = off", "enable_eager_aggregate = force", "anser.timeout_ms = 60000"]
# The smallest size only sets how long Anser's filters take to send.
VARIANTS = [
    [f"anser.profile = {profile}", "anser.min_bytes = 1024", f"anser.transfer = '{transfer}'"]
    for profile, transfer in itertools.product(
        ("adaptive", "classic", "aggressive"), ("both", "forward", "off")
    )
] + [
    ["anser.transfer_heuristic = largest_root", "optimizer_enable_motion_broadcast = off"],
    ["anser.flip_roots = off", "join_collapse_limit = 1", "enable_eager_aggregate = off"],
    ["anser.placement = v4", "anser.profile = aggressive", "anser.delivery = pull"],
    ["anser.topology = host_fold", "optimizer_enable_motion_broadcast = off"],
    ["anser.topology = tree", "anser.exchange = always"],
    ["anser.topology = peer", "anser.exchange = always", "anser.size_from = estimate"],
    ["join_collapse_limit = 1", "optimizer_enable_motion_broadcast = off"],
    ["anser.strategy = cloudberry_rpt", "optimizer_enable_motion_broadcast = off"],
    ["anser.strategy = bloom_join"],
    ["anser.strategy = yannakakis"],
]


@pytest.fixture(scope="module")
def oracle(postgres):
    postgres.execute(for_postgres(SETUP))
    return cache(lambda sql: rows_of(postgres, sql))


@pytest.mark.parametrize("segments", [1, 2, 5])
def test_rows_are_postgresqls(cluster, oracle, segments):
    check_every_variant(cluster(segments), oracle)


@pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")
def test_rows_are_postgresqls_on_ray(oracle, tmp_path):
    with loopback_ray(tmp_path) as ray, Cluster(2, ray=ray.address) as cluster:
        check_every_variant(cluster, oracle)


def check_every_variant(cluster, oracle):
    with connect(cluster, SETUP) as connection:
        for variant in VARIANTS:
            pruned = 0
            for case in CASES:
                use_settings(connection, EVERYWHERE + variant + case.directives["set"])
                assert rows_of(connection, case.sql) == oracle(case.sql), (case, variant)
                pruned += rows_pruned(connection)
            assert pruned > 100, variant


@pytest.mark.parametrize("segments", [2, 5])
def test_random_join_trees(cluster, oracle, segments):
    pruned = 0
    with connect(cluster(segments), SETUP) as connection:
        for seed in range(40):
            random = Random(f"{segments}.{seed}")
            sql, variant = join_tree(random, random.randint(3, 7)), random.choice(VARIANTS)
            use_settings(connection, EVERYWHERE + variant)
            assert rows_of(connection, sql) == oracle(sql), (sql, variant)
            pruned += rows_pruned(connection)
    assert pruned > 1000


@pytest.mark.parametrize("segments", [1, 2, 5])
@pytest.mark.parametrize("path", SHARED, ids=[path.stem for path in SHARED])
def test_published_hazard(cluster, segments, path):
    setup, query = path.read_text().split("\n", 1)[1].rstrip("; \n").rsplit(";", 1)
    expected = path.with_suffix(".out").read_text().splitlines()
    with connect(cluster(segments), setup) as connection:
        for variant in VARIANTS:
            use_settings(connection, EVERYWHERE + variant)
            result = connection.execute(query).pgresult
            rows = [
                b"|".join(
                    result.get_value(row, at) or b"NULL" for at in range(result.nfields)
                ).decode()
                for row in range(result.ntuples)
            ]
            assert rows == expected, variant
