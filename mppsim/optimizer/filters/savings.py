"""What a row that a filter drops would have cost on its way to the join."""

import itertools

from mppsim.optimizer import costs
from mppsim.optimizer.filters.model import Offer, Reduction, Saving
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.nodes import MotionKind, Node
from mppsim.plan.remote import can_travel

_MOVED_ROW_NS = 8.0
_REMOTE_ROW_NS = 1000.0  # for another database to send a row
_JOINED_ROW_NS = 4.0  # to find a matched row's partner, and to fetch the key of the next join
_DENSE_PROBE_NS = 1.4


def saving(offer: Offer, reduction: Reduction, planning: Planning) -> Saving:
    """`reduction`: of the target, by the filters that go before this one."""
    reached, segments = offer.reached, planning.segments
    ns = link_bytes = 0.0  # for a row that leaves the node at hand
    for node, child in itertools.pairwise((offer.join, *reached.path, reached.node)):
        outputs = node.rows / child.rows
        if type(node) is n.Join:
            if node is offer.join:
                outputs = 0.0
            elif id(node) in reduction.early:  # the rows that it would drop are gone already
                outputs = max(outputs, 1.0)
            if reached.by_equality:  # and the partners that it would multiply, by the same filter
                outputs = min(outputs, 1.0)
            ns = (ns + _JOINED_ROW_NS) * outputs + _join_ns(node, child, planning)
            link_bytes *= outputs
        elif type(node) is n.Motion:
            copies = segments if node.kind is MotionKind.BROADCAST else 1
            width = planning.estimator.width(node.columns)
            remote = 1 if node.kind is MotionKind.GATHER else (segments - 1) / segments
            ns = (ns + width) * copies + _MOVED_ROW_NS
            link_bytes += width * copies * remote
        elif type(node) is n.Aggregate:
            ns, link_bytes = ns * outputs + costs.grouping_ns(node.keys), link_bytes * outputs
        elif type(node) is n.Window or type(node) is n.Sort:
            ns += costs.SORT_NS
    is_sent = type(reached.node) is n.RemoteScan and can_travel(offer.key)
    return Saving(ns + (_REMOTE_ROW_NS if is_sent else 0.0), link_bytes)


def _join_ns(join: n.Join, side: Node, planning: Planning) -> float:
    table_rows = join.right.rows / planning.segments
    if side is join.right:
        return costs.build_ns(table_rows)
    key = [pair.right for pair in join.keys]
    if key and costs.is_dense(key, max(join.left.rows, join.right.rows), planning.estimator):
        return _DENSE_PROBE_NS
    # A join packs integers into one word, and hashes only text as a filter does.
    has_text = any(part.type.is_text for part in key)
    return costs.probe_ns(table_rows) + (
        costs.filter_probe_ns(key) if has_text else _DENSE_PROBE_NS
    )
