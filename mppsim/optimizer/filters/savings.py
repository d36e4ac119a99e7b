"""What a pruned row would have cost between the target and the join."""

import itertools

from mppsim.optimizer.costs import is_dense
from mppsim.optimizer.filters.model import Candidate, Reduction, Saving
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.functions import can_fail
from mppsim.plan.nodes import MotionKind, Node
from mppsim.plan.remote import can_travel


def saving(candidate: Candidate, reduction: Reduction, planning: Planning) -> Saving:
    """`reduction`: the target's, after the filters that are tested before this one."""
    traced, costs, prices = candidate.traced, planning.costs, planning.costs.prices
    # Going down from the join, these are the cost of one row from `child` up to the join.
    ns = link_bytes = 0.0
    for node, child in itertools.pairwise((candidate.join, *traced.path, traced.node)):
        fanout = node.rows / child.rows  # output rows for each input row
        if type(node) is n.Join:
            if node is candidate.join:
                fanout = 0.0
            elif id(node) in reduction.by_join:  # its own filter has pruned the rows that it drops
                fanout = max(fanout, 1.0)
            if traced.by_equality:  # the filter also prunes this join's other input
                fanout = min(fanout, 1.0)
            ns = (ns + prices.fetch_match) * fanout + _join_ns(node, child, planning)
            link_bytes *= fanout
        elif type(node) is n.Motion:
            copies = costs.segments if node.kind is MotionKind.BROADCAST else 1
            width = planning.estimator.width(node.columns)
            remote = 1 if node.kind is MotionKind.GATHER else costs.remote_share
            ns = (ns + width * prices.move_byte) * copies + prices.move_row
            link_bytes += width * copies * remote
        elif type(node) is n.Aggregate:
            ns, link_bytes = ns * fanout + costs.grouping(node.keys), link_bytes * fanout
        elif type(node) is n.Window or type(node) is n.Sort:
            ns += prices.sort_row
    if type(scan := traced.node) is n.Scan:
        ns += prices.scan_output
        if not any(map(can_fail, candidate.key)):
            # Tested before the scan's condition, the filter saves that for each row of the table.
            condition_ns = costs.condition(scan.condition, planning.estimator)
            spared = max(condition_ns - candidate.probe_ns - prices.select_row, 0)
            ns += spared * planning.estimator.table_rows(scan) / scan.rows
    is_sent = type(traced.node) is n.RemoteScan and can_travel(candidate.key)
    return Saving(ns + (prices.remote_row if is_sent else 0.0), link_bytes)


def _join_ns(join: n.Join, side: Node, planning: Planning) -> float:
    """To build or to probe with one row of that input."""
    prices, table_rows = planning.costs.prices, join.right.rows / planning.segments
    if side is join.right:
        return prices.build_table(table_rows)
    key = [pair.right for pair in join.keys]
    if key and is_dense(key, table_rows, join.left.rows / planning.segments, planning.estimator):
        return prices.probe_dense_table
    # A join packs several integers into one word, which is as quick as hashing one.
    hashing = planning.costs.hashing(key) if any(column.type.is_text for column in key) else 0.0
    return prices.probe_table(table_rows) + prices.hash_column + hashing
