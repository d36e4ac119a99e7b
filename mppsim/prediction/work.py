"""What a statement has to do on the target: plain data, with no times in it.

It comes from a run here (`counting`) or from another server's plan. Row counts are totals over
all processes and all loops. They count a replicated or broadcast row once. A filter may prune
other rows on the target than where they were counted: `flow` works those out.
"""

from collections.abc import Callable, Iterator
from enum import StrEnum

import msgspec
from msgspec.structs import replace

from mppsim.filters.spec import FilterSpec
from mppsim.plan.nodes import Site

Counts = dict[str, float]  # how often each priced step is taken, by the name of its price


class Kind(StrEnum):
    SCAN = "scan"
    INDEX_SCAN = "index scan"
    COMPUTE = "compute"  # tests or computes rows as they pass, or makes them from nothing
    LIMIT = "limit"
    APPEND = "append"
    # A join's inputs are the probe (outer) side, then the build (inner) side.
    HASH_JOIN = "hash join"
    NESTED_LOOP = "nested loop"
    MERGE_JOIN = "merge join"
    HASH_AGGREGATE = "hash aggregate"
    AGGREGATE = "aggregate"  # of sorted rows, or without keys
    SORT = "sort"
    WINDOW = "window"
    STORE = "store"  # keeps its input, to be read again
    GATHER = "gather"
    REDISTRIBUTE = "redistribute"
    BROADCAST = "broadcast"
    PRODUCER = "producer"
    CONSUMER = "consumer"
    UNKNOWN = "unknown"  # priced as COMPUTE, and named in the prediction's notes


MOTIONS = frozenset({Kind.GATHER, Kind.REDISTRIBUTE, Kind.BROADCAST})
JOINS = frozenset({Kind.HASH_JOIN, Kind.NESTED_LOOP, Kind.MERGE_JOIN})
AGGREGATES = frozenset({Kind.HASH_AGGREGATE, Kind.AGGREGATE})

# A plan does not show whether an index is asked for its keys in order. Half are taken not to be.
SCATTERED_LOOKUPS = 0.5


class Spread(msgspec.Struct, frozen=True):
    """The keys by which rows are hashed to segments."""

    distinct: float
    heaviest: tuple[float, ...] = ()  # the shares of the rows that the commonest keys have


class Operator(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    kind: Kind
    number: int  # unique in its `Work`
    title: str  # for people; it quotes no value
    rows: float  # that it returns
    width: float = 0.0  # bytes in such a row
    columns: int = 0
    columns_read: int = 0  # by its expressions; only an engine that stores columns pays for each
    # The stored columns that it is the first to read, from each input: their tables' rows, and how
    # many columns of each. Only an engine that stores columns pays for them.
    first_reads: tuple[tuple[tuple[float, int], ...], ...] = ()
    inputs: "tuple[Operator, ...]" = ()
    subplans: "tuple[Operator, ...]" = ()  # run by its process, before its inputs
    site: Site = Site.SEGMENTS  # where its rows are returned; of a motion, the receivers
    is_copied: bool = False  # every segment has all of its rows
    spread: Spread | None = None  # of a scan or a redistribution; None is even

    # A scan's table, or the pairs that a join's keys match, before any condition. Other operators
    # examine their inputs' rows.
    examined: float = 0.0
    per_examined: Counts = {}  # conditions and aggregates
    per_row: Counts = {}  # expressions for the rows that it returns
    loops: float = 1.0  # how often it starts, in all
    per_loop: Counts = {}  # in each process that runs it
    keys: int = 0  # columns that it hashes, groups or sorts by
    text_keys: float = 0  # how many of those are text, or are expected to be
    coded_keys: int = 0  # how many of the text ones have few values, which a dictionary can number
    key_span: float | None = None  # of a key of integers: how many values lie within its bounds
    is_ordered: bool = False  # its keys come in order, which suits the cache
    scattered: float = 1.0  # if they do not: the share that are far from the key before them
    stored_width: float = 0.0  # a scan: bytes in a row of its table
    stored_columns: float = 0  # a scan: how many columns it passes to reach the last that it reads
    table_rows: float | None = None  # an index scan, if they are known
    jumps: float = (
        0.0  # an index scan: the share of its rows that lie on another page than the last
    )
    page_reads: float | None = None  # an index scan: past the buffers, for each row and each lookup
    grouping_sets: int = 1  # an aggregate: `per_examined` counts the steps of them all
    is_shared: bool = False  # a hash join: a segment's parallel workers build one table together
    distinct_keys: float | None = None  # a sort, if they are known
    sorts_all: bool = False  # a sort: even if fewer rows are asked of it
    # In a scan or its tests: the share of the rows that lie in blocks that min/max cannot rule out.
    unskipped: float = 1.0
    is_partitioned: bool = False  # those blocks are taken as partitions, which any engine skips
    own_unskipped: float = 1.0  # a consumer: the same, by its own filter alone
    # Each process aggregates or limits on its own, and `rows` is what a single one would return.
    # At 1, rows of one group lie on segments at random; at 0, on the same one.
    partial: float | None = None
    memory_bytes: float | None = None  # that it may hold in one process; None is the default
    filter: int | None = None  # in `Work.filters`; a consumer without one lets every row pass
    join: int | None = None  # a consumer: the number of the join that would drop the same rows
    matching: float | None = None  # a consumer: the share of its input whose key has a partner
    tests: str = ""  # a consumer, for people: the columns that it tests

    @property
    def is_spread(self) -> bool:
        """Whether the segments share its rows."""
        return self.site is Site.SEGMENTS and not self.is_copied

    @property
    def input_rows(self) -> float:
        return sum(each.rows for each in self.inputs)


class FilterWork(msgspec.Struct, frozen=True):
    spec: FilterSpec  # as planned for the target
    keys: float  # distinct, over all producers
    span: float | None = None  # as `Operator.key_span`


class Work(msgspec.Struct, frozen=True):
    steps: tuple[Operator, ...]  # each runs to its end before the next begins
    filters: tuple[FilterWork, ...] = ()
    notes: tuple[str, ...] = ()  # sentences for the user: what is guessed or left out


def map_below(operator: Operator, change: Callable[[Operator], Operator]) -> Operator:
    """With each of its inputs changed, and then each of its subplans."""
    inputs = tuple(map(change, operator.inputs))
    return replace(operator, inputs=inputs, subplans=tuple(map(change, operator.subplans)))


def operators(*roots: Operator) -> Iterator[Operator]:
    """The roots and everything below them, parents first."""
    pending = list(reversed(roots))
    while pending:
        yield (current := pending.pop())
        pending.extend(reversed((*current.subplans, *current.inputs)))
