"""What each node of a server's plan has to do, as an `Operator`."""

import math
import re
from typing import Any

from msgspec.structs import replace

from mppsim.plan.explain.text import title as explain_title
from mppsim.prediction.steps import added
from mppsim.prediction.work import AGGREGATES, JOINS, Counts, Kind, Operator, Spread, Work
from mppsim.server_plans.calls import GUESSED, NUMERIC_BYTES, aggregated, computed
from mppsim.server_plans.expressions import column_names, condition_steps, key_pairs, operator_count
from mppsim.server_plans.extra import above
from mppsim.server_plans.printed import Jit, Printed
from mppsim.server_plans.scans import COLUMN_BYTES, Scans
from mppsim.server_plans.text import listed
from mppsim.server_plans.totals import PlanNode, Totals

_FOREIGN_SCANS = ("Foreign Scan", "Dynamic Foreign Scan", "External Scan")
_KINDS = {
    Kind.SCAN: (
        *("Seq Scan", "Dynamic Seq Scan", "Sample Scan", "Table Scan", "Dynamic Table Scan"),
        *("Append-only Scan", "Append-only Columnar Scan"),
    ),
    Kind.INDEX_SCAN: (
        *("Index Scan", "Index Only Scan", "Bitmap Heap Scan", "Tid Scan", "Tid Range Scan"),
        *("Dynamic Index Scan", "Dynamic Index Only Scan", "Dynamic Bitmap Heap Scan"),
    ),
    Kind.COMPUTE: (
        *("Result", "Subquery Scan", "ProjectSet", "Function Scan", "Values Scan", "CTE Scan"),
        *("WorkTable Scan", "Memoize", "Partition Selector", "Assert", "InitPlan"),
        *("TupleSplit", "Expand", *_FOREIGN_SCANS),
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
_FILTERS_ITS_OUTPUT = JOINS | AGGREGATES | {Kind.WINDOW}
_READS_STORED_ROWS = ("CTE Scan", "WorkTable Scan", "Materialize", "Shared Scan", "Memoize")

_SUM = re.compile(r"\b(?:sum|avg)\(")
_OPERATORS_PER_FUNCTION = 3
_SCATTERED_KEYS = 0.65  # real keys often come in runs or in order, which a plan does not show
_SELECTIVE = 10  # a condition is, if it removes so many rows for each that it keeps
_USUAL_WIDTH = 16  # of a row, under COSTS OFF
_WORK_MEM = 4 * 2**20  # PostgreSQL's default
_ENOUGH_MEMORY = 2.0**60


def work_of(totals: Totals, jit: Jit) -> Work:
    """Operators have their nodes' numbers. A Hash node is a part of its join's operator."""
    maker = _Maker(totals, jit)
    steps = tuple(map(maker.step, totals.steps))
    return Work(steps, notes=tuple(dict.fromkeys(maker.notes)))


class _Maker:
    def __init__(self, totals: Totals, jit: Jit) -> None:
        self._totals, self._scans = totals, Scans(totals)
        self.notes: list[str] = []
        self._jit = jit
        self._compiling = sum(node.processes for node in totals.nodes.values() if _compiles(node))

    def step(self, root: PlanNode) -> Operator:
        operator = self._operator(root)
        if not root.printed.subplan_name.startswith("CTE"):
            return operator
        return above(operator, next(self._totals.numbers), Kind.STORE, "CTE")

    def _operator(self, node: PlanNode) -> Operator:
        printed, kind = node.printed, _kind(node)
        if printed.node_type == "Hash":
            return self._operator(node.inputs[0])
        width = _USUAL_WIDTH if printed.plan_width is None else printed.plan_width
        removed = node.rows_removed
        if kind is Kind.SCAN and removed > _SELECTIVE * node.rows:
            removed *= node.skew  # as `_scanned` explains
        pruned = printed.rows_removed_by_pushdown_runtime_filter * node.times
        # A bitmap scan's inputs only find its rows.
        below = () if kind is Kind.INDEX_SCAN else tuple(map(self._operator, node.inputs))
        operator = Operator(
            kind=kind,
            number=node.number,
            title=_title(printed),
            rows=node.rows + pruned,
            width=width,
            columns=_columns(printed, width),
            columns_read=len(column_names(printed.filter)),
            inputs=below,
            subplans=tuple(map(self._operator, node.subplans)),
            site=node.site,
            is_copied=node.is_copied,
            spread=_spread(node),
            examined=node.rows + pruned + removed,
            scattered=_SCATTERED_KEYS,
            loops=node.loops,
            per_loop=self._per_loop(node),
        )
        passing = operator.rows / max(operator.examined, 1)
        testing = condition_steps(printed.filter, passing)
        if not (printed.filter and kind in _FILTERS_ITS_OUTPUT):
            operator = replace(operator, per_examined=testing)
            return replace(operator, **self._details(node, operator))
        unfiltered = replace(operator, rows=operator.examined)
        unfiltered = replace(unfiltered, **self._details(node, unfiltered))
        filtered = above(unfiltered, next(self._totals.numbers), Kind.COMPUTE, "Filter")
        return replace(filtered, rows=operator.rows, per_examined=testing)

    def _per_loop(self, node: PlanNode) -> Counts:
        loops = max(node.loops / (1 if node.is_copied else node.processes), 1)
        looking_up = {"find_group": 1.0} if node.printed.node_type == "Memoize" else {}
        compiling = self._compiled(node) if self._jit.functions else {}
        return added(looking_up, compiling, 1 / loops)

    def _compiled(self, node: PlanNode) -> Counts:
        """Each process compiles the nodes that it runs, and a new worker first loads the compiler.
        All nodes are taken to have as many functions, which a long condition makes larger."""
        printed, parent = node.printed, node.parent
        functions = _compiles(node) * self._jit.functions / max(self._compiling, 1)
        functions += operator_count(printed.filter + printed.join_filter) / _OPERATORS_PER_FUNCTION
        workers = parent.printed.workers / node.processes if parent else 0
        if self._jit.options.optimization:
            return {"optimize_function": functions, "start_optimizer": workers}
        return {"compile_function": functions, "start_compiler": workers}

    def _groups_above(self, sort: PlanNode) -> float | None:
        """A sort's distinct keys, if an aggregate above it groups by them."""
        parent = sort.parent
        if parent and parent.printed.is_gather:
            parent = parent.parent
        if parent is None or _kind(parent) is not Kind.AGGREGATE or parent.printed.grouping_sets:
            return None
        groups = parent.rows + parent.rows_removed
        is_whole = parent.inputs[0].rows >= 0.9 * sort.inputs[0].rows  # no LIMIT has stopped it
        return max(groups / max(parent.loops, 1), 1) if is_whole else None

    def _details(self, node: PlanNode, bare: Operator) -> dict[str, Any]:
        printed, per_row = node.printed, {"per_row": computed(node)}
        match bare.kind:
            case Kind.SCAN:
                return self._scanned(node, bare) | per_row
            case Kind.INDEX_SCAN:
                return self._scans.indexed(node, bare) | per_row
            case Kind.HASH_JOIN | Kind.MERGE_JOIN | Kind.NESTED_LOOP:
                return self._join(node, bare) | per_row
            case Kind.AGGREGATE | Kind.HASH_AGGREGATE | Kind.WINDOW:
                return self._aggregate(node, bare)
            case Kind.SORT:
                is_on_disk = printed.sort_space_type == "Disk" or "external" in printed.sort_method
                return _keyed(len(printed.sort_key), node) | {
                    "memory_bytes": _WORK_MEM if is_on_disk else _ENOUGH_MEMORY,
                    "distinct_keys": self._groups_above(node),
                    "sorts_all": bool(printed.sort_method) and "top-N" not in printed.sort_method,
                }
            case Kind.REDISTRIBUTE:
                return _keyed(len(listed(printed.hash_key)) or 1, node)
            case Kind.PRODUCER | Kind.CONSUMER:
                return {"keys": 1}
        if printed.node_type in _READS_STORED_ROWS:
            reading = {"read_stored_row": 1, "scan_output": 1, "read_column": bare.columns / 2}
            if not node.inputs:
                return per_row | {"per_examined": added(bare.per_examined, reading)}
            return {"per_row": {"read_stored_row": 1}}
        if printed.node_type in _FOREIGN_SCANS:
            self.notes.append("A foreign table's own work is not modelled.")
            return {"per_row": added(computed(node), {"remote_row": 1})}
        return per_row

    def _scanned(self, node: PlanNode, bare: Operator) -> dict[str, Any]:
        """The few rows that meet a selective condition may lie on one segment, but every segment
        reads its share of the table."""
        fields = self._scans.sequential(node, bare)
        return fields | ({"spread": None} if fields["examined"] > _SELECTIVE * node.rows else {})

    def _aggregate(self, node: PlanNode, bare: Operator) -> dict[str, Any]:
        printed = node.printed
        if not node.inputs:
            return {}
        if printed.node_type in ("Aggregate", "WindowAgg"):
            details = aggregated(node, bare, self._scans.has_planner_costs)
            self.notes += [GUESSED] * (not printed.output)
        else:
            details = {"keys": len(printed.group_key) or max(bare.columns, 1)}
        details |= _keyed(details.get("keys", len(printed.group_key)), node.inputs[0])
        return details | self._memory(printed.hashagg_batches, printed)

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
            "is_shared": bool(hashed.parallel_aware),
            "keys": len(keys),
            "text_keys": sum("text" in (one.type, other.type) for one, other in keys),
        }

    def _memory(self, batches: float | None, printed: Printed) -> dict[str, Any]:
        if batches is None:
            return {}
        held = 1024 * printed.peak_memory_usage or _WORK_MEM
        return {"memory_bytes": held if batches > 1 else _ENOUGH_MEMORY}


def _compiles(node: PlanNode) -> bool:
    printed = node.printed
    is_plain = printed.node_type in ("Hash", "Sort", "Limit", "Append", "Materialize")
    return not (is_plain or printed.is_motion or printed.is_gather)


def _columns(printed: Printed, width: float) -> int:
    """A scan may list more than are used, but its width counts only those."""
    guessed = math.ceil(width / COLUMN_BYTES)
    return min(len(printed.output), math.ceil(width / 4)) or min(guessed, 4 + guessed // 3)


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


def _keyed(keys: int, source: PlanNode) -> dict[str, Any]:
    """A plan gives no types. The wider the source's columns are, the more keys must be text."""
    printed, width = source.printed, source.printed.plan_width or 0
    sums = sum(bool(_SUM.search(each)) for each in printed.output)  # wide, and seldom keys
    columns = _columns(printed, width) - sums
    if not printed.output:
        is_aggregated = any(each.node_type == "Aggregate" for each in printed.all())
        sums, columns = min(int(width // NUMERIC_BYTES), 2) * is_aggregated, keys + 1
    width -= NUMERIC_BYTES * sums
    share = min(max(width / max(columns, 1) / COLUMN_BYTES - 1, 0), 1)
    return {"keys": keys, "text_keys": keys * share}


def _spread(node: PlanNode) -> Spread | None:
    """One heavy key stands for whatever makes the fullest process fuller."""
    if node.skew <= 1:
        return None
    return Spread(node.rows, ((node.skew - 1) / (node.processes - 1),))
