"""Filling the Markdown files beside this one, whose `{names}` stand for measured figures."""

import re
import textwrap
from collections.abc import Mapping
from importlib.resources import files

_WIDTH = 100


def fill(file: str, figures: Mapping[str, object]) -> dict[str, str]:
    """The text under each of the file's top headings."""
    text = (files("mppsim.experiments") / file).read_text("utf-8")
    _, *pieces = re.split(r"^# (.+)\n", text, flags=re.MULTILINE)
    return {
        heading: body.strip().format_map(figures)
        for heading, body in zip(pieces[::2], pieces[1::2], strict=True)
    }


def rewrap(text: str) -> str:
    """Paragraphs only: lists, tables, images and code stay as they are."""
    blocks, is_code = [], False
    for block in filter(None, re.split(r"\n{2,}", text.strip())):
        is_paragraph = not (is_code or block.startswith(("```", "|", "- ", "![", "#")))
        is_code ^= block.count("```") % 2 == 1
        if is_paragraph:
            block = textwrap.fill(
                " ".join(block.split()), _WIDTH, break_long_words=False, break_on_hyphens=False
            )
        blocks.append(block)
    return "\n\n".join(blocks)
