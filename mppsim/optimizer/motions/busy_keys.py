"""Keys with so many rows that hashing would leave one segment with much of a join."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mppsim.columns.hashing import NULL_WORD
from mppsim.optimizer.planning import Planning
from mppsim.plan.nodes import Join
from mppsim.plan.tree import LEFT_ONLY

_BUSY_LOAD = 0.5  # of what each segment would have if the work were even


class BusyKeys(NamedTuple):
    words: tuple[int, ...] = ()
    shares: tuple[float, float] = (0.0, 0.0)  # of the left and the right rows that have them
    delay: float = 0.0  # nanoseconds that the others wait for the segment with the busiest key


def busy_keys(join: Join, route: Sequence[int], planning: Planning) -> BusyKeys:
    """If rows are placed by the join's keys at the positions `route`."""
    mode, costs = planning.settings.enable_busy_key_spread, planning.costs
    left, right = join.left, join.right
    if not route or mode == "off":
        return BusyKeys()
    is_small = (left.rows + right.rows) * costs.pair < 2 * costs.prices.motion
    if is_small and mode != "force" and not planning.skew.blows_up(join):
        return BusyKeys()
    sides = [
        (left, [join.keys[at].left for at in route]),
        (right, [join.keys[at].right for at in route]),
    ]
    sampled = [planning.skew.frequencies(*side).busiest for side in sides]
    if not any(sampled):
        return BusyKeys()
    usual = [1 / planning.estimator.groups(*side) for side in sides]
    shares = {
        word: (sampled[0].get(word, usual[0]), sampled[1].get(word, usual[1]))
        for word in sampled[0].keys() | sampled[1].keys()
    }

    def work(left_rows: float, right_rows: float, pairs: float) -> float:
        returned = left_rows if join.kind in LEFT_ONLY else pairs
        return (left_rows + right_rows) * costs.prices.probe_cached_table + returned * costs.pair

    others = [key for at, key in enumerate(join.keys) if at not in route]
    chance = math.prod([planning.estimator.match_chance(key.left, key.right) for key in others])
    loads = {}
    for word, (left_share, right_share) in shares.items():
        rows = left.rows * left_share, right.rows * right_share
        loads[word] = work(*rows, 0.0 if word == NULL_WORD else rows[0] * rows[1] * chance)
    total = max(work(left.rows, right.rows, planning.skew.pairs(join)), sum(loads.values()))
    least = 0.0 if mode == "force" else _BUSY_LOAD * total / planning.segments
    words = tuple(sorted(word for word, load in loads.items() if load >= least))
    if not words:
        return BusyKeys()
    left_share, right_share = (sum([shares[word][at] for word in words]) for at in (0, 1))
    return BusyKeys(words, (left_share, right_share), max(loads.values()) * costs.remote_share)
