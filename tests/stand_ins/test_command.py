"""`mppsim import`, and the commands that follow it."""

import json
import re
from pathlib import Path

import pytest

from mppsim.plan.stand_ins import CAVEAT

EXAMPLES = Path(__file__).parents[2] / "examples"
PRIVATE = ("basic", "gold", "4711", "20881305", "59998412", "2025-11-28", "4999.00")


@pytest.fixture(scope="module")
def imported(command, cluster):
    server = cluster()
    yield command("import", EXAMPLES / "minirepro.sql", "-D", server.data_dir, "--max-rows=200000")
    with server.connect() as connection:
        connection.sql("DROP SCHEMA retail CASCADE")


def test_billions_of_rows_are_advised_on_and_no_value_is_quoted(
    imported, command, cluster, tmp_path
):
    assert "retail.sales: 200,000 stand-in rows for 2,400,000,000" in imported.stdout
    settings = re.findall(r"--set (\S+)", imported.stdout)
    assert "target.segments=48" in settings
    words = [EXAMPLES / "revenue.sql", "-D", cluster().data_dir]
    target = [f"--set={each}" for each in (*settings, "target.hosts=6", "target.link=rate 1gbit")]
    page, report = tmp_path / "page.html", tmp_path / "report.md"
    predicted = command("predict", *words, *target, "--against=adaptive", "--json", "--html", page)
    (answer,) = json.loads(predicted.stdout)
    assert answer["advice"].startswith("Use filters")
    (thinning,) = answer["variants"][1]["filters"]
    assert thinning["rows_pruned"] == pytest.approx(0.97 * 2.4e9, rel=0.15)
    swept = command(
        "sweep", *words, "--vary=anser.strategy=adaptive", "--runs=1", "--report", report
    )
    outputs = [each.stdout + each.stderr for each in (imported, predicted, swept)]
    outputs += [page.read_text(), report.read_text()]
    source = (EXAMPLES / "minirepro.sql").read_text()
    for output in outputs:
        assert CAVEAT in output
        for value in PRIVATE:
            assert value in source and not re.search(rf"(?<![\d.]){value}\b", output)


def test_a_server_that_cannot_be_read_is_one_message(command, postgres_server, tmp_path):
    url = postgres_server.replace("@", ":hunter2@") + "/missing"
    failed = command("import", "--from", url, "-D", tmp_path / "new", status=1)
    assert '"missing" does not exist' in failed.stderr and "hunter2" not in failed.stderr
    assert not (tmp_path / "new").exists()
