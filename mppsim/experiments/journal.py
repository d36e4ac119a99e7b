"""Raw results as CSV files, which are also the record of how far a run has come."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import with_spread
from mppsim.bench.report.spreadsheet import unguarded, write_csv
from mppsim.errors import SqlError, SqlState


class Journal:
    """Rows are added a whole `case` at a time. Text is quoted; the rest reads back as floats."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = self._read()

    def _read(self) -> list[Row]:
        if not self.path.exists():
            return []
        try:
            with self.path.open(newline="", encoding="utf-8") as file:
                rows = csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC)
                return [{name: _short(unguarded(row[name])) for name in row} for row in rows]
        except ValueError as error:
            raise SqlError(
                SqlState.DATA_CORRUPTED,
                f'"{self.path}" has been changed since it was written',
                detail=str(error),
                hint="Remove it to measure its cases again.",
            ) from None

    def has(self, case: str) -> bool:
        return any(row["case"] == case for row in self.rows)

    def add(self, case: str, rows: Iterable[Row]) -> None:
        self.rows += [{"case": case} | {name: _short(row[name]) for name in row} for row in rows]
        if self.rows:
            write_csv(draft := self.path.with_suffix(".new"), self.rows, quotes_text=True)
            draft.replace(self.path)


def _short(value: object) -> object:
    if not isinstance(value, float):
        return value
    return int(value) if value.is_integer() else float(f"{value:.6g}")


def where(rows: Iterable[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row[name] == value for name, value in wanted.items())]


def distinct(rows: Iterable[Row], column: str) -> list[Any]:
    return list(dict.fromkeys(row[column] for row in rows))


def grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in columns), []).append(row)
    return groups


def mean_ratio(rows: Iterable[Row], column: str = "ratio") -> float:
    ratios = [row[column] for row in rows]
    return geometric_mean(ratios) if ratios else math.nan


def middle(rows: Iterable[Row], column: str) -> float:
    """The median of the rows that have a figure."""
    return float(median([row[column] for row in rows if not math.isnan(row[column])] or [math.nan]))


def spread(rows: Sequence[Row], column: str) -> str:
    return with_spread([row[column] for row in rows])
