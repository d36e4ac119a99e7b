"""What an experiment consists of."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mppsim.bench.harness.session import FILTERS_OFF
from mppsim.bench.harness.trials import Assignments

BASELINE = "classic"
# Anser has no cost gate, makes one filter for a join, and folds it on the coordinator.
CLASSIC = {
    "anser.profile": "classic",
    "anser.cost_gate": "off",
    "anser.transfer": "off",
    "anser.topology": "star",
}


@dataclass(frozen=True)
class Variant:
    name: str
    settings: tuple[tuple[str, str], ...]
    underestimate: int = 1  # the build side has so many times the keys that were estimated
    is_added: bool = False  # by the user


NO_FILTER = Variant("no filter", tuple(FILTERS_OFF.items()))


@dataclass(frozen=True)
class Task:
    name: str
    setting: str  # a plug-in for this setting becomes a candidate
    changes: Mapping[str, Assignments]  # to `classic`, one for each of our candidates
    resource: str  # the column of Level 2 that a candidate is meant to reduce
    underestimates: tuple[int, ...] = (1,)
    needs_throttle: bool = False
    added: Mapping[str, Assignments] = field(default_factory=dict)  # the user's candidates

    @property
    def candidates(self) -> Mapping[str, Assignments]:
        return {**self.changes, **self.added}

    def variant(self, name: str, underestimate: int = 1) -> Variant:
        changes = {} if name == BASELINE else self.candidates[name]
        settings = {**CLASSIC, **changes, "anser.estimate_scale": str(1 / underestimate)}
        return Variant(name, tuple(settings.items()), underestimate, name in self.added)

    @property
    def variants(self) -> list[Variant]:
        names = [BASELINE, *self.candidates]
        return [self.variant(name, times) for times in self.underestimates for name in names]
