"""Filters while they are being planned."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from mppsim.filters.base import Shape
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.optimizer.costs import Costs
from mppsim.optimizer.filters.walks import Reached
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE, Expression
from mppsim.plan.nodes import Node

# Why a node has fewer rows than its tables. A *cause* is a node that removes rows, such as a scan
# with a condition; this maps its id() to its selectivity. Keeping causes apart stops one condition
# from being counted twice, when it reaches a scan through two filters.
Causes = dict[int, float]


class Saving(NamedTuple):
    """What one dropped row would have cost on its way to the join."""

    ns: float
    link_bytes: float


_NO_SAVING = Saving(0.0, 0.0)


@dataclass(eq=False, slots=True)
class PlannedFilter:
    source: Node  # the producer goes directly above it
    key: tuple[Expression, ...]
    rows: float  # that the producers read
    spec: FilterSpec  # as far as it is known before the filter's consumers are
    shape: Shape | None  # that it is expected to have, if it is exchanged
    source_ns: float = 0.0  # to run its source, if that runs for no other purpose


# By source, key, null-safety and reach: targets that agree in these share one filter.
FilterPool = dict[tuple[int, tuple[Expression, ...], bool, Reach], PlannedFilter]


@dataclass(eq=False, slots=True)
class Candidate:
    """A filter that may be applied directly above the node that a walk has reached."""

    filter: PlannedFilter
    reached: Reached
    key: tuple[Expression, ...]
    join: n.Join  # which would have dropped the rows
    causes: Causes  # their product is the share of the target's rows that pass
    probe_ns: float
    is_compulsory: bool = False  # under anser.filter_every_join
    saving: Saving = _NO_SAVING  # set when it is weighed
    rows_checked: float = 0.0  # set when it is taken

    @property
    def target(self) -> Node:
        return self.reached.node


@dataclass(slots=True)
class Reduction:
    """What has already removed rows of a node: conditions, and the filters chosen so far."""

    causes: Causes = field(default_factory=dict)
    # The selectivity of filters, by the id() of the join that would have dropped the same rows.
    # An entry is removed at that join, since the estimates above it include its effect.
    by_join: dict[int, float] = field(default_factory=dict)

    def copy(self) -> "Reduction":
        return Reduction(dict(self.causes), dict(self.by_join))

    def rows(self, node: Node) -> float:
        return max(1.0, node.rows * math.prod(self.by_join.values()))

    def passing(self, candidate: Candidate) -> float:
        """The share of the remaining rows that a filter would let through."""
        return math.prod(
            [share for why, share in candidate.causes.items() if why not in self.causes]
        )

    def rank(self, costs: Costs, candidate: Candidate) -> float:
        return costs.rank_of_test(self.passing(candidate), candidate.probe_ns)

    def apply(self, candidate: Candidate) -> None:
        join = id(candidate.join)
        self.by_join[join] = self.by_join.get(join, 1.0) * self.passing(candidate)
        self.causes = candidate.causes | self.causes


@dataclass(eq=False)
class Visit:
    """One scan's turn in one pass of predicate transfer."""

    scan: n.Scan
    reduction: Reduction  # after `candidates`
    candidates: list[Candidate] = field(default_factory=list)  # that it applies
    earlier: "Visit | None" = None  # the same scan's turn in the forward pass
    filters: FilterPool = field(default_factory=dict)  # that it could make
    keeps_survivors: bool = True  # for the table's next scan

    @property
    def is_whole(self) -> bool:
        """Whether nothing has removed any of the table's rows."""
        is_filtered = self.candidates or (self.earlier and self.earlier.candidates)
        return self.scan.condition == TRUE and not is_filtered

    def take(self, candidate: Candidate) -> None:
        candidate.rows_checked = self.reduction.rows(self.scan)
        self.reduction.apply(candidate)
        self.candidates.append(candidate)


def split_among_causes(share: float, causes: Causes, source: Node) -> Causes:
    """A filter's selectivity, `share`, divided among the causes that reduced its source."""
    explained = math.prod(causes.values())
    if share >= 1:
        return {}
    if share >= explained:
        power = math.log(share) / math.log(max(explained, 1e-300))
        return {why: part**power for why, part in causes.items()}
    rest = id(_first_cause(source))
    return causes | {rest: causes.get(rest, 1.0) * share / explained}


def _first_cause(node: Node) -> Node:
    """The node that stands as the cause if no condition explains why a source has few keys."""
    if type(node) is n.Join:
        return _first_cause(node.left)
    if isinstance(node, (n.Project, n.Motion, n.Aggregate, n.Window)):
        return _first_cause(node.input)
    return node
