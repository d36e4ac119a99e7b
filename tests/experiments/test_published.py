import shutil
from pathlib import Path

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
