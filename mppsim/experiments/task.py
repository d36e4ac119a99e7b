"""What an experiment consists of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mppsim.bench.testbed import Assignments

if TYPE_CHECKING:
    from mppsim.experiments.findings import Findings
    from mppsim.experiments.lab import Lab

BASELINE = "classic"
# Anser has no cost gate, and makes one filter for a join.
CLASSIC = {"anser.profile": "classic", "anser.cost_gate": "off", "anser.transfer": "off"}


@dataclass(frozen=True)
class Variant:
    name: str
    settings: tuple[tuple[str, str], ...]
    underestimate: int = 1  # the build side has so many times the keys that were estimated


NO_FILTER = Variant("no filter", (("anser.runtime_filter", "off"),))


@dataclass(frozen=True)
class Task:
    name: str
    candidates: Mapping[str, Assignments]  # each a change to `classic`
    study: Callable[["Lab"], None]  # Level 1
    figures: Callable[["Findings"], Mapping[str, object]]  # for its text, tasks/NAME.md
    resource: str  # the column of Level 2 that a candidate is meant to reduce
    underestimates: tuple[int, ...] = (1,)
    needs_throttle: bool = False

    def variant(self, name: str, underestimate: int = 1) -> Variant:
        changes = {} if name == BASELINE else self.candidates[name]
        settings = {**CLASSIC, **changes, "anser.estimate_scale": str(1 / underestimate)}
        return Variant(name, tuple(settings.items()), underestimate)

    @property
    def variants(self) -> list[Variant]:
        names = [BASELINE, *self.candidates]
        return [self.variant(name, times) for times in self.underestimates for name in names]
