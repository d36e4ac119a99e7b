"""The layout of every Markdown report, and its pieces."""

import re
from collections.abc import Iterable, Mapping, Sequence

# The format that Anser's authors ask for.
_HEADINGS = "Question", "Setup", "Method", "Results", "Interpretation", "Recommendation", "Limits"
SPREAD_NOTE = (
    "Times are medians in milliseconds, with min-max in brackets. A change marked ≈ is within the "
    "wider of the two spreads: no measurable difference."
)


def report_page(title: str, opening: str, sections: Mapping[str, Iterable[str]]) -> str:
    """`sections`: the blocks under each heading."""
    body = [section(heading, *sections[heading]) for heading in _HEADINGS]
    return section(title, opening, *body, level=1) + "\n"


def escape(text: str) -> str:
    """Makes text that we did not write show as it is, in a table too."""
    return re.sub(r"[\\`*_\[\]<>|&#~$!]", r"\\\g<0>", " ".join(text.split()))


def code_block(text: str, language: str = "") -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> str:
    """The first `labels` columns are aligned left, and the rest right."""
    rule = ["---" if column < labels else "--:" for column in range(len(headings))]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (headings, rule, *rows))


def facts_table(headings: tuple[str, str], facts: Mapping[str, str]) -> str:
    rows = [(escape(name), escape(value)) for name, value in facts.items()]
    return table(headings, rows, labels=2) if rows else ""


def section(title: str, *blocks: str, level: int = 2) -> str:
    """Empty blocks are left out."""
    return "\n\n".join([f"{'#' * level} {title}", *filter(None, blocks)])
