"""Results laid out exactly as psql's aligned and expanded formats lay them out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wcwidth import wcwidth

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_TAB_STOP = 8


@dataclass(frozen=True)
class Grid:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    right_aligned: frozenset[int] = frozenset()
    title: str = ""
    footers: Sequence[str] | None = None  # None gives the row count


def aligned(grid: Grid) -> Iterator[str]:
    headers = [_lines(header) for header in grid.headers]
    rows = [[_lines(cell) for cell in row] for row in grid.rows]
    widths = [_widest(column) for column in zip(headers, *rows, strict=True)]
    rule = "+".join("-" * (width + 2) for width in widths)
    if grid.title:
        yield " " * ((len(rule) - _width(grid.title)) // 2) + grid.title
    for number in range(max(map(len, headers))):
        yield "|".join(_header_part(h, number, w) for h, w in zip(headers, widths, strict=True))
    yield rule
    for row in rows:
        for number in range(max(map(len, row))):
            yield "|".join(
                _cell_part(cell, number, widths[i], i in grid.right_aligned, i == len(row) - 1)
                for i, cell in enumerate(row)
            )
    count = len(rows)
    yield from [f"({count} row{'s' * (count != 1)})"] if grid.footers is None else grid.footers
    yield ""


def expanded(grid: Grid) -> Iterator[str]:
    """One record after another, as after \\x."""
    if not grid.rows:
        yield from ("(0 rows)", "")
        return
    headers = [_lines(header) for header in grid.headers]
    rows = [[_lines(cell) for cell in row] for row in grid.rows]
    name_width, value_width = _widest(headers), max(map(_widest, rows))
    rule = "-" * name_width + "-+-" + "-" * value_width
    if grid.title:
        yield grid.title
    for record, row in enumerate(rows, 1):
        label = f"-[ RECORD {record} ]"
        yield label + rule[len(label) :]
        for header, cell in zip(headers, row, strict=True):
            for number in range(max(len(header), len(cell))):
                name = _cell_part(header, number, name_width, right=False, last=False)[1:]
                value = _cell_part(cell, number, value_width, right=False, last=True)
                yield f"{name}|{value if number < len(cell) else ''}"
    yield ""


def _header_part(lines: list[str], number: int, width: int) -> str:
    text = lines[number] if number < len(lines) else ""
    spare = width - _width(text)
    mark = "+" if number + 1 < len(lines) else " "
    return f" {' ' * (spare // 2)}{text}{' ' * (spare - spare // 2)}{mark}"


def _cell_part(lines: list[str], number: int, width: int, right: bool, last: bool) -> str:
    """A cell's share of one line of output. A plus sign says that the cell goes on."""
    if number >= len(lines):
        return " " if last else " " * (width + 2)
    text = lines[number]
    padding = " " * (width - _width(text))
    mark = "+" if number + 1 < len(lines) else "" if last else " "
    return f" {padding}{text}{mark}" if right else f" {text}{padding if mark else ''}{mark}"


def _lines(text: str) -> list[str]:
    if text.isprintable():
        return [text]
    return [_expand_tabs(line) for line in _CONTROL.sub(_spell_control, text).split("\n")]


def _spell_control(match: re.Match[str]) -> str:
    code = ord(match[0])
    return "\\r" if match[0] == "\r" else f"\\x{code:02X}" if code < 0x80 else f"\\u{code:04X}"


def _expand_tabs(line: str) -> str:
    *stopped, last = line.split("\t")
    return "".join(part + " " * (_TAB_STOP - _width(part) % _TAB_STOP) for part in stopped) + last


def _width(line: str) -> int:
    return len(line) if line.isascii() else sum(map(wcwidth, line))


def _widest(cells: Sequence[list[str]]) -> int:
    return max(_width(line) for lines in cells for line in lines)
