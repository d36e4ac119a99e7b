"""The cheapest way to bring a join's partners together, and which input to build."""

import math
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from mppsim.optimizer.arms import keys_of_arms
from mppsim.optimizer.motions.busy_keys import BusyKeys, busy_keys
from mppsim.optimizer.motions.mover import Mover
from mppsim.optimizer.motions.transferred import Size, sizes_as_build_side
from mppsim.optimizer.placement import Placement, Where
from mppsim.optimizer.planning import Planning
from mppsim.plan.build import MIRRORED, mirrored
from mppsim.plan.expressions import TRUE, Expression
from mppsim.plan.nodes import Join, JoinKind, MotionKind, Node
from mppsim.plan.tree import LEFT_ONLY, outputs_among

# With so many values for each segment, one column spreads rows as evenly as the whole key.
_VALUES_FOR_AN_EVEN_SPREAD = 200
_DROPS_UNMATCHED = (JoinKind.INNER, JoinKind.SEMI)


class _Action(Enum):
    STAY = auto()
    HASH = auto()
    COPY = auto()
    GATHER = auto()
    # As HASH, but for the rows of busy keys: one input deals those out, and the other copies them.
    DEAL_BUSY = auto()
    COPY_BUSY = auto()


# Looking a member up in its class costs more than most of the formulas below.
_STAY, _HASH, _COPY, _GATHER, _DEAL_BUSY, _COPY_BUSY = _Action
_SPREADING = (_DEAL_BUSY, _COPY_BUSY)


class _Input(Struct, frozen=True):
    node: Node
    placement: Placement
    key: list[Expression]
    width: float
    sizes: list[Size]  # that it could have if it were built


class _Meeting(Struct, frozen=True):
    left: _Action
    right: _Action
    route: tuple[int, ...] = ()  # positions of the keys that HASH goes by
    busy: BusyKeys = BusyKeys()  # among the keys that place the rows


def even_subset(key: Sequence[Expression], planning: Planning) -> tuple[int, ...]:
    """Which parts of a key to hash. The fewer, the more later steps find their rows in place."""
    sizes = [planning.estimator.domain(part).size for part in key]
    if max(sizes) >= _VALUES_FOR_AN_EVEN_SPREAD * planning.segments:
        return (sizes.index(max(sizes)),)
    return tuple(range(len(key)))


class Regrouping(NamedTuple):
    """An aggregate above the join must move the rows again, unless part of `key` places them."""

    key: Sequence[Expression]
    cost: float


def distribute_join(
    join: Join, wanted: set[int], mover: Mover, planning: Planning, later: Regrouping | None = None
) -> Join:
    """`wanted`: the columns of the inputs that the join reads or returns."""

    def describe(node: Node, key: list[Expression], left: bool) -> _Input:
        width = planning.estimator.width(outputs_among(node, wanted))
        sizes = sizes_as_build_side(join, left, planning)
        return _Input(node, planning.placements(node), key, max(width, 1.0), sizes)

    left = describe(join.left, [key.left for key in join.keys], True)
    right = describe(join.right, [key.right for key in join.keys], False)
    join = _with_arms(join, planning)
    may_swap = join.kind in MIRRORED and planning.settings.optimizer_join_order != "query"

    def cheapest(meetings: Iterable[_Meeting]) -> tuple[_Meeting, bool]:
        least, best = math.inf, None
        for each in meetings:
            moves_again = later and not _is_placed_by(later.key, join, each, left, right)
            for swaps in (False, True) if may_swap else (False,):
                for rows, cost in (left if swaps else right).sizes:
                    cost += _cost(join, left, right, each, swaps, rows, planning)
                    cost += later.cost if later and moves_again else 0.0
                    if best is None or cost < least:
                        least, best = cost, (each, swaps)
        assert best is not None
        return best

    def with_busy_keys(meeting: _Meeting) -> _Meeting:
        return replace(meeting, busy=busy_keys(join, _placing_keys(meeting, left, right), planning))

    meetings = list(_meetings(join, left, right, planning))
    meeting, swaps = cheapest(meetings)
    is_forced = planning.settings.enable_busy_key_spread == "force"
    if is_forced or with_busy_keys(meeting).busy.words:
        meetings = list(map(with_busy_keys, meetings))
        spreading = [way for each in meetings for way in _spreading(join, each)]
        meeting, swaps = cheapest(spreading if spreading and is_forced else meetings + spreading)
    join = replace(
        join,
        left=_carry_out(meeting.left, meeting, left, wanted, mover),
        right=_carry_out(meeting.right, meeting, right, wanted, mover),
    )
    return _with_arms(mirrored(join), planning) if swaps else join


