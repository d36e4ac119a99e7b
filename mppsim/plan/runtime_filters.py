"""What a plan says about a runtime filter, and what became of the filter when the plan ran."""

from enum import StrEnum

import msgspec

from mppsim.filters.audit import WordCounts
from mppsim.filters.spec import FilterSpec, Reach

__all__ = ["ConsumerReport", "FilterReport", "FilterSpec", "FilterState", "FilterSummary", "Reach"]


class FilterState(StrEnum):
    """Best first: a filter that fared differently on two segments shows the worse state."""

    LOCAL = "local"
    DELIVERED = "delivered"
    CANCELLED = "cancelled"  # a producer stopped early, or a part was damaged or too large
    TIMED_OUT = "timed_out"
    ABANDONED = "abandoned"  # by the give-up rule


class ConsumerReport(msgspec.Struct, array_like=True):
    """The work of one consumer node in one process."""

    node: int
    rows_checked: int = 0
    rows_pruned: int = 0  # both count the rows of skipped blocks
    wait_ms: float = 0.0
    probe_ms: float = 0.0
    # Only under anser.audit:
    rows_unchecked: int = 0
    passed: WordCounts | None = None


class FilterReport(msgspec.Struct, array_like=True):
    """One process's share in one filter."""

    cond: int
    state: FilterState | None = None  # None if it neither made, needed nor gave up the filter
    kind: str | None = None
    keys: int = 0  # rows that its producer saw with a key that is not NULL
    filter_bytes: int = 0
    density: float | None = None
    published_at: float | None = None  # on time.monotonic()
    received_at: float | None = None
    consumers: list[ConsumerReport] = []

    def shift_clock(self, seconds: float) -> None:
        self.published_at = self.published_at and self.published_at + seconds
        self.received_at = self.received_at and self.received_at + seconds

    added: WordCounts | None = None  # only under anser.audit


class FilterSummary(msgspec.Struct, frozen=True):
    """One consumer node over all processes. After `node` come the columns of anser_last_query."""

    node: int
    cond: int
    source: str
    target: str
    kind: str | None  # None if no filter came
    state: FilterState
    keys: int
    filter_bytes: int
    wire_bytes: int
    density: float | None
    rows_checked: int
    rows_pruned: int
    wait_ms: float  # of the process that waited longest
    probe_ms: float  # of all processes together
    pickup_ms: float
    fold_ms: float
    exchange_ms: float
    plugins: str | None
    # For anser_last_audit:
    false_positives: int | None  # None unless it was audited
    rows_unchecked: int
