import os
import re
import subprocess
import sys
from pathlib import Path

from tests.postgres import program

ROOT = Path(__file__).parent.parent
OWN_DATA, PRODUCTION = (ROOT / "doc/tutorial.md").read_text().split("\n# Tutorial")


def follow(tutorial, command, tmp_path, **variables):
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", tutorial))
    programs = [Path(sys.executable).parent, Path(program("psql")).parent, os.environ["PATH"]]
    environment = os.environ | variables | {"PATH": os.pathsep.join(map(str, programs))}
    environment.pop("MPPSIM_DATA", None)
    process = subprocess.run(
        ["bash", "-euc", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    if (tmp_path / "mppsim-data/running.json").exists():
        command("stop", "-D", tmp_path / "mppsim-data")
    assert process.returncode == 0, process.stdout + process.stderr
    return process


def test_its_commands_show_a_filter_saving_traffic(command, tmp_path):
    process = follow(OWN_DATA, command, tmp_path)
    sums = re.findall(r"(?s) region \| +sum.*?\(4 rows\)", process.stdout)
    assert len(sums) == 3 and len(set(sums)) == 1
    off, on, _ = map(int, re.findall(r"link_bytes \n.*\n.*\| +(\d+)", process.stdout))
    assert on * 10 < off
    assert "Bloom Consumer" in process.stdout and "Distributed by: (id)" in process.stdout


def test_its_commands_advise_on_a_production_query(command, tmp_path, postgres, postgres_dsn):
    postgres.execute("CREATE TABLE sale AS SELECT i % 500 AS shop FROM generate_series(1, 50000) i")
    postgres.execute("CREATE TABLE shop AS SELECT generate_series(0, 9) AS id; ANALYZE")
    (tmp_path / "slow.sql").write_text("SELECT count(*) FROM sale JOIN shop ON shop = id;\n")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    output = " ".join(follow(PRODUCTION, command, tmp_path, PRODUCTION=postgres_dsn).stdout.split())
    real, example, imported = output.split("Target: ")[1:]
    assert "Measured on your server" in real and re.search(r"sale.shop shop.id .* 98%", real)
    assert re.search(r"orders.customer_id customers.id \w+ \w+ 40,000,000 9[78]", example)
    assert "Advice: Use filters" in example and "SET anser.runtime_filter = on;" in example
    assert "Advice: Use filters" in imported and "stand-ins" in imported
