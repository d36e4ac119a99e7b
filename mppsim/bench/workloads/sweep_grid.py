"""The combinations of settings that a sweep tries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from mppsim.errors import invalid_parameter


@dataclass(frozen=True)
class Grid:
    values: Mapping[str, Sequence[str]]  # of each setting; the baseline's comes first

    @property
    def combinations(self) -> dict[str, dict[str, str]]:
        """By name. The first is the baseline."""
        rows = [dict(zip(self.values, row, strict=True)) for row in product(*self.values.values())]
        return {", ".join(f"{name}={value}" for name, value in row.items()): row for row in rows}


def make_grid(varied: Sequence[tuple[str, str]], baseline: Mapping[str, str]) -> Grid:
    """From pairs of a setting and one of its values, and the baseline's value of some."""
    values: dict[str, list[str]] = {}
    for name, value in varied:
        known = values.setdefault(name.lower(), [])
        if value in known:
            raise invalid_parameter(f'--vary gives "{name}" the value "{value}" twice')
        known.append(value)
    for name, value in baseline.items():
        known = values.get(name.lower(), [])
        if value.strip() not in known:
            raise invalid_parameter(
                f'the baseline "{name}={value}" is not among the values of --vary'
            )
        known.remove(value.strip())
        known.insert(0, value.strip())
    return Grid(values)
