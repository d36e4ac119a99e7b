import os
import re
import subprocess
import sys
from pathlib import Path

from tests.postgres import program

TUTORIAL = Path(__file__).parent.parent / "doc/tutorial.md"


def test_its_commands_show_a_filter_saving_traffic(command, tmp_path):
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", TUTORIAL.read_text()))
    programs = [Path(sys.executable).parent, Path(program("psql")).parent, os.environ["PATH"]]
    environment = os.environ | {"PATH": os.pathsep.join(map(str, programs))}
    environment.pop("MPPSIM_DATA", None)
    process = subprocess.run(
        ["bash", "-euc", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    if (tmp_path / "mppsim-data/running.json").exists():
        command("stop", "-D", tmp_path / "mppsim-data")
    assert process.returncode == 0, process.stdout + process.stderr
    sums = re.findall(r"(?s) region \| +sum.*?\(4 rows\)", process.stdout)
    assert len(sums) == 3 and len(set(sums)) == 1
    off, on, _ = map(int, re.findall(r"link_bytes \n.*\n.*\| +(\d+)", process.stdout))
    assert on * 10 < off
    assert "Bloom Consumer" in process.stdout and "Distributed by: (id)" in process.stdout
