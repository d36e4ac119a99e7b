"""Plan nodes. One family serves from binding to execution; each says when it may appear."""

from enum import StrEnum
from typing import final

import msgspec

from mppsim.columns.types import Scalar
from mppsim.filters.spec import FilterSpec
from mppsim.plan.expressions import TRUE, Column, Expression, predicate
from mppsim.plan.row_rules import PartitionLevel


class _Part(msgspec.Struct, frozen=True, array_like=True):
    pass


class _Node(msgspec.Struct, frozen=True, tag=True, kw_only=True, omit_defaults=True):
    rows: float = 0.0  # estimated, over all segments
    cost: float = 0.0  # estimated milliseconds, with its inputs; set in a finished plan
    number: int = 0  # unique in a finished plan; names the node in messages and measurements


@final
class Scan(_Node, frozen=True):
    table: int  # oid
    name: str
    alias: str
    columns: tuple[Column, ...]  # what the node returns and what `condition` reads
    positions: tuple[int, ...]  # in the table, of each of `columns`
    condition: Expression = TRUE
    # Scans with one slot read one table in turn. Each starts from the rows that the last one and
    # the consumers directly above it let through, so only the first applies `condition`.
    slot: int | None = None
    filters_first: int = 0  # so many of the consumers directly above it go before `condition`
    partitions: tuple[PartitionLevel, ...] = ()


class RemoteDefinition(_Part, frozen=True):
    table: str
    catalog_query: str
    digests: tuple[tuple[str, str], ...]  # the name and the digest of each column that is read


@final
class RemoteScan(_Node, frozen=True):
    """The rows of a query that an attached database runs."""

    source: str
    table: str  # its name, if the query is a scan of one table
    columns: tuple[Column, ...]
    queries: tuple[str, ...]  # for the first segment, or a share of the rows for each
    origins: tuple[str, ...] = ()  # for errors: the remote columns that each column comes from
    definitions: tuple[RemoteDefinition, ...] = ()  # that the queries were written for


@final
class Values(_Node, frozen=True):
    """Rows of expressions that read no column of their own. With no rows, an empty relation."""

    columns: tuple[Column, ...]
    values: tuple[tuple[Expression, ...], ...]


@final
class Series(_Node, frozen=True):
    """generate_series, once for each input row, whose columns it repeats."""

    input: "Node"
    column: Column
    start: Expression
    stop: Expression
    step: Expression
    split: bool = False  # every segment has the same input and makes a share of each series


@final
class Filter(_Node, frozen=True):
    input: "Node"
    condition: Expression


@final
class Project(_Node, frozen=True):
    """Returns only `columns`. One that is passed through keeps its id and is its own expression."""

    input: "Node"
    columns: tuple[Column, ...]
    expressions: tuple[Expression, ...]


class JoinKind(StrEnum):
    INNER = "inner"
    LEFT = "left"
    RIGHT = "right"
    FULL = "full"
    SEMI = "semi"  # left rows with a partner
    ANTI = "anti"  # left rows without one
    RIGHT_SEMI = "right semi"
    RIGHT_ANTI = "right anti"
    SINGLE = "single"  # LEFT, but a second partner is an error
    MARK = "mark"  # every left row, and in `mark` whether it has a partner; never NULL


class Closing(StrEnum):
    """The cycle that an inner join closes; see `plan.cycles`."""

    TRIANGLE = "triangle"  # its left input is a join that runs as part of it
    SQUARE = "square"  # both are


class JoinKey(_Part, frozen=True):
    left: Expression
    right: Expression
    null_safe: bool = False  # NULL matches NULL

    @property
    def equality(self) -> Expression:
        return predicate("not_distinct" if self.null_safe else "=", self.left, self.right)


@final
class Join(_Node, frozen=True):
    """The right input is built into a table first, then the left one probes it.

    Partners agree on all `keys` and meet `condition`. Without keys every pair is tried, or with
    `arms` every pair that agrees on the keys of one of them.
    """

    kind: JoinKind
    left: "Node"
    right: "Node"
    keys: tuple[JoinKey, ...] = ()
    condition: Expression = TRUE
    mark: Column | None = None
    needed: tuple[Column, ...] | None = None  # if set, the only columns that it returns
    arms: tuple[tuple[JoinKey, ...], ...] = ()  # parts of `condition`; set with the motions
    closes: Closing | None = None


