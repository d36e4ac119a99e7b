"""What a row that a filter drops would have cost on its way to the join."""

import itertools

from mppsim.optimizer.costs import is_dense
from mppsim.optimizer.filters.candidates import StepFilters
from mppsim.optimizer.filters.model import Candidate, Reduction, Saving
from mppsim.plan import nodes as n
from mppsim.plan.functions import can_fail
from mppsim.plan.nodes import MotionKind, Node
from mppsim.plan.remote import can_travel


def saving(candidate: Candidate, reduction: Reduction, step: StepFilters) -> Saving:
    """`reduction`: of the target, by the filters that go before this one."""
    planning = step.planning
    reached, costs, prices = candidate.reached, planning.costs, planning.costs.prices
    ns = link_bytes = 0.0  # going down from the join: what a row that leaves `child` still costs
    for node, child in itertools.pairwise((candidate.join, *reached.path, reached.node)):
        outputs = node.rows / child.rows
        if type(node) is n.Join:
            if node is candidate.join:
                outputs = 0.0
            elif id(node) in reduction.by_join:  # its filter has removed the rows it would drop
                outputs = max(outputs, 1.0)
            if reached.by_equality:  # the filter also prunes this join's other input
                outputs = min(outputs, 1.0)
            ns = (ns + prices.fetch_match) * outputs + _join_ns(node, child, step)
            link_bytes *= outputs
        elif type(node) is n.Motion:
            copies = costs.segments if node.kind is MotionKind.BROADCAST else 1
            width = planning.estimator.width(node.columns)
            remote = 1 if node.kind is MotionKind.GATHER else costs.remote_share
            ns = (ns + width * prices.move_byte) * copies + prices.move_row
            link_bytes += width * copies * remote
        elif type(node) is n.Aggregate:
            ns, link_bytes = ns * outputs + costs.grouping(node.keys), link_bytes * outputs
        elif type(node) is n.Window or type(node) is n.Sort:
            ns += prices.sort_row
    if type(reached.node) is n.Scan:
        ns += prices.scan_output
    if type(scan := reached.node) is n.Scan and not any(map(can_fail, candidate.key)):
        # Ahead of the condition, it also drops rows that would have failed that.
        spared = _costly_condition_ns(scan, candidate.probe_ns, step)
        ns += spared * planning.estimator.table_rows(scan) / scan.rows
    is_sent = type(reached.node) is n.RemoteScan and can_travel(candidate.key)
    return Saving(ns + (prices.remote_row if is_sent else 0.0), link_bytes)


def _costly_condition_ns(scan: n.Scan, probe_ns: float, step: StepFilters) -> float:
    """What a row saves if a filter drops it ahead of the scan's condition."""
    costs = step.planning.costs
    condition_ns = costs.condition(scan.condition, step.planning.estimator)
    return max(condition_ns - probe_ns - costs.prices.select_row, 0)


def _join_ns(join: n.Join, side: Node, step: StepFilters) -> float:
    planning = step.planning
    prices, table_rows = planning.costs.prices, join.right.rows / planning.segments
    if side is join.right:
        return prices.build_table(table_rows)
    key = [pair.right for pair in join.keys]
    if key and is_dense(key, table_rows, join.left.rows / planning.segments, planning.estimator):
        return prices.probe_dense_table
    # A join packs several integers into one word, which is as quick as hashing one.
    text = [part for part in key if part.type.is_text]
    hashing = planning.costs.hashing(key) if text else 0.0
    return prices.probe_table(table_rows) + prices.hash_column + hashing
