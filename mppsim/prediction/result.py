"""A prediction, as plain data. Times are in milliseconds of the statement's execution."""

import math

import msgspec

from mppsim.exchange.reports import FilterState
from mppsim.plan.stand_ins import CAVEAT
from mppsim.prediction.work import Work

STAND_INS = f"The rows of {{}} are {CAVEAT}."


class OperatorOutcome(msgspec.Struct, frozen=True):
    rows: float  # over all processes, with false positives; a copied row counts once
    cpu_ms: float  # in its busiest process
    critical_ms: float  # its share of the statement's time


class FilterOutcome(msgspec.Struct, frozen=True):
    """One consumer."""

    number: int  # of its operator
    cond: int
    source: str
    target: str
    kind: str
    state: FilterState
    keys: float
    filter_bytes: int
    false_positive_rate: float
    rows_checked: float
    rows_pruned: float
    topology: str | None  # None if it stays local
    exchange_ms: float
    link_bytes: float


class Span(msgspec.Struct, frozen=True):
    """A pipeline, or a filter's exchange, on the timeline."""

    title: str
    lane: str  # the slice in which it starts, or the filter
    start_ms: float
    end_ms: float
    bound_by: str  # "processor", "cores", "link", "coordinator" or "latency"
    is_critical: bool
    operators: tuple[int, ...]
    is_exchange: bool = False


class Prediction(msgspec.Struct, frozen=True):
    target: str  # for people: the engine and the cluster
    ms: float
    low_ms: float
    high_ms: float
    link_bytes: float
    operators: dict[int, OperatorOutcome]  # by number
    filters: tuple[FilterOutcome, ...]
    timeline: tuple[Span, ...]
    ms_by_price: dict[str, float]  # adds up to `ms`; "link" is time on the network
    # For each of those, and for the "model" itself: the logarithm of the factor it may be off by.
    doubts: dict[str, float]
    notes: tuple[str, ...]  # sentences: what the model does not know
    work: Work


def range_factor(ms_by_price: dict[str, float], doubts: dict[str, float]) -> float:
    """How many times too high or low a prediction may be. Prices err independently."""
    total = sum(ms_by_price.values()) or 1.0
    errors = [ms / total * doubts[name] for name, ms in ms_by_price.items()]
    return math.exp(math.hypot(doubts["model"], *errors))


def ratio_range(one: Prediction, other: Prediction) -> tuple[float, float]:
    """The range of `one.ms / other.ms`. A wrong price moves both, so it is narrower than theirs."""
    ratio, factor = one.ms / other.ms, math.exp(math.hypot(*ratio_doubts(one, other).values()))
    return ratio / factor, ratio * factor


def ratio_doubts(one: Prediction, other: Prediction) -> dict[str, float]:
    """For each price and the model: the logarithm of the factor by which it may move that ratio."""
    doubts = one.doubts | other.doubts
    model = doubts.pop("model")
    shifts = {
        name: one.ms_by_price.get(name, 0) / one.ms - other.ms_by_price.get(name, 0) / other.ms
        for name in doubts
    }
    # The model's own error counts as far as the two spend their time differently.
    unlike = min(max(abs(math.log(one.ms / other.ms)), sum(map(abs, shifts.values())) / 2), 1.0)
    return {name: abs(shift) * doubts[name] for name, shift in shifts.items()} | {
        "model": model * unlike
    }