class ApplyKind(StrEnum):
    INNER = "inner"  # LATERAL
    LEFT = "left"  # LEFT JOIN LATERAL
    SCALAR = "scalar"  # adds the subquery's columns: NULL if it has no row, an error if several
    EXISTS = "exists"  # adds `mark`
    ANY = "any"  # adds `mark`: the three-valued OR of `condition` over the subquery's rows


@final
class Apply(_Node, frozen=True):
    """A subquery that may read the columns of `input`. Decorrelation removes it."""

    kind: ApplyKind
    input: "Node"
    subquery: "Node"
    condition: Expression = TRUE
    mark: Column | None = None
    guard: Expression = TRUE  # where it is not true, as in a CASE arm not taken, nothing may fail


class SortKey(_Part, frozen=True):
    column: Column
    descending: bool = False
    nulls_first: bool = False


class AggregateCall(_Part, frozen=True):
    """The optimizer reduces every aggregate to these, without `distinct`:

    count                                no argument, or one
    sum, min, max, bool_and, bool_or, bit_and, bit_or, any_value
                                         one argument; sum accumulates in the column's type
    comoment(x, y, weight)               sum of weight * (x - mean x) * (y - mean y), in doubles
    string_agg(value, separator)         in `order`
    percentile_cont(fraction), percentile_disc(fraction), mode()    of the one key in `order`
    """

    column: Column
    function: str
    args: tuple[Expression, ...]
    distinct: bool = False
    filter: Expression = TRUE
    order: tuple[SortKey, ...] = ()


class Phase(StrEnum):
    WHOLE = "whole"
    PARTIAL = "partial"  # may return a group more than once
    FINAL = "final"


@final
class Aggregate(_Node, frozen=True):
    """Returns `keys`, under the ids they came with, then the calls. No keys give one row."""

    input: "Node"
    keys: tuple[Column, ...]
    calls: tuple[AggregateCall, ...]
    phase: Phase = Phase.WHOLE


@final
class GroupingSets(_Node, frozen=True):
    """An aggregate for each of `sets`. The optimizer rewrites it into other nodes."""

    input: "Node"
    keys: tuple[Column, ...]
    outputs: tuple[Column, ...]  # one for each key; NULL in the sets that lack it
    sets: tuple[tuple[int, ...], ...]  # positions in `keys`
    set_number: Column  # integer position in `sets`
    calls: tuple[AggregateCall, ...]


@final
class Expand(_Node, frozen=True):
    """Returns each input row once for each projection."""

    input: "Node"
    columns: tuple[Column, ...]
    projections: tuple[tuple[Expression, ...], ...]


class FrameUnit(StrEnum):
    ROWS = "rows"
    RANGE = "range"
    GROUPS = "groups"


class FrameBound(_Part, frozen=True):
    """The current row if `direction` is 0, else preceding (-1) or following (1)."""

    direction: int
    # None is unbounded. ROWS and GROUPS: a bigint distance. RANGE: an expression of the row that
    # gives the order key's value at the bound.
    offset: Expression | None = None


class Frame(_Part, frozen=True):
    unit: FrameUnit = FrameUnit.RANGE
    start: FrameBound = FrameBound(-1)
    end: FrameBound = FrameBound(0)
    exclude: str = ""  # or "current row", "group", "ties"


class WindowCall(_Part, frozen=True):
    """A ranking or value function, or an aggregate as in `AggregateCall`."""

    column: Column
    function: str
    args: tuple[Expression, ...]
    frame: Frame = Frame()
    filter: Expression = TRUE


@final
class Window(_Node, frozen=True):
    input: "Node"
    partition: tuple[Column, ...]
    order: tuple[SortKey, ...]
    calls: tuple[WindowCall, ...]


@final
class Sort(_Node, frozen=True):
    input: "Node"
    keys: tuple[SortKey, ...]
    limit: int | None = None  # only so many first rows are wanted


@final
class Limit(_Node, frozen=True):
    input: "Node"
    count: Expression  # bigints that read no column; NULL means none
    offset: Expression


@final
class Append(_Node, frozen=True):
    """UNION ALL. Each input's `sources` become `columns`, by position."""

    inputs: "tuple[Node, ...]"
    columns: tuple[Column, ...]
    sources: tuple[tuple[Column, ...], ...]


