"""Self-contained pages for a browser, which load nothing.

A package with a page has `page.html`, `page.css` and `page.js`. Here are the frame around them, and
the style and script that they share, with the timeline.
"""

import json
from importlib.resources import files
from string import Template


def page(title: str, package: str, data: object) -> str:
    """The script finds `data` under that name."""
    shared, own = files(__name__), files(package)
    style, script = (
        "\n".join(file.read_text("utf-8") for file in (shared / f"shared.{x}", own / f"page.{x}"))
        for x in ("css", "js")
    )
    return Template((shared / "frame.html").read_text("utf-8")).substitute(
        title=title,
        style=style,
        body=(own / "page.html").read_text("utf-8"),
        script=script,
        # With no "<", a user's text cannot end the element that holds it.
        data=json.dumps(data).replace("<", "\\u003c"),
    )