def _with_arms(join: Join, planning: Planning) -> Join:
    if join.keys or not planning.settings.enable_or_join:
        return join
    right_ids = planning.estimator.column_ids(join.right)
    return replace(join, arms=keys_of_arms(join.condition, right_ids))


def _meetings(join: Join, left: _Input, right: _Input, planning: Planning) -> Iterator[_Meeting]:
    """The legal ways. An input may be copied only if its rows need a partner to be returned."""
    places = {left.placement.where, right.placement.where}
    if Where.COORDINATOR in places or (join.kind is JoinKind.FULL and not join.keys):
        yield _Meeting(_GATHER, _GATHER)
    elif Where.SPREAD not in places or planning.segments == 1:
        yield _Meeting(_STAY, _STAY)
        return
    if Where.SPREAD not in places:
        return
    if join.keys:
        for route in _routes(left, right, planning):
            yield _Meeting(_HASH, _HASH, route)
    may_broadcast = planning.costs.may_broadcast or not join.keys
    if join.kind is not JoinKind.FULL and left.placement.where is Where.SPREAD:
        if may_broadcast or right.placement.is_copied:
            yield _Meeting(_STAY, _COPY)
    elif not join.keys and join.kind is not JoinKind.INNER:
        yield _Meeting(_GATHER, _GATHER)
    may_copy_left = join.kind is JoinKind.INNER and (may_broadcast or left.placement.is_copied)
    if may_copy_left and right.placement.where is Where.SPREAD:
        yield _Meeting(_COPY, _STAY)


def _placing_keys(meeting: _Meeting, left: _Input, right: _Input) -> tuple[int, ...]:
    """The positions of the keys that decide on which segment a pair is made."""
    if _COPY not in (meeting.left, meeting.right):
        return meeting.route
    staying = left if meeting.left is _STAY else right
    return staying.placement.route(staying.key)


def _is_placed_by(
    key: Sequence[Expression], join: Join, meeting: _Meeting, left: _Input, right: _Input
) -> bool:
    """Whether an inner join's rows with equal `key` come out in one process."""
    partners = [(pair.left, pair.right) for pair in join.keys]
    equal = [*key, *[part for pair in partners if not set(pair).isdisjoint(key) for part in pair]]
    if meeting.left is _HASH:
        return all(left.key[at] in equal for at in meeting.route)
    staying = [
        side for side, action in ((left, meeting.left), (right, meeting.right)) if action is _STAY
    ]
    return any(side.placement.route(equal) for side in staying)


def _spreading(join: Join, meeting: _Meeting) -> Iterator[_Meeting]:
    """The ways to spread its busy keys. As for a broadcast, a copied row must need a partner."""
    if meeting.route and meeting.busy.words and join.kind is not JoinKind.FULL:
        busy = meeting.busy._replace(delay=0.0)
        yield _Meeting(_DEAL_BUSY, _COPY_BUSY, meeting.route, busy)
        if join.kind is JoinKind.INNER:
            yield _Meeting(_COPY_BUSY, _DEAL_BUSY, meeting.route, busy)


def _routes(left: _Input, right: _Input, planning: Planning) -> list[tuple[int, ...]]:
    routes = dict.fromkeys(side.placement.route(side.key) for side in (left, right))
    return [route for route in routes if route] or [even_subset(left.key, planning)]


