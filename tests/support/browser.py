import shutil
import subprocess

import pytest


def rendered(page, script=""):
    """The document once Chromium has drawn it."""
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    page.write_text(page.read_text().replace("</body>", f"<script>{script}</script></body>"))
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    options += [
        f"--user-data-dir={page.parent}/profile",
        f"--screenshot={page.with_suffix('.png')}",
    ]
    command = ["chromium", *options, page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True).stdout
