"""The manual names only code and pages that exist."""

import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "doc").rglob("*.md"))]


def test_the_tour_names_real_code():
    packages = "|".join(path.name for path in (ROOT / "mppsim").iterdir() if path.is_dir())
    names = re.findall(rf"`((?:{packages})\.[\w.]+)`", (ROOT / "doc/architecture.md").read_text())
    assert len(names) > 15
    for name in names:
        assert pkgutil.resolve_name(f"mppsim.{name}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
