"""The records that describe filters while they are being planned."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from mppsim.filters.base import Shape
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.optimizer.costs import Costs
from mppsim.optimizer.filters.walks import TracedKey
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE, Expression
from mppsim.plan.nodes import Node

# A *cause* is a node that removes rows, such as a scan with a condition. This maps the id() of each
# to its selectivity. If `date.year = 2000` reaches a fact table through two filters, both have that
# same cause, and so the second is known to prune nothing more.
Causes = dict[int, float]


class Saving(NamedTuple):
    """What one pruned row would have cost between the target and the join."""

    ns: float
    link_bytes: float


_NO_SAVING = Saving(0.0, 0.0)


@dataclass(eq=False, slots=True)
class PlannedFilter:
    source: Node  # the producer goes directly above it
    key: tuple[Expression, ...]
    rows: float  # that the producers read
    spec: FilterSpec  # without the fields that depend on its consumers
    shape: Shape | None  # estimated; None if the filter is local
    source_ns: float = 0.0  # the cost of its source, if that runs only to make this filter


# By source, key, null-safety and reach: targets that agree in these share one filter.
FilterPool = dict[tuple[int, tuple[Expression, ...], bool, Reach], PlannedFilter]


@dataclass(eq=False, slots=True)
class Candidate:
    """A filter and one of its targets. The consumer would go directly above the target."""

    filter: PlannedFilter
    traced: TracedKey  # the way down from the join to the target
    key: tuple[Expression, ...]  # in the target's columns
    join: n.Join  # that would drop the pruned rows if there were no filter
    causes: Causes  # their product is its selectivity
    probe_ns: float  # to test one row
    is_compulsory: bool = False  # under anser.filter_every_join
    saving: Saving = _NO_SAVING  # set before the gate judges it
    rows_checked: float = 0.0  # the rows that reach the consumer; set when it is chosen

    @property
    def target(self) -> Node:
        return self.traced.node


@dataclass(slots=True)
class Reduction:
    """What has already removed rows of a node: conditions, and the filters chosen so far."""

    causes: Causes = field(default_factory=dict)
    # The selectivity of the chosen filters, by the id() of their `Candidate.join`. An entry holds
    # only below that join: the row estimates above it already leave the pruned rows out.
    by_join: dict[int, float] = field(default_factory=dict)

    def copy(self) -> "Reduction":
        return Reduction(dict(self.causes), dict(self.by_join))

    def rows(self, node: Node) -> float:
        return max(1.0, node.rows * math.prod(self.by_join.values()))

    def selectivity(self, candidate: Candidate) -> float:
        """Of a filter on the remaining rows: causes that have been applied do not count again."""
        return math.prod(
            [share for cause, share in candidate.causes.items() if cause not in self.causes]
        )

    def rank(self, costs: Costs, candidate: Candidate) -> float:
        """Of several filters on one target, the highest should be tested first."""
        return costs.rank_of_test(self.selectivity(candidate), candidate.probe_ns)

    def apply(self, candidate: Candidate) -> None:
        join = id(candidate.join)
        self.by_join[join] = self.by_join.get(join, 1.0) * self.selectivity(candidate)
        self.causes = candidate.causes | self.causes


@dataclass(eq=False)
class Visit:
    """One scan in one pass of predicate transfer: it applies some filters, then makes others."""

    scan: n.Scan
    reduction: Reduction  # after `candidates`
    candidates: list[Candidate] = field(default_factory=list)  # that it applies
    forward: "Visit | None" = None  # in the backward pass, the same scan's forward visit
    filters: FilterPool = field(default_factory=dict)  # that it could make
    keeps_survivors: bool = True  # whether the table's next scan reads only the rows that passed

    @property
    def is_unfiltered(self) -> bool:
        """Whether nothing has removed any of the table's rows."""
        is_filtered = self.candidates or (self.forward and self.forward.candidates)
        return self.scan.condition == TRUE and not is_filtered

    def take(self, candidate: Candidate) -> None:
        candidate.rows_checked = self.reduction.rows(self.scan)
        self.reduction.apply(candidate)
        self.candidates.append(candidate)


def split_among_causes(share: float, causes: Causes, source: Node) -> Causes:
    """A filter's selectivity, `share`, as a product of the causes that reduced its source.

    If they explain more than the filter prunes, each is weakened. If less, the rest is put down to
    the source's main table.
    """
    explained = math.prod(causes.values())
    if share >= 1:
        return {}
    if share >= explained:
        power = math.log(share) / math.log(max(explained, 1e-300))
        return {cause: own**power for cause, own in causes.items()}
    rest = id(_main_table(source))
    return causes | {rest: causes.get(rest, 1.0) * share / explained}


def _main_table(node: Node) -> Node:
    """The node, usually a scan, at the bottom of the probe sides."""
    if type(node) is n.Join:
        return _main_table(node.left)
    if isinstance(node, (n.Project, n.Motion, n.Aggregate, n.Window)):
        return _main_table(node.input)
    return node
