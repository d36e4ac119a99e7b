"""What became of a filter: as each process saw it, and over all of them."""

from enum import StrEnum

import msgspec

from mppsim.exchange.messages import Action
from mppsim.filters.audit import WordCounts


class FilterState(StrEnum):
    """Best first: a filter that fared differently on two segments shows the worse state."""

    LOCAL = "local"
    DELIVERED = "delivered"
    PARTIAL = "partial"  # some chunks never came, and all of their keys pass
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
    rows_unchecked: int = 0
    rows_skipped: int = 0
    passed: WordCounts | None = None  # only under anser.audit


class Traffic(msgspec.Struct, array_like=True):
    """The messages of one kind from one process to another."""

    sender: int
    receiver: int
    action: Action
    messages: int = 0
    bytes: int = 0


class FilterReport(msgspec.Struct, array_like=True):
    """One process's share in one filter. Times are on its port's clock."""

    cond: int
    state: FilterState | None = None  # None if it neither made, needed nor gave up the filter
    kind: str | None = None
    keys: int = 0  # rows that its producer saw with a key that is not NULL
    filter_bytes: int = 0
    density: float | None = None
    rerouted_to: str | None = None  # the topology of the data, if it is not the planned one
    published_at: float | None = None  # its first part
    folded_at: float | None = None  # its last fold
    received_at: float | None = None
    fold_seconds: float = 0.0
    sent: list[Traffic] = []
    consumers: list[ConsumerReport] = []
    added: WordCounts | None = None  # only under anser.audit

    def shift_clock(self, seconds: float) -> None:
        self.published_at = self.published_at and self.published_at + seconds
        self.folded_at = self.folded_at and self.folded_at + seconds
        self.received_at = self.received_at and self.received_at + seconds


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
    fold_ms: float  # of the process that folded longest
    exchange_ms: float
    plugins: str | None
    topology: str | None  # None if the filter stayed local
    busiest_host_bytes: int
    hops: int
    pass_name: str
    traffic: list[Traffic]  # for anser_last_hops
    # For anser_last_audit:
    false_positives: int | None  # None unless it was audited
    rows_unchecked: int
    rows_skipped: int  # those of `rows_pruned` that lay in skipped blocks
