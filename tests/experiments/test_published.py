import shutil
from pathlib import Path
from statistics import geometric_mean

import pytest

from mppsim.experiments.findings import Findings
from mppsim.experiments.report import write_report
from mppsim.experiments.tasks import TASKS

PUBLISHED = Path(__file__).parents[2] / "doc/experiments"


@pytest.mark.parametrize("name", TASKS)
def test_a_published_report_is_what_its_csv_gives(name, tmp_path):
    shutil.copytree(PUBLISHED / name, tmp_path / name, ignore=shutil.ignore_patterns("*.md"))
    findings = Findings(TASKS[name], tmp_path)
    write_report(findings)
    assert findings.false_negatives == 0
    for page in (f"{name}.md", f"{name}/cells.md", f"{name}/tpcds.md"):
        assert (tmp_path / page).read_text() == (PUBLISHED / page).read_text()


@pytest.mark.parametrize("name", TASKS)
def test_the_readme_gives_each_answer_beside_no_filter(name):
    findings = Findings(TASKS[name], PUBLISHED)
    pairs = findings.pairs(findings.winner)
    if name == "abandon":
        pairs = [
            pair
            for pair in pairs
            if (pair.variant["underestimate"], pair.variant["states"]) == (100, "abandoned")
        ]
    own = geometric_mean(pair.times.ratio for pair in pairs)
    figures = f"| {own - 1:+.0%} | {findings.no_filter_ratio(pairs) - 1:+.0%} |"
    readme = (PUBLISHED.parents[1] / "README.md").read_text().splitlines()
    assert any(f"/{name}.md" in line and line.endswith(figures) for line in readme)