def _cost(
    join: Join,
    left: _Input,
    right: _Input,
    meeting: _Meeting,
    swaps: bool,
    build_rows: float,
    planning: Planning,
) -> float:
    costs, skew = planning.costs, planning.skew
    probe, build = (right, left) if swaps else (left, right)
    probe_action = meeting.right if swaps else meeting.left
    build_action = meeting.left if swaps else meeting.right
    probe_rows = probe.node.rows
    if join.keys and (join.kind in _DROPS_UNMATCHED or (swaps and join.kind is not JoinKind.FULL)):
        probe_rows = costs.rows_after_filter(probe_rows, join.rows)
    cost = _motion_cost(probe_action, meeting.route, probe, probe_rows, planning)
    if cost:  # a filter has to be exchanged first, which may not be worth it
        cost += costs.filter_guess(build_rows)
        cost = min(
            cost, _motion_cost(probe_action, meeting.route, probe, probe.node.rows, planning)
        )
    cost += _motion_cost(build_action, meeting.route, build, build_rows, planning)
    in_one_process = meeting.left is _GATHER
    if in_one_process or probe_action is _COPY:
        probe_rows *= costs.segments
    if join.arms:
        probe_rows, build_rows = (rows * len(join.arms) for rows in (probe_rows, build_rows))
    elif not join.keys:
        pairs = left.node.rows * right.node.rows
        cost += pairs * costs.prices.compare_pair / (1 if in_one_process else costs.segments)
    elif swaps and join.kind in LEFT_ONLY and join.condition != TRUE and skew.blows_up(join):
        # Only a probe row can stop at its first partner.
        cost += skew.pairs(join) * costs.prices.compare_pair / costs.segments
    if meeting.busy.words:
        cost += meeting.busy.delay + _busy_keys_cost(meeting, left, right, planning)
    return cost + costs.join(probe_rows, build_rows, in_one_process or build_action is _COPY)


def _busy_keys_cost(meeting: _Meeting, left: _Input, right: _Input, planning: Planning) -> float:
    """What their rows add to the motions. One that is hashed crosses one segment's link."""
    costs, cost, actions = planning.costs, 0.0, (meeting.left, meeting.right)
    for action, side, share in zip(actions, (left, right), meeting.busy.shares, strict=True):
        is_placed = side.placement.is_hashed_by([side.key[at] for at in meeting.route])
        if action is _COPY_BUSY or (share and action is _HASH and not is_placed):
            cost += costs.broadcast(share * side.node.rows, side.width) - costs.broadcast(0, 0)
    return cost


def _motion_cost(
    action: _Action, route: tuple[int, ...], side: _Input, rows: float, planning: Planning
) -> float:
    if action is _STAY:
        return 0.0
    costs, placement = planning.costs, side.placement
    if action is _GATHER and placement.where not in (Where.COORDINATOR, Where.ANYWHERE):
        return costs.gather(rows, side.width)
    if action is _COPY and not placement.is_copied:
        return costs.broadcast(rows, side.width)
    if action in _SPREADING or (
        action is _HASH and not placement.is_hashed_by([side.key[at] for at in route])
    ):
        senders = 1 if placement.where is Where.SPREAD else costs.segments
        return costs.redistribute(rows * senders, side.width)
    return 0.0


def _carry_out(
    action: _Action, meeting: _Meeting, side: _Input, wanted: set[int], mover: Mover
) -> Node:
    if action is _STAY:
        return side.node
    if action is _COPY:
        return mover.copied(side.node, wanted)
    if action is _GATHER:
        return mover.to_coordinator(side.node, wanted)
    key = [side.key[at] for at in meeting.route]
    if action is _HASH:
        return mover.hashed_by(key, side.node, wanted)
    motion = mover.move(MotionKind.REDISTRIBUTE, side.node, wanted, key)
    return replace(motion, busy=meeting.busy.words, copies_busy=action is _COPY_BUSY)
