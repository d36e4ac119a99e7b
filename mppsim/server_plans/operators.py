"""What each node of a server's plan has to do, as an `Operator`."""

from typing import Any

from msgspec.structs import replace

from mppsim.plan.explain.text import title as explain_title
from mppsim.prediction.steps import added
from mppsim.prediction.work import Counts, Kind, Operator, Spread, Work
from mppsim.server_plans.expressions import (
    column_count,
    condition_steps,
    key_pairs,
    output_steps,
)
from mppsim.server_plans.printed import Printed
from mppsim.server_plans.text import split_list
from mppsim.server_plans.totals import PlanNode, Totals

_KINDS = {
    Kind.SCAN: ("Seq Scan", "Dynamic Seq Scan", "Sample Scan", "Table Scan", "Dynamic Table Scan"),
    Kind.INDEX_SCAN: (
        *("Index Scan", "Index Only Scan", "Bitmap Heap Scan", "Tid Scan", "Tid Range Scan"),
        *("Dynamic Index Scan", "Dynamic Index Only Scan", "Dynamic Bitmap Heap Scan"),
    ),
    Kind.COMPUTE: (
        *("Result", "Subquery Scan", "ProjectSet", "Function Scan", "Values Scan", "CTE Scan"),
        *("WorkTable Scan", "Foreign Scan", "Memoize", "Partition Selector", "Assert", "InitPlan"),
        *("TupleSplit", "Expand"),
    ),
    Kind.LIMIT: ("Limit",),
    Kind.APPEND: ("Append", "Merge Append", "Recursive Union", "Sequence"),
    Kind.HASH_JOIN: ("Hash Join",),
    Kind.NESTED_LOOP: ("Nested Loop",),
    Kind.MERGE_JOIN: ("Merge Join",),
    Kind.AGGREGATE: ("Aggregate", "Group", "Unique", "SetOp"),
    Kind.SORT: ("Sort", "Incremental Sort"),
    Kind.WINDOW: ("WindowAgg",),
    Kind.STORE: ("Materialize", "Shared Scan"),
    Kind.GATHER: ("Gather", "Gather Merge", "Gather Motion", "Explicit Gather Motion"),
    Kind.REDISTRIBUTE: ("Redistribute Motion", "Explicit Redistribute Motion"),
    Kind.BROADCAST: ("Broadcast Motion", "Broadcast Workers Motion", "Announce Motion"),
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names}
_FILTERS_ITS_OUTPUT = (
    *(Kind.HASH_JOIN, Kind.MERGE_JOIN, Kind.NESTED_LOOP),
    *(Kind.AGGREGATE, Kind.HASH_AGGREGATE, Kind.WINDOW),
)
_READS_STORED_ROWS = ("CTE Scan", "WorkTable Scan", "Materialize", "Shared Scan", "Memoize")

_COLUMN_BYTES = 8  # of a typical column, and its header
_USUAL_WIDTH = 16  # of a row, under COSTS OFF
_USUAL_STORED_WIDTH = 100
_WORK_MEM = 4 * 2**20  # PostgreSQL's default
_ENOUGH_MEMORY = 2.0**60
# The default costs of PostgreSQL's planner, in pages read, and of GPORCA.
_ROW_COST, _OPERATOR_COST, _PAGE_BYTES, _ROW_HEADER_BYTES = 0.01, 0.0025, 8192, 28
_ORCA_SCAN_COST, _ORCA_BYTE_COST, _ORCA_HEADER_BYTES = 431, 5.5e-7, 34


def work_of(totals: Totals) -> Work:
    """Operators have their nodes' numbers. A Hash node is a part of its join's operator."""
    maker = _Maker(totals)
    steps = tuple(map(maker.step, totals.steps))
    return Work(steps, notes=tuple(dict.fromkeys(maker.notes)))


