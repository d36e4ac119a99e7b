import os
import re
import time
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mppsim.bench.harness import resources
from mppsim.bench.harness.resources import SPILL_BYTES, memory_samples, race_watching_disk
from mppsim.bench.harness.trials import Contender


def test_a_block_that_ends_at_once_has_a_sample_and_keeps_its_error():
    with pytest.raises(KeyError), memory_samples(os.getpid(), seconds=600) as samples:
        raise KeyError
    assert len(samples) == 1 and samples[0] > 0


def test_the_growth_of_the_disk_is_charged_to_the_contender_that_ran(monkeypatch, tmp_path):
    disk = SimpleNamespace(used=1000)
    monkeypatch.setattr(resources.shutil, "disk_usage", lambda path: disk)

    def writing(name, count):
        def run(sql):
            disk.used += count
            time.sleep(0.5)

        return Contender(name, run)

    trials = race_watching_disk([writing("a", 70), writing("b", 0)], "", 0, tmp_path)
    assert [trial.inspected[SPILL_BYTES] for trial in trials] == [70, 0]


def test_both_engines_load_a_folder(command, tmp_path):
    pq.write_table(pa.table({"n": range(1200)}), tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("n,word\n1,one\n2,two\n")
    output = command("bench", "load", tmp_path, "--segments", 1, "--runs", 1).stdout
    assert re.findall(r"(?m)^(\w+) +1,202 +[\d.]+ +[\d.]+ MB$", output) == ["mppsim", "DuckDB"]
