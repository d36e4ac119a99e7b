"""Whether grouping early pays. The conditions are numbered as in doc/optimizer.md."""

import math

from mppsim.optimizer.eager.candidates import Candidate
from mppsim.optimizer.motions.distribute import partial_groups
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Expression
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tree import columns_read, outputs

_FEWEST_ROWS = 50_000  # below this, one more operator costs more than it can save
_NEARLY_ALL = 0.9
_SHRINKAGE = 3.0
_MARGIN_BEHIND_A_FILTER = 2.0
_CHEAPER_GROUPING, _DEARER_GROUPING = 0.8, 1.25
_FAR_LESS = 0.7  # to move, if that is to make up for dearer grouping


def objection(aggregate: n.Aggregate, candidate: Candidate, planning: Planning) -> str | None:
    side, estimator = candidate.side, planning.estimator
    if side.rows < _FEWEST_ROWS:
        return "it has too few rows to matter"
    groups = estimator.groups(side, candidate.key)
    if groups >= _NEARLY_ALL * side.rows:
        return "its key is unique"
    if _pays_behind_a_filter(aggregate, candidate, groups, planning):
        return None
    if _NEARLY_ALL * side.rows > aggregate.input.rows:
        return "it would read more rows there than above the join"
    if _surviving(candidate, planning) < _NEARLY_ALL:
        return "the joins would discard many of its groups, which a runtime filter does sooner"
    if side.rows >= _SHRINKAGE * groups and _multiplies_rows(candidate, planning):
        return None
    moving = _moving_ratio(aggregate, candidate, groups, planning)
    grouping = _grouping_ratio(aggregate, candidate, groups, planning)
    if grouping < _CHEAPER_GROUPING or moving < (1 if grouping < _DEARER_GROUPING else _FAR_LESS):
        return None
    return "it would not spare a join with repeated keys, a motion or a wide key enough rows"


def _key_of(join: n.Join, side: Node) -> list[Expression]:
    return [key.left if side is join.left else key.right for key in join.keys]


def _surviving(candidate: Candidate, planning: Planning) -> float:
    share = 1.0
    for join, own, other in candidate.joins:
        if own is join.left and join.kind is not JoinKind.INNER:
            share *= min(1.0, join.rows / own.rows)
        else:
            key, other_key = _key_of(join, own), _key_of(join, other)
            share *= planning.estimator.share_with_partner(own, key, other, other_key)
    return share


def _multiplies_rows(candidate: Candidate, planning: Planning) -> bool:
    """Whether some join builds a table with repeated keys; it builds the smaller input."""
    for join, own, other in candidate.joins:
        build = min(own, other, key=lambda node: node.rows)
        keys = planning.estimator.groups(build, _key_of(join, build))
        if join.kind in (JoinKind.INNER, JoinKind.LEFT) and build.rows > 2 * keys:
            return True
    return False


def _moving_ratio(
    aggregate: n.Aggregate, candidate: Candidate, groups: float, planning: Planning
) -> float:
    """The cost of moving the early groups, over that of the join's motion without them."""
    costs, width, side = planning.costs, planning.estimator.width, candidate.side
    join, _, other = candidate.joins[-1]
    if planning.segments == 1 or planning.placements(side).route(_key_of(join, side)):
        return math.inf
    partials = partial_groups(side.rows, groups, planning.segments)
    arguments = columns_read(*aggregate.calls)
    late_width = width([c for c in outputs(side) if c.id in arguments or c in candidate.key])
    early_width = width(candidate.key) + width([call.column for call in aggregate.calls])
    late = costs.redistribute(side.rows, late_width)
    if join.kind is JoinKind.INNER or side is join.left:  # the other side could be broadcast
        copied = planning.placements(other).is_copied
        late = min(late, 0 if copied else costs.broadcast(other.rows, width(outputs(other))))
    regrouping = partials * costs.prices.group_row / planning.segments
    early = costs.redistribute(partials, early_width) + regrouping
    return early / late if late else math.inf


def _grouping_ratio(
    aggregate: n.Aggregate, candidate: Candidate, groups: float, planning: Planning
) -> float:
    """The cost of grouping early and late, over that of grouping only late."""
    rows, late_ns = candidate.side.rows, planning.costs.grouping(aggregate.keys)
    partials = partial_groups(rows, groups, planning.segments)
    return (rows * planning.costs.grouping(candidate.key) + partials * late_ns) / (rows * late_ns)


def _pays_behind_a_filter(
    aggregate: n.Aggregate, candidate: Candidate, groups: float, planning: Planning
) -> bool:
    """Conditions 3 to 5 for a scan whose own join filters it first, so that every group survives.

    The scan must be placed by the early key, or each segment would have a part of each group.
    """
    side, (join, _, other) = candidate.side, candidate.joins[-1]
    if not planning.costs.counts_on_filters or join.kind is not JoinKind.INNER:
        return False
    is_placed = type(side) is n.Scan and planning.placements(side).route(candidate.key)
    if other.rows >= groups or not is_placed:
        return False
    if join.rows < _FEWEST_ROWS or _NEARLY_ALL * join.rows > aggregate.input.rows:
        return False
    costs, prices = planning.costs, planning.costs.prices
    spared_ns = prices.probe_table(other.rows) + prices.output_row + costs.grouping(aggregate.keys)
    early_ns = costs.grouping(candidate.key)
    return (1 - groups / side.rows) * spared_ns > _MARGIN_BEHIND_A_FILTER * early_ns
