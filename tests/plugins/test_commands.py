"""Loading plug-ins, `mppsim check`, and the first section of doc/plugins.md."""

import re
import shlex
from pathlib import Path

import pytest

from mppsim import SqlError
from mppsim.plugins.loading import PluginFile, install

ROOT = Path(__file__).parents[2]
RULE = "from mppsim.plugins import *\nclass Idea(Rule):\n"
GIVE_UP = "    def give_up(self, progress): return False\n"

MISTAKES = {
    "loses_repeats": "one producer.*false negatives",
    "not_orable": "merged from 4 producers.*false negatives",
    "drops_last": "5000 random keys.*false negatives",
    "salted": "false negatives .* another process",
    "expects_order": "false negatives .* another process",
    "remembers": r"AttributeError.*broken.py\", line \d+",
    "answers_numbers": "booleans",
    "builds_list": "flat array",
    "scribbles": "read-only",
    "exits": "SystemExit",
    "keeps_nuls": "1 bytes with 0.0% .* a NUL",
    "lossy": "does not give back",
    "cannot_decode": "not yet",
    "says_nothing": "True or False",
    "fails_merged": "stage='merged'.*ZeroDivisionError",
    "assumes_density": "density None.*TypeError",
    "inverted": "roomy",
    "no_owner": "1 hosts.*0 owners",
    "circles": "3 hosts.*in a circle",
    "off_by_one": "2 hosts.*2 is not a host",
}


def test_check_names_each_mistake(command):
    lines = command("check", ROOT / "tests/plugins/broken.py", status=1).stdout.splitlines()
    assert len(lines) == len(MISTAKES)
    for line, (name, complaint) in zip(lines, MISTAKES.items(), strict=True):
        assert re.search(f"= {name}: FAILED on .*{complaint}", line)


def test_the_examples_pass(command, tmp_path):
    texts = [path.read_text() for path in ROOT.glob("examples/*.py")]
    (tmp_path / "all.py").write_text("\n".join(texts))
    output = command("check", tmp_path / "all.py", "--seed", 5).stdout
    assert output.count(": ok; ") == len(texts)
    rate = re.search(r"xor8: ok; ([\d.]+)% false positives at 9.8 bits", output)[1]
    assert float(rate) == pytest.approx(100 / 256, rel=0.2)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no subclass of any of BitsetKind"),
        ("def f(:", "SyntaxError.*line 1"),
        ("import absent_package", "ModuleNotFoundError"),
        (RULE + GIVE_UP, "Idea needs a name"),
        (RULE + "    name = 'Big Idea'\n" + GIVE_UP, "Idea needs a name"),
        (RULE + "    name = 'idea'", r"needs a method give_up\(self, progress\)"),
        (RULE + "    name = 'idea'\n    def give_up(self): ...", "needs a method give_up"),
        (RULE + "    name = 'idea'\n    def __init__(self, x): ...\n" + GIVE_UP, "TypeError"),
        (RULE + "    name = 'core'\n" + GIVE_UP, '"core" is taken'),
    ],
)
def test_a_malformed_file_is_refused(text, complaint):
    with pytest.raises(SqlError, match=f'plug-in "idea.py".*{complaint}'):
        install([PluginFile("idea.py", text)])


def test_a_cluster_does_not_start_with_it(command, tmp_path):
    (tmp_path / "idea.py").write_text("\n1 / 0")
    error = command("start", "--plugin", "idea.py", "-D", "data", cwd=tmp_path, status=1).stderr
    assert "ZeroDivisionError" in error and 'DETAIL:  At "idea.py", line 2.' in error
    assert not (tmp_path / "data").exists()


def test_a_running_cluster_takes_no_more(command, cluster):
    arguments = "--plugin", ROOT / "examples/deflate.py", "-D", cluster().data_dir, "-c", "SELECT"
    assert "only at start" in command("shell", *arguments, status=1).stderr


def test_the_manual_leads_to_a_sweep(command, tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "doc/plugins.md").read_text(), re.S))
    assert sum(block.count("\n") for block in blocks.values()) < 50
    (tmp_path / "idea.py").write_text(blocks["python"])
    (tmp_path / "join.sql").write_text(blocks["sql"])
    checked, swept = (
        command(*shlex.split(line)[1:], cwd=tmp_path).stdout for line in blocks["sh"].splitlines()
    )
    assert "fingerprints: ok" in checked
    assert re.search(r"^fingerprints .* 495,000 ", swept, re.M)  # rows pruned
