"""Turning the rows that a plan prints, which are one process's, into totals.

| Server | `rows=` is | So the total is |
|---|---|---|
| PostgreSQL | the mean over loops and parallel workers | rows x loops |
| Greenplum, Cloudberry | that of the fullest process | rows x loops x processes, less skew |
| mppsim | the total | rows |

Skew shows where a total is known in another way: a Gather or Broadcast Motion receives all the rows
below it, and a Redistribute Motion cannot receive more than were sent.
"""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from mppsim.errors import SqlError
from mppsim.plan.explain.describe import Description
from mppsim.plan.nodes import Site
from mppsim.server_plans.printed import JOINS, Printed, checked
from mppsim.server_plans.text import unreadable

_KEEPS_ROWS = frozenset({"Hash", "Sort", "WindowAgg", "Redistribute Motion"})
_PASSES_ROWS_ON = frozenset({"Result", "Subquery Scan", "Sequence", "Materialize", "Shared Scan"})
_READS_ONCE = frozenset({"Hash", "Materialize"})  # their input is not started again with them
_COLLECTS = frozenset({"Broadcast Motion", "Gather Motion"})
_MOST_LEVELS = 200  # the walks over a plan are recursive
_MAKES_ROWS = frozenset({"Function Scan", "Values Scan"})


@dataclass(eq=False)
class PlanNode:
    printed: Printed
    number: int
    site: Site
    processes: float  # that run it
    is_copied: bool = False  # each of them has all its rows
    loops: float = 1.0  # in all processes together
    times: float = 1.0  # a count that is printed for one loop, times this, is the total
    rows: float = 0.0
    skew: float = 1.0  # the fullest process's rows over the average
    inputs: "list[PlanNode]" = field(default_factory=list)
    subplans: "list[PlanNode]" = field(default_factory=list)  # it does not return their rows
    parent: "PlanNode | None" = None  # of which it is an input

    @property
    def rows_removed(self) -> float:
        """The rows that its condition removed, over all loops and processes."""
        return (self.printed.rows_removed_by_filter or 0) * self.times


class _Place(NamedTuple):
    site: Site
    processes: float = 1.0
    is_copied: bool = False  # in PostgreSQL: each parallel worker does all of this
    starts: float = 1.0  # in one process; only for estimates


class Totals:
    def __init__(self, statement: Description) -> None:
        self.root = root = checked(statement["Plan"])
        level = [root]
        for _ in range(_MOST_LEVELS):
            level = [child for node in level for child in node.plans]
        if level:
            raise too_deep()
        nodes = list(root.all())
        self.is_analyzed = root.actual_rows is not None
        # Our Announce Motion counts the coordinator among its receivers.
        ends = (max(n.senders, n.receivers - ("Announce" in n.node_type)) for n in nodes)
        self.segments = max(*ends, 1)
        self.workers = 1 + max(node.workers for node in nodes)  # with the leader
        self.engine = _engine(statement, nodes)
        self._estimates_are_totals = self.engine == "cloudberry" and _estimates_totals(nodes)
        self.numbers = itertools.count(1)
        self.nodes: dict[int, PlanNode] = {}
        self.steps: list[PlanNode] = []  # InitPlans and CTEs, and last the plan itself
        is_sequence = root.node_type == "Sequence" and self.engine == "mppsim"
        for step in root.plans if is_sequence and root.plans else [root]:
            self._add_step(step)

    def estimate(self, node: PlanNode) -> float | None:
        """The rows that the server's planner expected, over all processes."""
        rows = node.printed.plan_rows
        if rows is None or self.engine == "mppsim":
            return rows
        rows /= node.processes if self._estimates_are_totals else 1
        return rows if node.is_copied else rows * node.processes

    def _add_step(self, root: Printed) -> None:
        site = _site_below(root) if self.engine != "postgres" else Site.COORDINATOR
        place = _Place(site, self.segments if site is Site.SEGMENTS else 1)
        self.steps.append(self._node(root, place, None))

    def _node(self, printed: Printed, place: _Place, known_rows: float | None) -> PlanNode:
        """`known_rows`: the total, if a motion above has shown it."""
        node = PlanNode(printed, next(self.numbers), place.site, place.processes)
        self.nodes[node.number] = node
        for subplan in printed.plans:
            if subplan.parent_relationship == "InitPlan":
                self._add_step(subplan)
        for child in printed.inputs:
            known_below = known_rows if _has_rows_of(printed, child) else None
            if printed.node_type in _COLLECTS and self.engine == "cloudberry":
                known_below = printed.actual_rows
            below = self._place_of_input(node, child, place)
            node.inputs.append(self._node(child, below, known_below))
        if printed.node_type == "Sequence":  # it returns only its last input's rows
            node.subplans, node.inputs = node.inputs[:-1], node.inputs[-1:]
        for each in node.inputs:
            each.parent = node
        node.is_copied = place.is_copied or self._is_copied(node)
        self._count(node, place, known_rows)
        for subplan in printed.plans:
            if subplan.parent_relationship == "SubPlan":
                is_hashed = f"hashed {subplan.subplan_name}" in printed.filter + printed.join_filter
                tested = max(each.rows for each in (node, *node.inputs)) / place.processes
                below = place._replace(starts=1.0 if is_hashed else tested)
                node.subplans.append(self._node(subplan, below, None))
        return node

    def _count(self, node: PlanNode, place: _Place, known_rows: float | None) -> None:
        printed, copies = node.printed, place.processes if node.is_copied else 1
        if printed.actual_rows is None or not self.is_analyzed:
            node.times = node.loops = place.starts * place.processes / copies
            starts = 1 if self.engine == "mppsim" else place.starts
            node.rows = (self.estimate(node) or 0) * starts
            return
        if self.engine == "mppsim":
            node.times = 1 / copies
        elif self.engine == "postgres":
            # A worker that gets no probe rows never starts the build side.
            loops = printed.actual_loops
            node.times = node.loops = max(loops / copies, min(loops, 1))
        else:
            # Greenplum 6 calls a node that returned no row "never executed".
            loops = printed.actual_loops or int(any(each.loops for each in node.inputs))
            node.loops = loops * place.processes / copies
            if node.loops > 1 and printed.actual_loops == 1:
                node.skew = _skew(node, printed.actual_rows, known_rows)
            node.times = node.loops / node.skew
        node.rows = printed.actual_rows * node.times
        if printed.node_type == "Materialize" and not printed.actual_loops:  # of a Shared Scan
            node.rows = node.inputs[0].rows

    def _is_copied(self, node: PlanNode) -> bool:
        if node.site is not Site.SEGMENTS or self.engine == "postgres":
            return False
        if node.printed.is_motion:
            return node.printed.node_type in ("Broadcast Motion", "Announce Motion")
        return bool(node.inputs) and all(each.is_copied for each in node.inputs)

    def _place_of_input(self, node: PlanNode, child: Printed, place: _Place) -> _Place:
        parent = node.printed
        if parent.is_motion:
            if parent.senders > 1 or self.segments == 1:
                return _Place(Site.SEGMENTS, max(parent.senders, 1))
            on_segment = _site_below(child) is Site.SEGMENTS
            return _Place(Site.ONE_SEGMENT if on_segment else Site.COORDINATOR)
        if parent.is_gather and parent.workers:
            # The planner expects less of a leader that has more workers to serve.
            leader = 1 if self.is_analyzed else max(1 - 0.3 * parent.workers, 0)
            return _Place(Site.SEGMENTS, parent.workers + leader, starts=place.starts)
        if parent.node_type in _READS_ONCE:
            place = place._replace(starts=1.0)
        elif parent.node_type == "Nested Loop" and node.inputs:
            outer = node.inputs[0]
            return place._replace(starts=outer.rows / (1 if outer.is_copied else place.processes))
        is_whole = parent.node_type in _READS_ONCE or (parent.node_type in JOINS and node.inputs)
        if self.engine == "postgres" and place.site is Site.SEGMENTS and is_whole:
            return place._replace(is_copied=not any(each.parallel_aware for each in child.all()))
        return place


