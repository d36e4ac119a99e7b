import pytest

from mppsim.bench.report.verdict import Comparison
from mppsim.experiments.findings import ADOPT, CONDITIONAL, REJECT, Pair, decide

STEADY = [100, 100.2, 100.4, 100.6, 100.8]


def pair(factor, link="", build_keys=10, noise=1, false_negatives=0):
    row = {"link": link, "build_keys": build_keys, "shape": "source", "match_percent": 1}
    variant = [factor * 100.4 + noise * (time - 100.4) for time in STEADY]
    return Pair(row, {"false_negatives": false_negatives}, Comparison("cell", STEADY, variant))


@pytest.mark.parametrize(
    ("pairs", "word"),
    [
        ([pair(0.94), pair(1.015)], ADOPT),
        ([pair(0.96), pair(1.0)], REJECT),
        ([pair(0.5), pair(1.03)], REJECT),
        ([pair(0.5), pair(1.03, noise=10)], ADOPT),  # the loss is inside the spread
        ([pair(0.9, noise=20)], REJECT),  # and so is this gain
        ([pair(0.5), pair(0.5, false_negatives=1)], REJECT),
        ([pair(0.5, "slow"), pair(1.1)], CONDITIONAL),
        ([pair(0.5, "slow", false_negatives=1), pair(1.1)], REJECT),
    ],
)
def test_the_decision_rule(pairs, word):
    assert decide(pairs).word == word


def test_a_single_run_shows_no_difference():
    assert not Comparison("cell", [100], [50]).is_measurable
    assert Comparison("cell", [100, 101], [50, 51]).is_measurable


def test_the_condition_keeps_the_most_gains():
    pairs = [pair(0.5, "slow", 10), pair(0.5, "", 20), pair(0.5, "", 30), pair(1.1, "", 10)]
    decision = decide(pairs)
    assert (decision.factor, decision.values) == ("build_keys", [20, 30])


def test_the_suite_has_the_last_word():
    assert decide([pair(0.5)], [pair(1.1).times]).word == REJECT
    assert decide([pair(0.5)], is_correct=False).word == REJECT