@final
class SharedScan(_Node, frozen=True):
    """Reads this process's rows of a `Share` step, whose `sources` become `columns`."""

    share: int
    alias: str
    columns: tuple[Column, ...]
    sources: tuple[Column, ...]


class MotionKind(StrEnum):
    GATHER = "Gather"  # to the coordinator
    REDISTRIBUTE = "Redistribute"  # by the hash of `keys`; in turn if there are none
    BROADCAST = "Broadcast"  # to every segment
    EXPLICIT = "Explicit Redistribute"  # to the segment whose number is the one key
    ANNOUNCE = "Announce"  # to every segment and the coordinator


class Site(StrEnum):
    """Which processes run a slice."""

    COORDINATOR = "coordinator"
    SEGMENTS = "segments"
    ONE_SEGMENT = "one segment"  # the input is replicated, or all on the segment of `Plan.key`


@final
class Motion(_Node, frozen=True):
    """Rows of one sender keep their order."""

    kind: MotionKind
    input: "Node"
    senders: Site
    columns: tuple[Column, ...]
    keys: tuple[Expression, ...] = ()
    # Rows whose key has one of these hash words go to the segments in turn, or else to all.
    busy: tuple[int, ...] = ()
    copies_busy: bool = False


@final
class FilterProducer(_Node, frozen=True):
    """Passes its rows on, and makes a runtime filter of their keys when they end."""

    input: "Node"
    spec: FilterSpec
    keys: tuple[Expression, ...]


@final
class FilterConsumer(_Node, frozen=True):
    """Waits for a runtime filter and drops rows that it rules out. May drop none."""

    input: "Node"
    spec: FilterSpec
    keys: tuple[Expression, ...]
    target: str  # for people: what is filtered
    rows_in: float = 0.0  # estimated; its input's `rows` are those left after all its consumers


@final
class Share(_Node, frozen=True):
    """A step that keeps its input's rows, where they are, for `SharedScan`."""

    input: "Node"
    share: int
    name: str


@final
class SetParameters(_Node, frozen=True):
    """A step that every process runs: an uncorrelated scalar subquery."""

    input: "Node"
    columns: tuple[Column, ...]
    parameters: tuple[int, ...]  # NULL if there is no row; an error if there are several


@final
class Insert(_Node, frozen=True):
    """A step that stores each row on the segment that it has reached."""

    input: "Node"
    table: int
    name: str
    columns: tuple[Column, ...]  # in the table's order and of its types


@final
class Delete(_Node, frozen=True):
    """A step that removes rows, each of which has reached the segment that stores it."""

    input: "Node"
    table: int
    name: str
    row_id: Column


AnyCall = AggregateCall | WindowCall
FilterNode = FilterProducer | FilterConsumer
StepRoot = Share | SetParameters | Insert | Delete  # only ever the top of a step
Logical = Apply | GroupingSets  # the optimizer rewrites these into other nodes
Auxiliary = FilterNode | StepRoot | Logical  # most passes never meet these, or pass through them

# A function that must handle every node ends in `assert_never`, or assigns the node to a variable
# whose type lists those that take its default branch. Either way mypy names it for a new node.
Node = (
    Scan
    | RemoteScan
    | Values
    | Series
    | Filter
    | Project
    | Join
    | Aggregate
    | Expand
    | Window
    | Sort
    | Limit
    | Append
    | SharedScan
    | Motion
    | Auxiliary
)


class Step(_Part, frozen=True):
    """A tree that runs to its end before the next begins. The last one's rows are the result."""

    root: Node
    site: Site | None  # of the top slice; None is every process


class Plan(msgspec.Struct, frozen=True):
    """A finished plan."""

    steps: tuple[Step, ...]
    columns: tuple[Column, ...]  # of the result, in order
    labels: dict[int, str] = {}  # for EXPLAIN: column names by id
    notes: tuple[str, ...] = ()  # for EXPLAIN VERBOSE: what the optimizer refused, and why
    segments: int = 1
    filters: tuple[FilterSpec, ...] = ()  # every runtime filter, in the order of their numbers
    key: tuple[Expression, ...] = ()  # if any, only the segment of this distribution key runs it


Parameters = dict[int, Scalar]
