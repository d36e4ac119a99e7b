"""A plan as nested dictionaries, with the keys of PostgreSQL's JSON format."""

from typing import Any, NamedTuple

from msgspec import Struct

from mppsim.plan import nodes as n
from mppsim.plan.explain.expressions import Writer
from mppsim.plan.expressions import FALSE, TRUE, Expression, Parameter, conjunction
from mppsim.plan.measurements import Measurements
from mppsim.plan.nodes import JoinKind, MotionKind, Node, Phase, Site
from mppsim.plan.slices import slice_numbers
from mppsim.plan.tree import inputs, outputs

Description = dict[str, Any]

_PARTIAL_MODES = {Phase.WHOLE: "Simple", Phase.PARTIAL: "Partial", Phase.FINAL: "Finalize"}
_TEXT_WIDTH = 32  # PostgreSQL's guess too


class Options(Struct, frozen=True, kw_only=True):
    analyze: bool = False
    verbose: bool = False
    costs: bool = True
    timing: bool = True
    summary: bool = True
    json: bool = False
    dot: bool = False  # the transfer graph, for Graphviz


class Annotations(NamedTuple):
    """What a prediction adds."""

    statement: Description
    nodes: dict[int, Description]  # by number


class Describer:
    def __init__(
        self,
        plan: n.Plan,
        options: Options,
        measurements: Measurements | None,
        annotations: Annotations | None = None,
    ) -> None:
        self._annotations = annotations or Annotations({}, {})
        self._plan = plan
        self._options = options
        self._measurements = measurements
        self._write = Writer(plan)
        self._slices = slice_numbers(plan)

    def statement(self) -> Description:
        steps = [self._tree(step.root) for step in self._plan.steps]
        if len(steps) > 1:
            sequence = {"Node Type": "Sequence", **self._counts(self._plan.steps[-1].root)}
            for key in sequence.keys() & {"Total Cost", "Actual Total Time"}:
                sequence[key] = round(sum(step.get(key, 0) for step in steps), 3)
            steps = [sequence | {"Plans": steps}]
        statement: Description = {"Plan": steps[0]}
        if self._options.verbose and self._plan.notes:
            statement["Refused"] = list(dict.fromkeys(self._plan.notes))
        timed = self._measurements if self._options.summary else None
        if timed is not None:
            statement["Planning Time"] = round(timed.planning_seconds * 1000, 3)
        statement["Optimizer"] = "mppsim"
        if timed is not None:
            statement["Execution Time"] = round(timed.execution_seconds * 1000, 3)
        return statement | self._annotations.statement

    def _tree(self, node: Node) -> Description:
        if isinstance(node, n.Project) and not self._options.verbose:
            return self._tree(node.input)
        description = identity(node, self._plan.segments, self._slices) | self._counts(node)
        if self._options.verbose:
            description["Output"] = self._write.all(outputs(node))
        description |= {key: value for key, value in self._details(node).items() if value}
        description |= self._figures(node) | self._annotations.nodes.get(node.number, {})
        children = [self._tree(child) for child in inputs(node)]
        if isinstance(node, n.Join):
            build = {
                "Node Type": "Hash" if node.keys or node.arms else "Materialize",
                **self._counts(node.right),
            }
            if "Memory Usage" in description:
                build["Memory Usage"] = description.pop("Memory Usage")
            children[0]["Parent Relationship"] = "Outer"
            children[1] = build | {"Parent Relationship": "Inner", "Plans": [children[1]]}
        return description | ({"Plans": children} if children else {})

    def _details(self, node: Node) -> Description:
        write = self._write
        match node:
            case n.Scan() | n.Filter():
                slot = node.slot if isinstance(node, n.Scan) else None
                return {"Filter": self._condition(node.condition), "Transfer Slot": slot}
            case n.RemoteScan() if self._measurements is not None:
                measured = self._measurements.nodes.get(node.number)
                return {"Remote SQL": measured and sorted(measured.remote_sql)}
            case n.RemoteScan():
                return {"Remote SQL": list(node.queries)}
            case n.Join():
                keys, *arms = (
                    conjunction(key.equality for key in each) for each in (node.keys, *node.arms)
                )
                return {
                    "Hash Cond": self._condition(keys),
                    "Hash Arms": write.all(arms),
                    "Join Filter": self._condition(node.condition),
                }
            case n.Aggregate():
                return {"Group Key": write.all(node.keys)}
            case n.Motion():
                how = "copied" if node.copies_busy else "dealt out"
                return {
                    "Hash Key": node.kind is MotionKind.REDISTRIBUTE and write.all(node.keys),
                    "Busy Keys": node.busy and f"{len(node.busy)} {how}",
                }
            case n.Sort():
                return {"Sort Key": list(map(write.sort_key, node.keys)), "Top Rows": node.limit}
            case n.Window():
                order = list(map(write.sort_key, node.order))
                return {"Partition By": write.all(node.partition), "Order By": order}
            case n.SetParameters():
                pairs = zip(node.parameters, node.columns, strict=True)
                return {"Returns": write.all(Parameter(id, column.type) for id, column in pairs)}
            case n.Values(values=()):
                return {"One-Time Filter": write.one(FALSE)}
            case n.FilterProducer() | n.FilterConsumer():
                return self._runtime_filter(node)
        return {}

    def _runtime_filter(self, node: n.FilterProducer | n.FilterConsumer) -> Description:
        spec, size = node.spec, node.spec.expected_bytes
        summaries = {} if self._measurements is None else self._measurements.filters
        built = next((each for each in summaries.values() if each.cond == spec.cond), None)
        return {
            "Runtime Filter": f"anser_rf_{spec.cond}",
            "Filter Key": self._write.all(node.keys),
            "Filter Source": spec.source,
            "Filter Reach": spec.reach.value,
            "Bloom Filter Size": built.filter_bytes if built and built.kind else size,
        } | ({"Plug-ins": spec.plugins} if spec.plugins else {})

    def _counts(self, node: Node) -> Description:
        counts: Description = {}
        if self._options.costs:
            widths = [
                _TEXT_WIDTH if c.type.is_text else c.type.dtype.itemsize for c in outputs(node)
            ]
            counts = {
                "Startup Cost": round(_startup_cost(node), 2),
                "Total Cost": round(node.cost, 2),
                "Plan Rows": round(node.rows),
                "Plan Width": sum(widths),
            }
        if self._measurements is None:
            return counts
        measured = self._measurements.nodes.get(node.number)
        if measured is None:
            return counts | {"Actual Rows": 0, "Actual Loops": 0}
        if self._options.timing:
            counts["Actual Startup Time"] = round(measured.first_seconds * 1000, 3)
            counts["Actual Total Time"] = round(measured.seconds * 1000, 3)
        return counts | {"Actual Rows": measured.rows, "Actual Loops": 1}

    def _figures(self, node: Node) -> Description:
        if self._measurements is None:
            return {}
        measured = self._measurements.nodes.get(node.number)
        figures: Description = {}
        for name, amount in (measured.figures if measured else {}).items():
            figures[name] = -(-int(amount) // 1024) if name.endswith("Usage") else int(amount)
        if summary := self._measurements.filters.get(node.number):
            figures |= {
                "Filter Kind": summary.kind or "none",
                "Filter State": summary.state.value,
                "Filter Keys": summary.keys,
                "Rows Checked": summary.rows_checked,
                "Rows Removed by Bloom Filter": summary.rows_pruned,
            }
            if self._options.timing:
                figures["Filter Wait Time"] = round(summary.wait_ms, 3)
        return figures

    def _condition(self, condition: Expression) -> str | None:
        return None if condition == TRUE else self._write.one(condition)


def identity(node: Node, segments: int, slices: dict[int, int]) -> Description:
    match node:
        case n.Scan():
            return {"Node Type": "Seq Scan", "Relation Name": node.name, "Alias": node.alias}
        case n.RemoteScan():
            return {"Node Type": "Foreign Scan", "Source": node.source, "Table": node.table}
        case n.Join():
            kind = "Left" if node.kind is JoinKind.SINGLE else node.kind.title()
            method = "Hash Join" if node.keys or node.arms else "Nested Loop"
            method = "Intersect Join" if node.closes else method
            return {"Node Type": method, "Join Type": kind}
        case n.Aggregate():
            strategy, mode = "Hashed" if node.keys else "Plain", _PARTIAL_MODES[node.phase]
            return {"Node Type": "Aggregate", "Strategy": strategy, "Partial Mode": mode}
        case n.Motion():
            return _motion(node, segments, slices[node.number])
        case n.FilterProducer() | n.FilterConsumer():
            role = "Producer" if isinstance(node, n.FilterProducer) else "Consumer"
            return {"Node Type": "Custom Scan", "Custom Plan Provider": f"Anser Bloom {role}"}
        case n.Series():
            return {"Node Type": "Function Scan", "Function Name": "generate_series"}
        case n.Values():
            return {"Node Type": "Values Scan" if len(node.values) > 1 else "Result"}
        case n.Share():
            return {"Node Type": "Shared Scan", "Share ID": node.share, "Alias": node.name}
        case n.SharedScan():
            return {"Node Type": "Shared Scan", "Share ID": node.share, "Alias": node.alias}
        case n.Insert() | n.Delete():
            operation = type(node).__name__
            return {
                "Node Type": "ModifyTable",
                "Operation": operation,
                "Relation Name": node.name,
            }
        case n.Window():
            return {"Node Type": "WindowAgg"}
        case n.SetParameters():
            return {"Node Type": "InitPlan"}
        case n.Filter() | n.Project():
            return {"Node Type": "Result"}
    named_as_class: n.Sort | n.Limit | n.Append | n.Expand | n.Logical = node
    return {"Node Type": type(named_as_class).__name__}


def _motion(motion: n.Motion, segments: int, slice: int) -> Description:
    senders = segments if motion.senders is Site.SEGMENTS else 1
    receivers = {MotionKind.GATHER: 1, MotionKind.ANNOUNCE: segments + 1}
    return {
        "Node Type": f"{motion.kind} Motion",
        "Senders": senders,
        "Receivers": receivers.get(motion.kind, segments),
        "Slice": slice,
        "Segments": senders,
    }


def _startup_cost(node: Node) -> float:
    """The cost of the inputs that must be read to their end before the node returns a row."""
    if isinstance(node, n.Join):
        return node.right.cost + _startup_cost(node.left)
    if isinstance(node, (n.Aggregate, n.Sort, n.Window)):
        return node.input.cost
    return next(map(_startup_cost, inputs(node)), 0.0)
