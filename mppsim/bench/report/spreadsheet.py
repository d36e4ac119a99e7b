"""CSV files that a spreadsheet can open without running any of their text as a formula."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# Text that already has apostrophes before the sign gets one more, so that `unguarded` is exact.
_FORMULA = re.compile(r"'*(?:\s*[-=+@]|[\t\r])")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def write_csv(path: Path, rows: Sequence[Mapping[str, object]], quotes_text: bool = False) -> None:
    lines: list[list[object]] = [
        list(rows[0]),
        *([row.get(name) for name in rows[0]] for row in rows),
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        for line in lines:
            # Left to itself, the writer would not quote a carriage return, which begins a new row.
            quotes = quotes_text or any("\r" in str(value) for value in line)
            quoting: Any = csv.QUOTE_NONNUMERIC if quotes else csv.QUOTE_MINIMAL
            csv.writer(file, quoting=quoting, lineterminator="\n").writerow(map(_guarded, line))


def _guarded(value: object) -> object:
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def unguarded(value: Any) -> Any:
    """A cell as it was given to `write_csv`."""
    return value.removeprefix("'") if isinstance(value, str) and _FORMULA.match(value) else value
