"""What an experiment consists of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from mppsim.bench.harness import session
from mppsim.bench.harness.trials import Assignments
from mppsim.cluster.connection import Connection
from mppsim.experiments.scope import CLUSTERS, Cluster, Scope

# Anser has no cost gate, makes one filter for a join, and folds it on the coordinator.
CLASSIC = {
    "anser.profile": "classic",
    "anser.cost_gate": "off",
    "anser.transfer": "off",
    "anser.topology": "star",
}


class Variant(NamedTuple):
    name: str
    changes: tuple[tuple[str, str], ...]
    underestimate: int = 1  # the build side has so many times the keys that were estimated

    @classmethod
    def of(cls, name: str, settings: Assignments, underestimate: int = 1) -> "Variant":
        return cls(name, tuple(settings.items()), underestimate)

    @property
    def settings(self) -> Assignments:
        # A filter that is merely slow must not be given up for that.
        own = {"anser.timeout_ms": "600000", "anser.estimate_scale": str(1 / self.underestimate)}
        return own | dict(self.changes)


NO_FILTER = Variant.of(session.NO_FILTER, session.FILTERS_OFF)


class Tables(Protocol):
    def hold(self, loader: Connection) -> None:
        """Make them in the loader's schema."""


@dataclass(frozen=True)
class Case:
    """One query of Level 2. Its first column counts the rows of its join."""

    name: str
    factors: Mapping[str, object]  # what a planner knows of it, and so can make a condition of
    tables: Tables
    sql: str
    settings: Assignments
    is_timed: bool  # here; every case is predicted
    probe_rows: int = 0  # if one filter tests them all


@dataclass(frozen=True)
class Task:
    name: str
    changes: Mapping[str, Assignments]  # to the baseline, one for each of our candidates
    cases: Callable[[Scope], Sequence[Case]]
    plot_rows: tuple[str, ...]  # the factors that a row of its plot stands for
    setting: str = ""  # a plug-in for this setting becomes a candidate
    baseline: str = "classic"
    base: Assignments = field(default_factory=lambda: CLASSIC)
    aids: Mapping[str, Assignments] = field(default_factory=dict)  # studied, but not judged
    added: Mapping[str, Assignments] = field(default_factory=dict)  # the user's candidates
    under_added: Assignments = field(default_factory=dict)  # what those are changes to
    underestimates: tuple[int, ...] = (1,)
    clusters: tuple[Cluster, ...] = CLUSTERS
    suites: tuple[str, ...] = ("tpcds",)  # for Level 3
    # Prices within an exchange that its candidates differ by. A prediction's range treats the
    # exchange as a whole, so `pricing` varies these itself.
    rests_on: tuple[str, ...] = ()
    moves_filters: bool = False  # so that its variants cannot be priced on one another's plans

    @property
    def candidates(self) -> Mapping[str, Assignments]:
        return {**self.changes, **self.added}

    def variant(self, name: str, underestimate: int = 1) -> Variant:
        changes = {self.baseline: {}, **self.candidates, **self.aids}[name]
        return Variant.of(name, {**self.base, **changes}, underestimate)

    @property
    def variants(self) -> list[Variant]:
        names = [self.baseline, *self.candidates, *self.aids]
        own = [self.variant(name, times) for times in self.underestimates for name in names]
        return [NO_FILTER, *own]
