"""The decision rule of Anser's experiments, applied to measured times."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

LEAST_GAIN = 0.05  # in at least one workload class
MOST_LOSS = 0.02  # in any
LEAST_SCALE = 100  # of TPC data that counts as evidence
LEAST_RUNS = 5  # after the one that is discarded


@dataclass(frozen=True)
class Comparison:
    """One workload class: the times of the baseline's runs and of the variant's."""

    name: str
    baseline: Sequence[float]
    variant: Sequence[float]

    @property
    def ratio(self) -> float:
        return median(self.variant) / median(self.baseline)

    @property
    def is_measurable(self) -> bool:
        """Whether the medians are further apart than the wider of the min-max spreads."""
        if min(len(self.baseline), len(self.variant)) < 2:
            return False  # one run has no spread to compare with
        spread = max(max(times) - min(times) for times in (self.baseline, self.variant))
        return abs(median(self.variant) - median(self.baseline)) > spread

    @property
    def gains(self) -> bool:
        return self.is_measurable and self.ratio <= 1 - LEAST_GAIN

    @property
    def regresses(self) -> bool:
        return self.is_measurable and self.ratio > 1 + MOST_LOSS

    @property
    def change(self) -> str:
        """In percent. A tilde stands for "no measurable difference"."""
        return f"{'' if self.is_measurable else '≈ '}{self.ratio - 1:+.1%}"


@dataclass(frozen=True)
class Verdict:
    comparisons: Sequence[Comparison]

    @property
    def gains(self) -> list[Comparison]:
        """The best first."""
        return sorted((c for c in self.comparisons if c.gains), key=lambda c: c.ratio)

    @property
    def regressions(self) -> list[Comparison]:
        """The worst first."""
        return sorted((c for c in self.comparisons if c.regresses), key=lambda c: -c.ratio)

    @property
    def adopts(self) -> bool:
        return bool(self.gains) and not self.regressions

    @property
    def reason(self) -> str:
        gains = _tally(self.gains, f"by {LEAST_GAIN:.0%} or more", "most")
        losses = _tally(self.regressions, f"by over {MOST_LOSS:.0%}", "worst")
        return f"of {len(self.comparisons)} classes, it speeds up {gains} and slows {losses}"


def _tally(found: Sequence[Comparison], threshold: str, extreme: str) -> str:
    if not found:
        return f"none {threshold}"
    return f"{len(found)} {threshold} ({extreme}: {found[0].name}, {found[0].change})"
