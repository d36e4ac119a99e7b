"""The authors' decision rule, applied to predicted ratios that each have a range.

A *class* is a row with the `ratio` of a candidate's time to the baseline's, its `low` and `high`
ends, and the factors that a planner would know of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.verdict import LEAST_GAIN, MOST_LOSS
from mppsim.experiments.journal import distinct

ADOPT, CONDITIONAL, REJECT = "Adopt", "Adopt with conditions", "Reject"
FACTORS = (
    *("build_keys", "planned_bytes", "segments", "gbit", "rows", "match_percent"),
    *("form", "depth", "kept_percent", "motions"),
)


def gains(row: Row, end: str = "ratio") -> bool:
    return bool(row[end] <= 1 - LEAST_GAIN)


def regresses(row: Row, end: str = "ratio") -> bool:
    return bool(row[end] > 1 + MOST_LOSS)


@dataclass(frozen=True)
class Decision:
    word: str
    factor: str = ""  # with conditions: the rule holds where this has one of `values`
    values: Sequence[object] = ()

    def covers(self, row: Row) -> bool:
        """A suite has no value for most factors, and so is covered by any condition on them."""
        return self.word != REJECT and (self.factor not in row or row[self.factor] in self.values)


def decide(classes: Sequence[Row], end: str = "ratio") -> Decision:
    """A condition is one factor's lowest or highest values, under which no class regresses."""
    if _adopts(classes, end):
        return Decision(ADOPT)
    best, most_gains = Decision(REJECT), 0
    for factor in FACTORS:
        known = [row for row in classes if factor in row]
        values = sorted(distinct(known, factor))
        harmless = set(values) - {row[factor] for row in known if regresses(row, end)}
        for way in (values, values[::-1]):
            safe = sorted(takewhile(harmless.__contains__, way))
            decision = Decision(CONDITIONAL, factor, safe)
            covered = list(filter(decision.covers, classes))
            count = sum(gains(row, end) for row in covered)
            if safe and _adopts(covered, end) and count > most_gains:
                best, most_gains = decision, count
    return best


def deciding_class(decision: Decision, classes: Sequence[Row]) -> Row | None:
    """The class whose range does most to overturn the decision. None if it holds regardless."""
    if decision.word != REJECT:
        covered = list(filter(decision.covers, classes))
        if _adopts(covered, "high"):
            return None
        worst = max(covered, key=lambda row: row["high"])
        return worst if regresses(worst, "high") else min(covered, key=lambda row: row["ratio"])
    hopeful = decide(classes, "low")
    if hopeful.word == REJECT:
        return None
    covered = list(filter(hopeful.covers, classes))
    worst = max(covered, key=lambda row: row["ratio"])
    return worst if regresses(worst) else min(covered, key=lambda row: row["low"])


def _adopts(classes: Sequence[Row], end: str) -> bool:
    return any(gains(c, end) for c in classes) and not any(regresses(c, end) for c in classes)
