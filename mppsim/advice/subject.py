"""What the advice needs of a statement, whether it came as SQL or as a plan."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from mppsim.bench.harness.trials import Assignments
from mppsim.prediction.result import Prediction, ratio_range

DEFAULT_ENGINE = "cloudberry"


class Ratio(NamedTuple):
    likely: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    likely: Prediction
    # A plan only bounds what its filters prune: these assume the least and the most.
    extremes: tuple[Prediction, ...] = ()
    server_settings: tuple[str, ...] = ()  # the statements that ask the plan's server for this

    @property
    def cases(self) -> tuple[Prediction, ...]:
        return self.likely, *self.extremes

    @property
    def ms(self) -> float:
        return self.likely.ms

    @property
    def low_ms(self) -> float:
        return min(case.low_ms for case in self.cases)

    @property
    def high_ms(self) -> float:
        return max(case.high_ms for case in self.cases)

    def speed_up(self, baseline: "Estimate") -> Ratio:
        """How many times as quick as `baseline` it is."""
        # If both have bounds, they are wrong about the same joins in the same direction.
        both = self.extremes and baseline.extremes
        bases = baseline.cases if both else [baseline.likely] * len(self.cases)
        lows, highs = zip(*map(ratio_range, bases, self.cases), strict=True)
        return Ratio(baseline.ms / self.ms, min(lows), max(highs))


class AsGiven(NamedTuple):
    estimate: Estimate
    measured_ms: float | None
    measurement: str  # sentences: where that time is from, and what it is good for


class Subject(Protocol):
    name: str  # for people
    line: int | None  # of its file
    sql: str
    is_plan: bool

    def setting(self, name: str) -> str:
        """Its value under the user's settings, as SHOW gives it."""

    def as_given(self) -> AsGiven: ...

    def predict(self, *layers: Assignments) -> Estimate:
        """Under the user's settings and then each of these. Raises SqlError."""