class _Maker:
    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        self._is_orca = totals.engine == "cloudberry" and _has_orca_costs(totals.root)
        self.notes: list[str] = []

    def step(self, root: PlanNode) -> Operator:
        operator = self._operator(root)
        if not root.printed.subplan_name.startswith("CTE"):
            return operator
        return self._above(operator, Kind.STORE, "CTE", operator.rows)

    def _operator(self, node: PlanNode) -> Operator:
        printed, kind = node.printed, _kind(node)
        if printed.node_type == "Hash":
            return self._operator(node.inputs[0])
        width = _USUAL_WIDTH if printed.plan_width is None else printed.plan_width
        removed = (printed.rows_removed_by_filter or 0) * node.times
        pruned = printed.rows_removed_by_pushdown_runtime_filter * node.times
        # A bitmap scan's inputs only find its rows.
        below = () if kind is Kind.INDEX_SCAN else tuple(map(self._operator, node.inputs))
        operator = Operator(
            kind=kind,
            number=node.number,
            title=_title(printed),
            rows=node.rows + pruned,
            width=width,
            columns=len(printed.output) or round(width / _COLUMN_BYTES),
            columns_read=column_count(printed.filter),
            inputs=below,
            subplans=tuple(map(self._operator, node.subplans)),
            site=node.site,
            is_copied=node.is_copied,
            spread=_spread(node),
            examined=node.rows + pruned + removed,
            loops=node.loops,
        )
        passing = operator.rows / max(operator.examined, 1)
        testing = condition_steps(printed.filter, passing)
        if not (printed.filter and kind in _FILTERS_ITS_OUTPUT):
            operator = replace(operator, per_examined=testing)
            return replace(operator, **self._details(node, operator))
        unfiltered = replace(operator, rows=operator.examined)
        unfiltered = replace(unfiltered, **self._details(node, unfiltered))
        above = self._above(unfiltered, Kind.COMPUTE, "Filter", operator.rows)
        return replace(above, per_examined=testing)

    def _above(self, below: Operator, kind: Kind, title: str, rows: float) -> Operator:
        """An operator for which the plan has no node."""
        return Operator(
            kind=kind,
            number=next(self._totals.numbers),
            title=title,
            rows=rows,
            width=below.width,
            columns=below.columns,
            inputs=(below,),
            site=below.site,
            is_copied=below.is_copied,
        )

    def _details(self, node: PlanNode, bare: Operator) -> dict[str, Any]:
        printed = node.printed
        computed = output_steps(_own_outputs(node))
        match bare.kind:
            case Kind.SCAN:
                return self._scan(node, bare) | {"per_row": computed}
            case Kind.INDEX_SCAN:
                rechecked = printed.rows_removed_by_index_recheck * node.times
                return {"examined": bare.examined + rechecked, "per_row": computed}
            case Kind.HASH_JOIN | Kind.MERGE_JOIN | Kind.NESTED_LOOP:
                return self._join(node, bare) | {"per_row": computed}
            case Kind.AGGREGATE | Kind.HASH_AGGREGATE:
                details = _keyed(printed.group_key) | {"per_examined": computed}
                if printed.node_type != "Aggregate":
                    details["keys"] = max(bare.columns, 1)
                elif not printed.output:
                    details["per_examined"] = self._guessed_calls(bare)
                return details | self._memory(printed.hashagg_batches, printed)
            case Kind.WINDOW:
                return {"per_examined": computed or self._guessed_calls(bare)}
            case Kind.SORT:
                is_on_disk = printed.sort_space_type == "Disk" or "external" in printed.sort_method
                memory = _WORK_MEM if is_on_disk else _ENOUGH_MEMORY
                return _keyed(printed.sort_key) | {"memory_bytes": memory}
            case Kind.REDISTRIBUTE:
                return _keyed(listed(printed.hash_key)) if printed.hash_key else {"keys": 1}
            case Kind.PRODUCER | Kind.CONSUMER:
                return {"keys": 1}
        if printed.node_type in _READS_STORED_ROWS:
            computed = added(computed, {"read_stored_row": bare.examined / max(bare.rows, 1)})
        elif printed.node_type == "Foreign Scan":
            computed = added(computed, {"remote_row": 1})
            self.notes.append("A foreign table's own work is not modelled.")
        return {"per_row": computed}

    def _scan(self, node: PlanNode, bare: Operator) -> dict[str, Any]:
        """A plan gives neither a table's width nor, without ANALYZE, its rows. The cost helps."""
        printed, examined = node.printed, bare.examined
        width = max(bare.width, _USUAL_STORED_WIDTH)
        if printed.total_cost and self._totals.engine != "mppsim" and bare.loops:
            if self._is_orca:
                cost, header = printed.total_cost - _ORCA_SCAN_COST, _ORCA_HEADER_BYTES
                row_cost, byte_cost = 60 * _ORCA_BYTE_COST * bare.columns_read, _ORCA_BYTE_COST
            else:
                cost, header = printed.total_cost - printed.startup_cost, _ROW_HEADER_BYTES
                operators = sum(condition_steps(printed.filter, 1.0).values())
                row_cost, byte_cost = _ROW_COST + _OPERATOR_COST * operators, 1 / _PAGE_BYTES
                if printed.parallel_aware:  # its cost has all the pages, but a share of the rows
                    byte_cost *= node.processes
            if printed.filter and not self._totals.is_analyzed:
                rows = cost / (row_cost + (width + header) * byte_cost)
                examined = max(rows * bare.loops, examined)
            elif examined:
                found = (cost * bare.loops / examined - row_cost) / byte_cost - header
                width = found if bare.width / 2 <= found <= 20 * width else width
        columns = max(0.7 * width / _COLUMN_BYTES, 1) if bare.width or printed.filter else 0
        return {"examined": examined, "stored_width": width, "stored_columns": round(columns)}

    def _join(self, node: PlanNode, bare: Operator) -> dict[str, Any]:
        printed = node.printed
        pairs = bare.rows + printed.rows_removed_by_join_filter * node.times
        if bare.kind is Kind.NESTED_LOOP:
            pairs = max(pairs, bare.inputs[1].rows)
        keys = key_pairs(printed.hash_cond or printed.merge_cond)
        hashed = node.inputs[1].printed
        return self._memory(hashed.hash_batches, hashed) | {
            "examined": pairs,
            "per_examined": condition_steps(printed.join_filter, bare.rows / max(pairs, 1)),
            "keys": len(keys),
            "text_keys": sum("text" in (one.type, other.type) for one, other in keys),
        }

    def _memory(self, batches: float | None, printed: Printed) -> dict[str, Any]:
        if batches is None:
            return {}
        held = 1024 * printed.peak_memory_usage or _WORK_MEM
        return {"memory_bytes": held if batches > 1 else _ENOUGH_MEMORY}

    def _guessed_calls(self, bare: Operator) -> Counts:
        self.notes.append("Aggregates are guessed from row widths; EXPLAIN VERBOSE lists them.")
        own_bytes = bare.width - bare.inputs[0].width * bool(bare.kind is not Kind.AGGREGATE)
        numerics, rest = divmod(max(own_bytes, 8), 32)  # the planner's width of a `numeric`
        return {"numeric_aggregate": numerics, "aggregate": rest // 8}


def _kind(node: PlanNode) -> Kind:
    printed = node.printed
    if printed.is_producer or printed.is_consumer:
        return Kind.PRODUCER if printed.is_producer else Kind.CONSUMER
    kind = _KIND_OF.get(printed.node_type, Kind.UNKNOWN)
    if kind is Kind.AGGREGATE and printed.strategy in ("Hashed", "Mixed"):
        return Kind.HASH_AGGREGATE
    if kind is Kind.GATHER and printed.is_gather and not printed.workers:
        return Kind.COMPUTE
    return Kind.COMPUTE if kind in (Kind.STORE, Kind.APPEND) and not node.inputs else kind


def _title(printed: Printed) -> str:
    if printed.custom_plan_provider:
        return f"{printed.node_type} ({printed.custom_plan_provider})"
    if names := " ".join(dict.fromkeys(filter(None, (printed.relation_name, printed.alias)))):
        return f"{printed.operation or printed.node_type} on {names}"
    if printed.node_type != "Aggregate" and printed.join_type == "Inner":
        return printed.node_type
    named = {"Node Type": printed.node_type, "Join Type": printed.join_type}
    return explain_title(
        named | {"Strategy": printed.strategy, "Partial Mode": printed.partial_mode}
    )


def _own_outputs(node: PlanNode) -> list[str]:
    """Those that no input has computed already."""
    given = {each.strip("()") for below in node.inputs for each in below.printed.output}
    return [each for each in node.printed.output if each.strip("()") not in given]


def _keyed(key: list[str]) -> dict[str, Any]:
    return {"keys": len(key), "text_keys": sum("::text" in part for part in key)}


def _spread(node: PlanNode) -> Spread | None:
    """One heavy key stands for whatever makes the fullest process fuller."""
    if node.skew <= 1:
        return None
    return Spread(node.rows, ((node.skew - 1) / (node.processes - 1),))


def listed(expressions: str | list[str]) -> list[str]:
    """Some versions print a list as one string."""
    return (
        split_list(expressions) if isinstance(expressions, str) and expressions else [*expressions]
    )


def _has_orca_costs(root: Printed) -> bool:
    """A pasted plan often lacks the footer that names the optimizer. GPORCA has no start-up costs
    outside Hash nodes, whereas the planner's hash joins, sorts and aggregates all have one."""
    if any(node.startup_cost for node in root.all() if node.node_type != "Hash"):
        return False
    scans = (node for node in root.all() if node.node_type.endswith("Seq Scan"))
    return all(scan.total_cost >= _ORCA_SCAN_COST for scan in scans)
