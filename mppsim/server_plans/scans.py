"""What a plan gives away of the tables that it reads: their widths, columns and sizes.

It names none of those. But the planner's costs are worked out from the sizes, and under VERBOSE a
scan that hands its rows on whole lists the table's columns in order.
"""

import math
from typing import Any

from mppsim.prediction.pricing.rows import PAGE_BYTES, ROW_HEADER_BYTES
from mppsim.prediction.work import SCATTERED_LOOKUPS, Operator
from mppsim.server_plans.expressions import column_names, operator_count
from mppsim.server_plans.printed import Printed
from mppsim.server_plans.totals import PlanNode, Totals

COLUMN_BYTES = 6  # of a typical column
_USUAL_STORED_WIDTH = 100
_FEW_ROWS = 10
_KEYS_COME_FIRST = 4  # of a table's columns, a join's key is taken to be in the first 1 / this
# The default costs of PostgreSQL's planner, in pages read, and of GPORCA.
ROW_COST, OPERATOR_COST = 0.01, 0.0025
_ORDERED_ROW_COST = 0.075  # an index scan whose rows cost less finds them in the table's order
_INDEX_LEVEL_COST, _INDEX_FAN_OUT = 50 * OPERATOR_COST, 350
_ORCA_SCAN_COST, _ORCA_BYTE_COST, _ORCA_HEADER_BYTES = 431, 5.5e-7, 34


class Scans:
    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        is_orca = totals.engine == "cloudberry" and _has_orca_costs(totals.root)
        self.has_planner_costs = totals.engine != "mppsim" and not is_orca
        # Greenplum 6 does not say how many rows a scan's condition removed.
        says = any(node.rows_removed_by_filter is not None for node in totals.root.all())
        self._counts_removed = totals.is_analyzed and (says or totals.engine != "cloudberry")
        self._columns = {  # by table
            node.printed.relation_name: [*column_names(*node.printed.output)]
            for parent in totals.nodes.values()
            for node in parent.inputs
            if node.printed.relation_name and _has_spare_outputs(node.printed, parent.printed)
        }

    def sequential(self, node: PlanNode, bare: Operator) -> dict[str, Any]:
        """Its `Operator`'s fields. The cost gives the table's width or, if need be, its rows."""
        printed, examined = node.printed, bare.examined
        width = max(bare.width, _USUAL_STORED_WIDTH)
        if printed.total_cost and self._totals.engine != "mppsim" and bare.loops:
            cost, row_cost, byte_cost, header = self._costs(node, bare)
            if printed.filter and not self._counts_removed_rows(printed):
                rows = cost / (row_cost + (width + header) * byte_cost)
                examined = max(rows * bare.loops, examined)
            elif examined:
                found = (cost * bare.loops / examined - row_cost) / byte_cost - header
                width = found if bare.width / 2 <= found <= 20 * width else width
        return self._stored(node, bare, examined, width)

    def indexed(self, node: PlanNode, bare: Operator) -> dict[str, Any]:
        printed, parent = node.printed, node.parent
        examined = bare.examined + printed.rows_removed_by_index_recheck * node.times
        if parent and parent.printed.node_type == "Nested Loop" and parent.inputs[1] is node:
            # A loop's rows are printed rounded, often to none.
            examined = max(examined, parent.rows * (parent.printed.join_type == "Inner"))
        fields = self._stored(node, bare, examined, max(bare.width, _USUAL_STORED_WIDTH))
        if printed.node_type.endswith("Index Only Scan"):
            fields |= {"stored_width": 0, "stored_columns": bare.columns}
        else:
            fields["jumps"] = _jumps(node, examined) / max(examined, 1)
        is_counted = self._totals.engine == "postgres" and not node.subplans
        if is_counted and printed.shared_read_blocks is not None:  # under BUFFERS
            fields["page_reads"] = printed.shared_read_blocks / max(examined + node.loops, 1)
        if self.has_planner_costs and not node.inputs:
            fields["table_rows"] = _indexed_rows(printed.startup_cost)
        return fields

    def _counts_removed_rows(self, scan: Printed) -> bool:
        """A dynamic scan may leave them out where the plan's other scans do not."""
        is_silent = scan.node_type.startswith("Dynamic") and not scan.rows_removed_by_filter
        return self._counts_removed and not is_silent

    def _costs(self, node: PlanNode, bare: Operator) -> tuple[float, float, float, int]:
        """The planner's costs of the scan, of a row and of a byte; and a row header's bytes."""
        printed = node.printed
        if not self.has_planner_costs:
            testing = 60 * _ORCA_BYTE_COST * bare.columns_read
            cost = printed.total_cost - _ORCA_SCAN_COST
            return cost, testing, _ORCA_BYTE_COST, _ORCA_HEADER_BYTES
        row_cost = ROW_COST + OPERATOR_COST * operator_count(printed.filter)
        # A parallel scan's cost has all the pages, but only a share of the rows.
        sharing = node.processes if printed.parallel_aware else 1
        cost = printed.total_cost - printed.startup_cost
        return cost, row_cost, sharing / PAGE_BYTES, ROW_HEADER_BYTES

    def _stored(
        self, node: PlanNode, bare: Operator, examined: float, width: float
    ) -> dict[str, Any]:
        """A row is taken apart only up to the last column that is needed so far."""
        printed, parent = node.printed, node.parent
        order = self._columns.get(printed.relation_name, [])
        count = len(order) or width / COLUMN_BYTES

        def last(names: list[str], guessed: float) -> float:
            """Of k columns at random among n, the last is at n k / (k + 1)."""
            if order and printed.output:
                return max((at for at, name in enumerate(order, 1) if name in names), default=0)
            return count * guessed / (guessed + 1)

        tested, needed = column_names(printed.filter), column_names(*printed.output)
        wanted, joined = bare.width / COLUMN_BYTES, node.rows
        stages = [(last(tested, len(tested)), examined)]
        if parent and _has_spare_outputs(printed, parent.printed):
            needed = column_names(*parent.printed.expressions)
        if parent and _takes_whole_rows(parent, node):
            keys = column_names(parent.printed.hash_cond)
            stages.append((last(keys, 1 / _KEYS_COME_FIRST), node.rows))
            joined = min(joined, parent.rows)
        stages.append((last(needed, wanted), joined))
        reached = columns = 0.0
        for position, rows in stages:
            columns += max(position - reached, 0) * min(rows / max(examined, 1), 1)
            reached = max(reached, position)
        return {"examined": examined, "stored_width": width, "stored_columns": columns}


