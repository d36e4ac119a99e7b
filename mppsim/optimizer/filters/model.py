"""Filters while they are being planned."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from mppsim.optimizer.costs import rank_of_test
from mppsim.optimizer.filters.walks import Reached
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Expression
from mppsim.plan.nodes import Node
from mppsim.plan.runtime_filters import Reach

# Why a node has fewer rows than its tables: by the identity of the node that removes rows, the
# share that is left. A filter tells a node nothing new about the causes that it has already met.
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
    null_safe: bool
    reach: Reach
    route: tuple[int, ...]
    producers: int
    rows: float  # that the producers read
    keys: float  # distinct among them


@dataclass(eq=False, slots=True)
class Offer:
    """A filter that may be applied directly above the node that a walk has reached."""

    filter: PlannedFilter
    reached: Reached
    key: tuple[Expression, ...]
    join: n.Join  # which would have dropped the rows
    causes: Causes  # their product is the share of the target's rows that pass
    probe_ns: float
    is_compulsory: bool = False
    saving: Saving = _NO_SAVING  # set when it is weighed
    rows_checked: float = 0.0  # set when it is taken

    @property
    def target(self) -> Node:
        return self.reached.node


@dataclass(slots=True)
class Reduction:
    """What is known to have thinned a node's rows."""

    causes: Causes = field(default_factory=dict)
    # What filters leave, by the identity of the join that they stand in for. From that join up,
    # the estimates have it already.
    early: dict[int, float] = field(default_factory=dict)

    def copy(self) -> "Reduction":
        return Reduction(dict(self.causes), dict(self.early))

    def rows(self, node: Node) -> float:
        return max(1.0, node.rows * math.prod(self.early.values()))

    def passing(self, offer: Offer) -> float:
        """The share of the remaining rows that a filter would let through."""
        return math.prod([share for why, share in offer.causes.items() if why not in self.causes])

    def rank(self, offer: Offer) -> float:
        return rank_of_test(self.passing(offer), offer.probe_ns)

    def apply(self, offer: Offer) -> None:
        join = id(offer.join)
        self.early[join] = self.early.get(join, 1.0) * self.passing(offer)
        self.causes = offer.causes | self.causes


def apportioned(share: float, causes: Causes, source: Node) -> Causes:
    """The share that passes a filter, divided among what thinned its source."""
    explained = math.prod(causes.values())
    if share >= 1:
        return {}
    if share >= explained:
        power = math.log(share) / math.log(max(explained, 1e-300))
        return {why: part**power for why, part in causes.items()}
    rest = id(_first_cause(source))
    return causes | {rest: causes.get(rest, 1.0) * share / explained}


def _first_cause(node: Node) -> Node:
    """What to blame when a source lacks keys for no known reason."""
    if type(node) is n.Join:
        return _first_cause(node.left)
    if isinstance(node, (n.Project, n.Motion, n.Aggregate, n.Window)):
        return _first_cause(node.input)
    return node
