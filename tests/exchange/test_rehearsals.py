"""Whole exchanges among many processes on a virtual clock, under seeded faults.

For a longer run: python -m tests.exchange.test_rehearsals 10000
"""

import sys
from collections import Counter

import pytest

from mppsim.exchange.bits import Bits
from mppsim.exchange.rehearsal import ExchangeFailed, rehearse
from mppsim.settings import choices_of
from mppsim.trace.messages import parse_message

ALL = choices_of("anser.topology")[:5]


@pytest.mark.parametrize("topology", ALL)
def test_without_faults_every_segment_gets_a_filter_that_prunes(topology):
    for seed in range(60):
        run = rehearse({"anser.topology": topology, "anser.debug": "on"}, seed, faults=False)
        assert run.pruned > 0.9, run.case
        assert [line for line in run.log if not parse_message(line)] == []


@pytest.mark.parametrize("topology", ALL)
def test_under_faults_no_key_is_lost_and_every_exchange_ends(topology):
    states = Counter(
        report.state
        for seed in range(150)
        for report in rehearse({"anser.topology": topology}, seed, faults=True).reports
    )
    assert {"delivered", "cancelled", "timed_out"} <= states.keys()
    assert ("partial" in states) == (topology != "star")


@pytest.mark.parametrize("topology", ALL)
@pytest.mark.parametrize(
    "limit",
    [
        {"anser.abandon": "anser", "anser.max_bytes": "8kB"},
        {"anser.abandon": "adaptive", "anser.max_bytes": "8kB"},
        {"anser.filter_type": "exact", "anser.max_info_size": "16384", "anser.abandon": "core"},
    ],
    ids=["anser", "adaptive", "exact"],
)
def test_a_filter_without_room_is_given_up_and_loses_no_key(topology, limit):
    states = {
        report.state
        for seed in range(60)
        for report in rehearse({"anser.topology": topology, **limit}, seed, faults=True).reports
    }
    assert {"delivered", "abandoned"} <= states


def test_a_rehearsal_notices_a_fold_that_loses_bits(monkeypatch):
    monkeypatch.setattr(Bits, "fold", lambda self, target, source: None)
    with pytest.raises(ExchangeFailed, match="lost keys"):
        for seed in range(10):
            rehearse({"anser.topology": "tree", "anser.size_from": "estimate"}, seed, faults=False)


if __name__ == "__main__":
    worst = Counter()
    for seed in range(int(sys.argv[1])):
        topology = ALL[seed % len(ALL)]
        run = rehearse({"anser.topology": topology}, seed, faults=True, most_segments=32)
        worst.update((topology, state) for state in {report.state for report in run.reports})
    print(*(f"{topology} {state}: {n}" for (topology, state), n in sorted(worst.items())), sep="\n")