def _has_spare_outputs(scan: Printed, parent: Printed) -> bool:
    """Whether it lists columns that its parent does not use. If so, it lists all its table's."""
    return not set(column_names(*scan.output)) <= set(column_names(*parent.expressions))


def _takes_whole_rows(parent: PlanNode, scan: PlanNode) -> bool:
    """A hash join that need not spill its probe rows reads only the key of one without a match."""
    if parent.printed.node_type != "Hash Join" or parent.inputs[0] is not scan:
        return False
    return (parent.inputs[1].printed.hash_batches or 1) == 1


def _jumps(node: PlanNode, rows: float) -> float:
    """How often an index scan moves to a page of its table that it has not just read."""
    printed = node.printed
    if printed.exact_heap_blocks is not None:  # the leader's, over all its loops
        sharing = 1 if node.is_copied else node.processes
        return min((printed.exact_heap_blocks + printed.lossy_heap_blocks) * sharing, rows)
    if node.loops <= node.processes:
        is_in_order = printed.total_cost < _ORDERED_ROW_COST * (printed.plan_rows or 0) * node.loops
        return 1 if is_in_order else rows
    # A key's few rows were probably written together, and its many rows one by one.
    each, found = rows / node.loops, min(rows, node.loops)
    return found * SCATTERED_LOOKUPS + (rows - found) * (each / (each + _FEW_ROWS)) ** 2


def _indexed_rows(startup_cost: float) -> float | None:
    """A B-tree's start-up cost is that of its levels, and of one comparison for each bit of its
    row count. It is printed to two places, so this may be off by a factor of four."""
    levels = math.floor(startup_cost / _INDEX_LEVEL_COST)
    if not 1 <= levels <= 5:
        return None
    rows = 2 ** ((startup_cost - levels * _INDEX_LEVEL_COST) / OPERATOR_COST)
    return min(max(rows, _INDEX_FAN_OUT ** (levels - 1)), _INDEX_FAN_OUT**levels)


def _has_orca_costs(root: Printed) -> bool:
    """A pasted plan often lacks the footer that names the optimizer. Only GPORCA makes dynamic
    scans. It has no start-up costs outside Hash nodes and Partition Selectors, whereas the
    planner's hash joins, sorts and aggregates all have one."""
    if any(node.node_type.startswith("Dynamic") for node in root.all()):
        return True
    if any(node.startup_cost for node in root.all() if node.node_type != "Hash"):
        return False
    scans = (node for node in root.all() if node.node_type.endswith("Seq Scan"))
    return all(scan.total_cost >= _ORCA_SCAN_COST for scan in scans)
