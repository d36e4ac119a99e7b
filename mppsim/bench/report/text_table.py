"""A table for the terminal, which can grow while a benchmark runs."""

from collections.abc import Iterable, Sequence

_WORDS = ("kind", "topology", "change")  # columns that are aligned left, as the labels are


class TextTable:
    def __init__(
        self, headings: Sequence[str], labels: int = 1, widths: Sequence[int] = ()
    ) -> None:
        """`widths` leaves room in the first columns, for rows that are printed later."""
        self._headings = headings
        self._aligns = ["<" if at < labels or h in _WORDS else ">" for at, h in enumerate(headings)]
        self._widths = [*widths, *[0] * (len(headings) - len(widths))]
        self._has_headings = False

    def print(self, rows: Iterable[Sequence[str]]) -> None:
        """The last cell of a short row may overflow. Headings are repeated if a column grows."""
        lines, widths = list(rows), list(self._widths)
        for line in (self._headings, *lines):
            for at, cell in enumerate(line if len(line) == len(widths) else line[:-1]):
                widths[at] = max(widths[at], len(cell))
        if widths != self._widths or not self._has_headings:
            lines.insert(0, self._headings)
        self._widths, self._has_headings = widths, True
        for line in lines:
            cells = zip(line, self._aligns, widths, strict=False)
            text = "  ".join(f"{cell:{align}{width}}" for cell, align, width in cells)
            print(text.rstrip(), flush=True)
