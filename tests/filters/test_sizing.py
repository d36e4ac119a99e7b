"""Sizes against the figures that Cloudberry's formulas give, and the rules that refuse them."""

import pytest

from mppsim.columns.types import BIGINT, TEXT
from mppsim.exchange.costs import FilterCosts
from mppsim.exchange.port import ClusterShape
from mppsim.filters.base import Census
from mppsim.filters.give_up import GiveUp, rule_for
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.settings import Settings

MIB = 2**20


def sizing(profile="adaptive", keys=1, reach=Reach.MERGED, type=BIGINT, knobs=None, **estimates):
    settings = Settings().set("anser.profile", profile)
    for name, value in (knobs or {}).items():
        settings = settings.set(name, value)
    return Sizing(FilterSpec(0, (type,), reach, 3, keys, "build", **estimates), settings)


@pytest.mark.parametrize(
    ("profile", "keys", "size", "hashes"),
    [
        ("classic", 10_000, MIB, 10),
        ("classic", 1_000_000, MIB, 6),
        ("classic", 20_000_000, 32 * MIB, 9),
        ("classic", 134_217_728, 64 * MIB, 3),
        ("aggressive", 10_000, MIB // 8, 3),
        ("aggressive", 1_000_000, MIB, 3),
        ("aggressive", 4_700_000, 2 * MIB, 3),
        ("aggressive", 10_000_000, 2 * MIB, 2),
    ],
)
def test_planned_sizes(profile, keys, size, hashes):
    shape = sizing(profile, keys).planned
    assert (shape.kind, shape.size, shape.hashes) == ("flat_bloom", size, hashes)


@pytest.mark.parametrize(
    ("profile", "rule", "most_keys"),
    [("aggressive", "core", 10_485_760), ("classic", "anser", 134_217_728)],
)
def test_rules_refuse_too_few_bits_a_key(profile, rule, most_keys):
    def judge(keys):
        planned = sizing(profile, keys, knobs={"anser.abandon": rule})
        rule_for(planned, lambda shape: True).before_build(planned.planned)

    judge(most_keys)
    with pytest.raises(GiveUp, match="bits/key, below the"):
        judge(most_keys + 1)


@pytest.mark.parametrize(
    ("census", "filter_type", "kind"),
    [
        (Census(0), "all", "always_false"),
        (Census(9, 7, 7), "all", "equality"),
        (Census(50, 0, 10**12), "all", "list"),
        (Census(51, 0, 10**12), "all", "blocked_bloom"),
        (Census(10**6, 0, 10**7), "all", "bitmap"),
        (Census(10**6, 0, 10**7), "minmax_only", "minmax"),
        (Census(1), "bf_only", "blocked_bloom"),
    ],
)
def test_kind_follows_the_keys(census, filter_type, kind):
    assert sizing(knobs={"anser.filter_type": filter_type}).whole(census).kind == kind


def test_hashed_keys_get_no_exact_kind():
    assert sizing(type=TEXT).whole(Census(1)).kind == "blocked_bloom"


@pytest.mark.parametrize(
    ("link", "probe_keys", "pays"),
    [("", 1.01e6, False), ("", 1e8, True), ("rate 1gbit", 1e8, True), ("rate 1mbit", 1e8, False)],
)
def test_adaptive_rule_weighs_the_link_and_the_expected_matches(link, probe_keys, pays):
    estimates = {"estimated_probe_rows": 2e7, "estimated_probe_keys": probe_keys}
    merged = sizing(keys=1e6, knobs={"netem.link": link}, saved_ns_per_row=20, **estimates)
    assert FilterCosts(merged, ClusterShape.even(3, 3)).may_pay(merged.whole(Census(10**6))) == pays


@pytest.mark.parametrize(
    ("census", "probe_rows", "kind"),
    [
        (Census(2000, 0, 2 * 10**6), 10**7, "list"),
        (Census(2000, 0, 2 * 10**6), 10**5, "blocked_bloom"),
        (Census(2000, 0, 10**12), 10**7, "blocked_bloom"),
        (Census(20_000, 0, 2 * 10**6), 10**9, "blocked_bloom"),
    ],
)
def test_few_keys_that_many_rows_will_probe_are_sent_exactly(census, probe_rows, kind):
    assert sizing(estimated_probe_rows=probe_rows).whole(census).kind == kind
