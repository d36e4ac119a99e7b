import csv
import re

import pyarrow as pa
import pytest

from mppsim.bench.harness.trials import Contender, Run, Trial, mark_outrun_peers, race
from mppsim.bench.workloads.join import check_agreement
from mppsim.bench.workloads.join_cells import Cell
from mppsim.bench.workloads.options import Keys


@pytest.mark.parametrize(("match", "key_space"), [(1, 100_000), (50, 2000), (99, 1010)])
def test_sequential_cells_are_those_of_ansers_script(match, key_space):
    cell = Cell(Keys.SEQUENTIAL, 1000, match, 30_000)
    probe = cell.probe.reader().read_all()["id"].to_pylist()
    assert probe == [g % key_space + 1 for g in range(1, 30_001)]
    assert cell.build.reader().read_all()["id"].to_pylist() == list(range(1, 1001))
    assert cell.real_match_percent == pytest.approx(sum(key <= 1000 for key in probe) / 300)


@pytest.mark.parametrize("match", [1, 50, 99])
def test_scattered_cells_match_as_labelled(match):
    cell = Cell(Keys.SCATTERED, 1000, match, 300_000)
    build = set(cell.build.reader().read_all()["id"].to_pylist())
    probe = cell.probe.reader().read_all()["id"].to_pylist()
    assert len(build) == 1000 and max(build) - min(build) > 2**62
    assert sum(key in build for key in probe) / 3000 == pytest.approx(match, rel=0.05)


def test_contenders_take_turns_and_a_wrong_answer_is_caught():
    order = []

    def answering(name, number):
        return Contender(name, lambda sql: order.append(name) or pa.table({"n": [number]}))

    trials = race([answering("a", 1), answering("b", 2)], "", runs=2)
    check_agreement(trials)
    assert "".join(order) == "abbaab"
    assert [len(trial.times) for trial in trials] == [2, 2]
    assert all("answers differ" in trial.failure for trial in trials)


@pytest.mark.parametrize(
    "fast, slow, counted",
    [
        ([900], [1900], [1900]),
        ([900], [1700], None),
        ([100], [900], None),
        ([2000, 1000], [2000, 1400], [1400]),
        ([2000, 1000, 1200], [2000, 1400, 1400], None),
    ],
)
def test_only_a_clearly_slower_peer_is_not_repeated(fast, slow, counted):
    def trial(times, is_peer=True):
        return Trial(Contender("", str, is_peer=is_peer), [Run(ms, {}, ()) for ms in times])

    trials = [trial([1], is_peer=False), trial([9000], is_peer=False), trial(fast), trial(slow)]
    mark_outrun_peers(trials)
    assert [each.times for each in trials if each.is_outrun] == ([counted] if counted else [])


def run(command, cluster, tmp_path, words):
    out = tmp_path / "out.csv"
    common = ["--dsn", cluster().dsn, "--runs", 1, "--csv", out]
    output = command("bench", "join", *words.split(), *common).stdout
    return output, list(csv.DictReader(out.read_text().splitlines()))


def test_every_variant_agrees_with_the_peers(command, cluster, tmp_path):
    words = "--rows 20K --build-keys 500 --match 50 --keys scattered --peers --variant plain"
    words += " --variant duplicates --variant text --variant payload --variant general"
    output, rows = run(command, cluster, tmp_path, words)
    assert [row["contender"] for row in rows] == ["mppsim", "DuckDB", "DataFusion", "Polars"] * 5
    assert all(48 < float(row["measured_match_percent"]) < 52 for row in rows)
    assert not any(row["failure"] for row in rows)
    assert output.count("Fastest peer / mppsim: geometric mean") == 5


def test_comparing_filters(command, cluster, tmp_path):
    words = "--rows 300K --build-keys 1K --match 1 --keys scattered --shape shuffled --filters"
    _, (none, classic, adaptive) = run(command, cluster, tmp_path, words)
    assert (
        float(none["filter_bytes"])
        == 0
        < float(adaptive["filter_bytes"])
        < float(classic["filter_bytes"])
    )
    assert float(adaptive["rows_pruned"]) > 280_000
    assert float(adaptive["link_bytes"]) < float(none["link_bytes"]) / 10


def test_a_comparison_keeps_its_variants_apart_and_shows_no_filter(command, cluster, tmp_path):
    words = "--rows 300K --build-keys 1K --match 1 --keys scattered --shape shuffled"
    words += " --compare anser.profile=classic --compare anser.topology=peer"
    output, rows = run(command, cluster, tmp_path, words)
    usual, classic, peer = (float(row["filter_size"]) for row in rows)
    assert usual == peer < classic == 2**20
    assert [row["topology"] for row in rows[1:]] == ["star", "peer"]
    assert float(rows[1]["busiest_host_bytes"]) > 3 * 2**20
    assert "Baseline: mppsim." in output and "no filter / mppsim" in output


def test_memory(command):
    words = "--memory --rows 10K --build-keys 100 --segments 1 --runs 1"
    output = command("bench", "join", *words.split()).stdout
    assert len(re.findall(r"(?m)^(mppsim|DuckDB).* MB .* MB$", output)) == 3


@pytest.mark.parametrize("words", ["--rows 0", "--match 101", "--set nonsense", "--link fast"])
def test_bad_options(command, cluster, words):
    failure = command("bench", "join", "--dsn", cluster().dsn, *words.split(), status=1)
    assert f'"{words.split()[1]}"' in failure.stderr