def too_deep() -> SqlError:
    return unreadable(None, f"it is nested too deeply (over {_MOST_LEVELS} levels)")


def _has_rows_of(node: Printed, child: Printed) -> bool:
    """Whether the node returns just the rows of this input."""
    is_alike = (child.actual_rows, child.actual_loops) == (node.actual_rows, node.actual_loops)
    passes_on = node.node_type in _PASSES_ROWS_ON and not node.filter and child is node.inputs[-1]
    return node.node_type in _KEEPS_ROWS or (passes_on and is_alike)


def _skew(node: PlanNode, fullest: float, known_rows: float | None) -> float:
    """The skew of a node in a Cloudberry plan. Without evidence, it is its first input's."""
    if node.printed.is_motion:
        sent = node.inputs[0].rows
        known_rows = sent if known_rows is None else min(known_rows, sent)
    if known_rows and fullest <= known_rows:
        return max(fullest * node.processes / known_rows, 1)
    return node.inputs[0].skew if node.inputs and not node.printed.is_motion else 1.0


def _engine(statement: Description, nodes: list[Printed]) -> str:
    settings = statement.get("Settings")
    named = isinstance(settings, dict) and settings.get("Optimizer")
    optimizer = statement.get("Optimizer") or named
    if optimizer == "mppsim":
        return "mppsim"
    return "cloudberry" if optimizer or any(node.is_motion for node in nodes) else "postgres"


def _estimates_totals(nodes: list[Printed]) -> bool:
    """Some versions' JSON estimates the whole cluster's rows, where their text has one process's.

    It shows at a motion that collects rows, and otherwise it is Greenplum 6's way.
    """
    if nodes[0].line is not None:
        return False
    for node in nodes:
        if node.node_type == "Gather Motion" and node.senders > 1:
            sent = node.inputs[0].plan_rows or 0
            if sent > node.senders and node.inputs[0].node_type != "Limit":
                return node.plan_rows == sent
    return nodes[0].parallel_aware is None


def _site_below(node: Printed) -> Site:
    """Where the slice with this node at its top runs, if no motion above says."""
    if node.is_motion:
        return Site.COORDINATOR if "Gather" in node.node_type else Site.SEGMENTS
    if not node.inputs:
        is_stored = "Scan" in node.node_type and node.node_type not in _MAKES_ROWS
        return Site.SEGMENTS if is_stored else Site.COORDINATOR
    sites = set(map(_site_below, node.inputs))
    return Site.SEGMENTS if sites == {Site.SEGMENTS} else Site.COORDINATOR
