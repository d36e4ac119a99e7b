import csv
import re

import pytest

from mppsim.bench.report.figures import size
from mppsim.settings import parse_bytes


def test_each_topology_moves_the_bytes_that_theory_gives(command, cluster, tmp_path):
    words = ["--sizes", "256kB", "--topologies", "star,peer", "--link", "rate 1gbit delay 1ms"]
    words += ["--dsn", cluster().dsn, "--runs", 1, "--csv", tmp_path / "out.csv"]
    command("bench", "exchange", *words)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["topology"] for row in rows] == ["", "star", "peer"] * 2
    filtered = [row for row in rows if row["topology"]]
    copies = [float(row["busiest_host_bytes"]) / 2**18 for row in filtered]
    assert copies == pytest.approx([3, 2 / 3, 3, 4 / 3], rel=0.05)
    for row in filtered:
        assert float(row["one_copy_ms"]) == pytest.approx(1 + 2**18 * 8 / 1e6, rel=0.01)
        assert float(row["rows_pruned"]) > 19_000
        assert float(row["link_bytes"]) - float(row["filter_bytes"]) < 50_000  # so, few rows


def test_a_bad_size_is_refused(command):
    assert '"1TB" is not a size' in command("bench", "exchange", "--sizes", "1TB", status=1).stderr


def test_a_size_is_printed_as_a_setting_reads_it():
    for text in ("3 kB", "64 MB", "2 GB", "1000 kB"):
        assert size(parse_bytes(text)).replace(",", "") == text


def test_the_link_is_never_faster_than_it_is_set(command, cluster):
    words = ["--link", "rate 10mbit delay 2ms", "--dsn", cluster().dsn, "--runs", 1]
    output = command("bench", "link", *words).stdout
    assert 0 < float(re.search(r"rate, Mbit/s +10 +(\S+)", output)[1]) < 10.5
    assert re.search(r"delay, ms +2 +\S+", output)
