"""The values of a varied setting as points on a line, where they are numbers."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mppsim.bench.report.figures import GB, KB, MB
from mppsim.settings import find_setting
from netem import Link, parse_link

_LINKS = ("target.link", "netem.link")
_RATES = {"gbit": 1e9, "mbit": 1e6, "kbit": 1e3}
_SIZES = {"GB": GB, "MB": MB, "kB": KB}


class Axis:
    def __init__(self, setting: str, values: Sequence[str]) -> None:
        self.setting = setting
        self.is_numeric = None not in map(self._number, values) and self._differ_in_number(values)
        self.values = sorted(values, key=self.position) if self.is_numeric else list(values)

    def position(self, value: str) -> float:
        return (self._number(value) or 0.0) if self.is_numeric else self.values.index(value)

    def between(self, low: str, high: str) -> str | None:
        """A round value about halfway, by ratio. None if there is none."""
        if not self.is_numeric:
            return None
        ends = self.position(low), self.position(high)
        middle = math.sqrt(ends[0] * ends[1]) or ends[1] / 2
        text = self._text(middle, high)
        return text if ends[0] < self.position(text) < ends[1] else None

    def _number(self, value: str) -> float | None:
        with suppress(ValueError):  # a plug-in's name, say
            if self.setting in _LINKS:
                return (parse_link(value) or Link()).rate
            parse = find_setting(self.setting).parse
            if parse and type(number := parse(value)) in (int, float):
                return float(number)
        return None

    def _differ_in_number(self, values: Sequence[str]) -> bool:
        if self.setting not in _LINKS:
            return True
        return len({replace(parse_link(value) or Link(), rate=None) for value in values}) == 1

    def _text(self, number: float, like: str) -> str:
        if self.setting in _LINKS:
            words = like.split()
            words[words.index("rate") + 1] = _with_unit(number * 8, _RATES, "bit")
            return " ".join(words)
        if like.endswith("B"):
            return _with_unit(number * KB / self.position("1kB"), _SIZES, "B")
        is_whole = type(find_setting(self.setting).default) is int
        return str(round(_rounded(number))) if is_whole else f"{_rounded(number):.15g}"


def _with_unit(number: float, units: dict[str, float] | dict[str, int], smallest: str) -> str:
    unit = next((unit for unit, factor in units.items() if number >= factor), smallest)
    return f"{_rounded(number / units.get(unit, 1)):g}{unit}"


def _rounded(number: float) -> float:
    """The model is good for no more digits."""
    return float(f"{number:.2g}")
