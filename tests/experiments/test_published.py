import shutil
from pathlib import Path

import pytest

from mppsim.experiments.findings import Findings
from mppsim.experiments.report import write_report
from mppsim.experiments.tasks import TASKS
from mppsim.experiments.verdicts import summary

PUBLISHED = Path(__file__).parents[2] / "doc/experiments"


@pytest.mark.parametrize("name", TASKS)
def test_a_report_and_the_readme_say_what_the_csv_gives(name, tmp_path):
    for folder in (name, "counted"):
        shutil.copytree(PUBLISHED / folder, tmp_path / folder)
    findings = Findings(TASKS[name], tmp_path)
    write_report(findings)
    assert all(findings.is_correct(variant.name) for variant in findings.task.variants)
    assert (tmp_path / f"{name}.md").read_text() == (PUBLISHED / f"{name}.md").read_text()
    row = f"/{name}.md) | {' | '.join(summary(findings))} |"
    assert row in (PUBLISHED.parents[1] / "README.md").read_text()
