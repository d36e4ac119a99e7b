"""The cheapest way to bring a join's partners together, and which input to build."""

import math
from collections.abc import Iterator, Sequence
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


class JoinDistributor:
    def __init__(self, join: Join, wanted: set[int], mover: Mover, planning: Planning) -> None:
        """`wanted`: the columns of the inputs that the join reads or returns."""

        def describe(node: Node, key: list[Expression], left: bool) -> _Input:
            width = planning.estimator.width(outputs_among(node, wanted))
            sizes = sizes_as_build_side(join, left, planning)
            return _Input(node, planning.placements(node), key, max(width, 1.0), sizes)

        self._wanted = wanted
        self._mover = mover
        self._planning = planning
        self._left = describe(join.left, [key.left for key in join.keys], True)
        self._right = describe(join.right, [key.right for key in join.keys], False)
        self._join = self._with_arms(join)

    def distribute(self, later: Regrouping | None) -> Join:
        meetings = list(self._meetings())
        meeting, swaps = self._cheapest(meetings, later)
        is_forced = self._planning.settings.enable_busy_key_spread == "force"
        if is_forced or self._busy_keys(meeting).words:
            meetings = [replace(each, busy=self._busy_keys(each)) for each in meetings]
            spreading = [way for each in meetings for way in self._spreading(each)]
            ways = spreading if spreading and is_forced else meetings + spreading
            meeting, swaps = self._cheapest(ways, later)
        left = self._carry_out(meeting.left, meeting, self._left)
        right = self._carry_out(meeting.right, meeting, self._right)
        join = replace(self._join, left=left, right=right)
        return self._with_arms(mirrored(join)) if swaps else join

    def _cheapest(
        self, meetings: list[_Meeting], later: Regrouping | None
    ) -> tuple[_Meeting, bool]:
        """And whether to build the left input."""
        keeps_sides = self._planning.settings.optimizer_join_order == "query"
        may_swap = self._join.kind in MIRRORED and not keeps_sides
        least, best = math.inf, None
        for each in meetings:
            regrouping = later.cost if later and not self._is_placed_by(later.key, each) else 0.0
            for swaps in (False, True) if may_swap else (False,):
                for rows, cost in (self._left if swaps else self._right).sizes:
                    cost = cost + self._cost(each, swaps, rows) + regrouping
                    if best is None or cost < least:
                        least, best = cost, (each, swaps)
        assert best is not None
        return best

    def _with_arms(self, join: Join) -> Join:
        if join.keys or not self._planning.settings.enable_or_join:
            return join
        right_ids = self._planning.estimator.column_ids(join.right)
        return replace(join, arms=keys_of_arms(join.condition, right_ids))

    def _meetings(self) -> Iterator[_Meeting]:
        """The legal ways. An input may be copied only if its rows need a partner to be returned."""
        join, left, right = self._join, self._left.placement, self._right.placement
        places = {left.where, right.where}
        if Where.COORDINATOR in places or (join.kind is JoinKind.FULL and not join.keys):
            yield _Meeting(_GATHER, _GATHER)
        elif Where.SPREAD not in places or self._planning.segments == 1:
            yield _Meeting(_STAY, _STAY)
            return
        if Where.SPREAD not in places:
            return
        if join.keys:
            in_place = dict.fromkeys([left.route(self._left.key), right.route(self._right.key)])
            routes = [route for route in in_place if route]
            for route in routes or [even_subset(self._left.key, self._planning)]:
                yield _Meeting(_HASH, _HASH, route)
        may_broadcast = self._planning.costs.may_broadcast or not join.keys
        if join.kind is not JoinKind.FULL and left.where is Where.SPREAD:
            if may_broadcast or right.is_copied:
                yield _Meeting(_STAY, _COPY)
        elif not join.keys and join.kind is not JoinKind.INNER:
            yield _Meeting(_GATHER, _GATHER)
        may_copy_left = join.kind is JoinKind.INNER and (may_broadcast or left.is_copied)
        if may_copy_left and right.where is Where.SPREAD:
            yield _Meeting(_COPY, _STAY)

    def _busy_keys(self, meeting: _Meeting) -> BusyKeys:
        """Among the keys that decide on which segment a pair is made."""
        route = meeting.route
        if _COPY in (meeting.left, meeting.right):
            staying = self._left if meeting.left is _STAY else self._right
            route = staying.placement.route(staying.key)
        return busy_keys(self._join, route, self._planning)

    def _is_placed_by(self, key: Sequence[Expression], meeting: _Meeting) -> bool:
        """Whether an inner join's rows with equal `key` come out in one process."""
        pairs = [(pair.left, pair.right) for pair in self._join.keys]
        equal = [*key, *[part for pair in pairs if not set(pair).isdisjoint(key) for part in pair]]
        if meeting.left is _HASH:
            return all(self._left.key[at] in equal for at in meeting.route)
        sides = (self._left, meeting.left), (self._right, meeting.right)
        return any(side.placement.route(equal) for side, action in sides if action is _STAY)

    def _spreading(self, meeting: _Meeting) -> Iterator[_Meeting]:
        """The ways to spread its busy keys. As for a broadcast, copied rows must need a partner."""
        if meeting.route and meeting.busy.words and self._join.kind is not JoinKind.FULL:
            busy = meeting.busy._replace(delay=0.0)
            yield _Meeting(_DEAL_BUSY, _COPY_BUSY, meeting.route, busy)
            if self._join.kind is JoinKind.INNER:
                yield _Meeting(_COPY_BUSY, _DEAL_BUSY, meeting.route, busy)

    def _cost(self, meeting: _Meeting, swaps: bool, build_rows: float) -> float:
        join, costs, skew = self._join, self._planning.costs, self._planning.skew
        probe, build = (self._right, self._left) if swaps else (self._left, self._right)
        probe_action = meeting.right if swaps else meeting.left
        build_action = meeting.left if swaps else meeting.right
        probe_rows = probe.node.rows
        if join.keys and (
            join.kind in _DROPS_UNMATCHED or (swaps and join.kind is not JoinKind.FULL)
        ):
            probe_rows = costs.rows_after_filter(probe_rows, join.rows)
        cost = self._motion_cost(probe_action, meeting.route, probe, probe_rows)
        if cost:  # a filter has to be exchanged first, which may not be worth it
            unfiltered = self._motion_cost(probe_action, meeting.route, probe, probe.node.rows)
            cost = min(cost + costs.filter_guess(build_rows), unfiltered)
        cost += self._motion_cost(build_action, meeting.route, build, build_rows)
        in_one_process = meeting.left is _GATHER
        if in_one_process or probe_action is _COPY:
            probe_rows *= costs.segments
        if join.arms:
            probe_rows, build_rows = (rows * len(join.arms) for rows in (probe_rows, build_rows))
        elif not join.keys:
            cost += costs.comparing(join.left.rows * join.right.rows, in_one_process)
        elif swaps and join.kind in LEFT_ONLY and join.condition != TRUE and skew.blows_up(join):
            cost += costs.comparing(skew.pairs(join))  # only a probe row stops at its first partner
        if meeting.busy.words:
            cost += meeting.busy.delay + self._busy_keys_cost(meeting)
        return cost + costs.join(probe_rows, build_rows, in_one_process or build_action is _COPY)

    def _busy_keys_cost(self, meeting: _Meeting) -> float:
        """What their rows add to the motions. One that is hashed crosses one segment's link."""
        costs, cost = self._planning.costs, 0.0
        actions, sides = (meeting.left, meeting.right), (self._left, self._right)
        for action, side, share in zip(actions, sides, meeting.busy.shares, strict=True):
            is_placed = side.placement.is_hashed_by([side.key[at] for at in meeting.route])
            if action is _COPY_BUSY or (share and action is _HASH and not is_placed):
                cost += costs.broadcast(share * side.node.rows, side.width) - costs.broadcast(0, 0)
        return cost

    def _motion_cost(
        self, action: _Action, route: Sequence[int], side: _Input, rows: float
    ) -> float:
        if action is _STAY:
            return 0.0
        costs, placement = self._planning.costs, side.placement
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

    def _carry_out(self, action: _Action, meeting: _Meeting, side: _Input) -> Node:
        if action is _STAY:
            return side.node
        mover, wanted = self._mover, self._wanted
        if action is _COPY:
            return mover.copied(side.node, wanted)
        if action is _GATHER:
            return mover.to_coordinator(side.node, wanted)
        key = [side.key[at] for at in meeting.route]
        if action is _HASH:
            return mover.hashed_by(key, side.node, wanted)
        motion = mover.move(MotionKind.REDISTRIBUTE, side.node, wanted, key)
        return replace(motion, busy=meeting.busy.words, copies_busy=action is _COPY_BUSY)
