import math
import random
import statistics
import subprocess
import sys
import time

import pytest

from netem import Link, LinkModel, Network

BYTE_A_SECOND = Link(rate=1)


def test_a_frame_takes_its_size_once_plus_the_delay():
    assert LinkModel(2).reserve(Link(100, 0.5), 0, 1, 200, now=10) == 12.5


def test_nothing_is_delayed_within_a_host():
    assert LinkModel(2).reserve(Link(1, 5), 1, 1, 200, now=10) == 10


def test_interfaces_are_full_duplex():
    model = LinkModel(2)
    assert [model.reserve(BYTE_A_SECOND, a, 1 - a, 5, 0) for a in (0, 1)] == [5, 5]


def test_senders_share_a_receiver_and_receivers_share_a_sender():
    model = LinkModel(4)
    assert [model.reserve(BYTE_A_SECOND, host, 0, 5, 0) for host in (1, 2, 3)] == [5, 10, 15]
    assert [model.reserve(BYTE_A_SECOND, 0, host, 5, 20) for host in (1, 2, 3)] == [25, 30, 35]


def test_a_busy_receiver_does_not_hold_up_traffic_to_others():
    model = LinkModel(4)
    model.reserve(BYTE_A_SECOND, 1, 0, 100, 0)
    assert model.reserve(BYTE_A_SECOND, 2, 0, 5, 0) == 105
    assert model.reserve(BYTE_A_SECOND, 2, 3, 5, 0) == 10


def test_a_backlogged_sender_does_not_hold_up_an_idle_receiver():
    model = LinkModel(4)
    model.reserve(BYTE_A_SECOND, 1, 0, 100, 0)
    assert model.reserve(BYTE_A_SECOND, 1, 2, 5, 0) == 105
    assert model.reserve(BYTE_A_SECOND, 3, 2, 5, 0) == 5


@pytest.mark.parametrize("hosts", [3, 8])
def test_a_shuffle_reaches_the_line_rate(hosts):
    model, rounds = LinkModel(hosts), 200
    last = max(
        model.reserve(BYTE_A_SECOND, source, target, 1, 0)
        for source in range(hosts)
        for _ in range(rounds)
        for target in range(hosts)
    )
    assert rounds * (hosts - 1) <= last <= rounds * (hosts - 1) * 1.1


def test_bookings_agree_with_a_second_by_second_simulation():
    rng, model = random.Random(1), LinkModel(4)
    uplink, busy, now = [0] * 4, [set() for _ in range(4)], 0
    for _ in range(2000):
        now += rng.randrange(5)
        (source, target), size = rng.sample(range(4), 2), rng.randrange(1, 9)
        second = max(now, uplink[source])
        uplink[source] = second + size
        for _ in range(size):
            while second in busy[target]:
                second += 1
            busy[target].add(second)
        assert model.reserve(BYTE_A_SECOND, source, target, size, now) == second + 1


def test_jitter_varies_the_delay_but_keeps_the_order():
    model, link = LinkModel(2, seed=1), Link(None, 10, 4)
    delays = [model.reserve(link, 0, 1, 1, now) - now for now in range(0, 100_000, 100)]
    assert 6 <= min(delays) < 6.5 and 13.5 < max(delays) <= 14
    assert statistics.median(delays) == pytest.approx(10, rel=0.05)
    burst = [model.reserve(link, 1, 0, 1, now / 10) for now in range(100)]
    assert burst == sorted(burst)


def test_a_partition_cuts_only_the_paths_across_it():
    model, link = LinkModel(4), Link(delay=1, partition=frozenset({2, 3}))
    paths = [(0, 1), (2, 3), (1, 2), (3, 0)]
    assert [model.reserve(link, *path, 1, 0) for path in paths] == [1, 1, math.inf, math.inf]
    assert model.reserve(Link(delay=1), 1, 2, 1, 0) == 1


def test_a_slow_host_is_slow_both_ways_and_alone():
    link = Link(rate=1, delay=2, slow_host=2, slowdown=10)
    paths = [(0, 1), (0, 2), (2, 0)]
    assert [LinkModel(3).reserve(link, *path, 5, 0) for path in paths] == [7, 70, 70]


def test_loss_stalls_a_lone_packet_for_a_timeout_and_a_train_for_a_round_trip():
    model, link = LinkModel(2, seed=1), Link(delay=0.01, loss=0.1)

    def stalls(size):
        return [round(model.reserve(link, 0, 1, size, 0) - 0.01, 6) for _ in range(4000)]

    lone = stalls(100)
    assert lone.count(0) / 4000 == pytest.approx(0.9, abs=0.02)
    assert lone.count(0.22) / 4000 == pytest.approx(0.09, abs=0.02)
    assert statistics.median(stalls(10**6)) == 0.02
    assert model.reserve(Link(loss=1), 0, 1, 1, 0) == math.inf


def test_processes_lose_none_of_each_others_bookings(tmp_path):
    path, start = tmp_path / "network", time.monotonic()
    program = (
        "import sys, netem; network = netem.Network(sys.argv[1], 4)\n"
        "for _ in range(2000): network.reserve(netem.Link(1), int(sys.argv[2]), 0, 1000)"
    )
    senders = [subprocess.Popen([sys.executable, "-c", program, path, host]) for host in "12"]
    assert [sender.wait() for sender in senders] == [0, 0]
    network = Network(path, 4)
    assert 4_000_000 <= network.reserve(BYTE_A_SECOND, 3, 0, 1) - start < 4_000_500
    network.close()
