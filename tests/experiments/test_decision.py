import pytest

from mppsim.experiments.decision import ADOPT, CONDITIONAL, REJECT, decide, deciding_class
from mppsim.experiments.tasks.abandon import judge_triggers


def case(ratio, gbit=10, build_keys=10, within=1.0):
    ends = {"low": ratio / within, "high": ratio * within}
    return {"gbit": gbit, "build_keys": build_keys, "ratio": ratio, **ends}


def suite(ratio, gbit=10):
    return {name: value for name, value in case(ratio, gbit).items() if name != "build_keys"}


@pytest.mark.parametrize(
    ("classes", "word"),
    [
        ([case(0.94), case(1.015)], ADOPT),
        ([case(0.96), case(1.0)], REJECT),
        ([case(0.5), case(1.03)], REJECT),
        ([case(0.5, gbit=1), case(1.1)], CONDITIONAL),
        ([case(0.5), case(1.1, build_keys=20), suite(1.0)], CONDITIONAL),
        ([case(0.5), case(1.1, build_keys=20), suite(1.1)], REJECT),
    ],
)
def test_the_decision_rule(classes, word):
    assert decide(classes).word == word


def test_the_condition_keeps_the_most_gains():
    classes = [case(0.5, 1, 10), case(0.5, 10, 20), case(0.5, 10, 30), case(1.1, 10, 10)]
    decision = decide(classes)
    assert (decision.factor, decision.values) == ("build_keys", [20, 30])


def test_a_condition_has_no_gap():
    classes = [case(0.9, 10, 10), case(1.1, 10, 20), case(0.5, 10, 30), case(0.5, 10, 30)]
    assert decide(classes).values == [30]


@pytest.mark.parametrize(
    ("classes", "deciding"),
    [
        ([case(0.5, within=1.5), case(1.0, within=1.01)], None),
        ([case(0.5), case(1.0, within=1.1)], 1),  # it may regress
        ([case(1.0), case(0.9, within=1.1)], 1),  # the only gain may be none
        ([case(0.5, gbit=1), case(1.1, within=2)], None),  # the condition leaves it out
        ([case(0.99, within=1.01)], None),
        ([case(1.0), case(0.99, within=1.1)], 1),  # a rejection, which may hide a gain
        ([case(0.5), case(1.05, within=1.1)], 1),  # or rest on a loss that is none
    ],
)
def test_a_verdict_stands_only_across_the_ranges(classes, deciding):
    found = deciding_class(decide(classes), classes)
    assert found is (None if deciding is None else classes[deciding])


def build(rows, false_positives, density=None):
    signals = ("rows_per_estimate", "rows_per_bit", "build_ms", "density_to_the_k")
    seen = dict.fromkeys(signals, false_positives if density is None else 0)
    own = {"density": false_positives if density is None else density}
    return {"rows": rows, "false_positive_rate": false_positives, **seen, **own}


def test_a_tie_among_triggers_names_no_winner():
    builds = [build(rows, rate) for rows in (1, 2) for rate in (0.1, 0.9)]
    assert "do not tell the triggers apart" in judge_triggers(builds)["best_trigger"]


def test_a_trigger_is_scored_on_other_builds_than_it_was_fitted_on():
    fitted = [build(2, 0.1, 0.2), build(2, 0.9, 0.4)]
    scored = [build(1, 0.1, 0.35), build(1, 0.9, 0.9), build(1, 0.9, 0.8)]
    sentence = judge_triggers([*scored, *fitted])["best_trigger"]
    assert "is *density*, which misjudges 1 of 3" in sentence
