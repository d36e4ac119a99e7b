"""The aggregates, window functions and other expressions that a plan's node computes."""

import math
from typing import Any

from mppsim.prediction.steps import added
from mppsim.prediction.work import Counts, Operator
from mppsim.server_plans.expressions import aggregate_steps, output_steps
from mppsim.server_plans.printed import Printed
from mppsim.server_plans.scans import OPERATOR_COST, ROW_COST
from mppsim.server_plans.totals import PlanNode

GUESSED = "Aggregates are guessed from row widths and costs; EXPLAIN VERBOSE lists them."
NUMERIC_BYTES = 32  # the planner's width of a `numeric` that is computed
_LEAST_COLUMN_BYTES = 4


def computed(node: PlanNode) -> Counts:
    """The steps that its expressions take for each row that it returns."""
    return output_steps(_own(node, node.printed.output), _numerics(node.printed) > 0)


def aggregated(node: PlanNode, bare: Operator, has_planner_costs: bool) -> dict[str, Any]:
    """The fields of an Aggregate's or a WindowAgg's `Operator`."""
    printed, taken = node.printed, node.inputs[0].rows
    if printed.output:
        has_numerics = _numerics(printed) > 0 or "::numeric" in printed.filter
        calls = aggregate_steps(_own(node, [*printed.output, printed.filter]), has_numerics)
        each = calls.states if printed.partial_mode == "Finalize" else calls.for_each_row
        if calls.distinct:  # each group's values are sorted
            sorting = {"store_row": 1, "sort_comparison": math.log2(2 + taken / max(bare.rows, 1))}
            each = added(each, sorting, calls.distinct)
    else:
        each = _guessed(node, has_planner_costs)
    if printed.partial_mode == "Finalize":  # each row brings a state, to be unpacked
        each = added(each, {"numeric_state": each.get("numeric_aggregate", 0)})
    fields = {"per_examined": each, "per_row": computed(node)}
    return fields | _grouping_sets(printed, each, taken)


def _own(node: PlanNode, expressions: list[str]) -> list[str]:
    """The expressions, with a plain name in place of what an input has computed already."""
    given = {each for below in node.inputs for each in below.printed.output if "(" in each}
    for each in sorted(given, key=len, reverse=True):
        whole = each if each.startswith("(") else f"({each})"
        expressions = [expression.replace(whole, "given") for expression in expressions]
    return expressions


def _numerics(printed: Printed) -> int:
    """How many computed `numeric` columns its width has room for."""
    if printed.plan_width is None:
        return 1
    others = _LEAST_COLUMN_BYTES * len(printed.output)
    each = NUMERIC_BYTES - _LEAST_COLUMN_BYTES * bool(others)
    return max(int((printed.plan_width - others) // each), 0)


def _guessed(node: PlanNode, has_planner_costs: bool) -> Counts:
    """The planner charges alike for each key, aggregate and operator, on each input row."""
    printed, below = node.printed, node.inputs[0].printed
    numerics = _numerics(printed) - _numerics(below) * (printed.node_type == "WindowAgg")
    calls = float(max(numerics, 1))
    if has_planner_costs and below.plan_rows and printed.total_cost:
        cost = printed.total_cost - below.total_cost - ROW_COST * (printed.plan_rows or 0)
        charged = cost / below.plan_rows / OPERATOR_COST - len(printed.group_key)
        calls = min(charged, calls if printed.grouping_sets else 3 * calls)
    numerics = max(min(numerics, round(calls)), 0)
    others = max(calls - numerics, 0)
    arithmetic = others / 2 if numerics else 0
    # Input bytes that are neither keys nor numbers are there because a function reads them.
    unexplained = (below.plan_width or 0) - (printed.plan_width or 0) - NUMERIC_BYTES * calls
    return {
        "numeric_aggregate": numerics,
        "numeric_operation": arithmetic,
        "aggregate": others - arithmetic,
        "text_byte": max(unexplained, 0),
    }


def _grouping_sets(printed: Printed, each: Counts, taken: float) -> dict[str, Any]:
    """A row is added to a group of every set. Sets are hashed, or follow the order of a sort."""
    phases = printed.grouping_sets
    hashed = [key for phase in phases for key in phase.hash_keys]
    ordered = [key for phase in phases for key in phase.group_keys]
    if not hashed and not ordered:
        return {}
    sorts = sum(bool(phase.sort_key) for phase in phases)
    more: Counts = {"find_group": max(len(hashed) - 1, 0), "store_row": sorts}
    more["sort_comparison"] = sorts * math.log2(taken + 2)
    keys = sum(map(len, hashed)) or max(map(len, ordered))
    sets = len(hashed) + len(ordered)
    return {"per_examined": added(more, each, sets), "keys": keys, "grouping_sets": sets}
