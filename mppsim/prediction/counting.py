"""From the rows that a plan had here to its `Work` on the target."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from mppsim.optimizer.placement import Placements
from mppsim.plan import nodes as n
from mppsim.plan.explain import titles
from mppsim.plan.expressions import TRUE, Expression
from mppsim.plan.measurements import NodeMeasurement
from mppsim.plan.nodes import MotionKind, Node, Phase, Site
from mppsim.plan.stand_ins import stand_in_names
from mppsim.plan.tree import columns_read, expressions_of, inputs, outputs
from mppsim.prediction import shapes
from mppsim.prediction.counted_filters import Counted, CountedFilters
from mppsim.prediction.first_reads import FirstReads
from mppsim.prediction.growth import Growth
from mppsim.prediction.occupancy import groups_behind, processes_per_group
from mppsim.prediction.planning import TargetPlan
from mppsim.prediction.result import STAND_INS
from mppsim.prediction.steps import call_steps, condition_steps, expression_steps
from mppsim.prediction.work import Kind, Operator, Work

_MOTION_KINDS = {
    MotionKind.GATHER: Kind.GATHER,
    MotionKind.REDISTRIBUTE: Kind.REDISTRIBUTE,
    MotionKind.EXPLICIT: Kind.REDISTRIBUTE,
    MotionKind.BROADCAST: Kind.BROADCAST,
    MotionKind.ANNOUNCE: Kind.BROADCAST,
}
_FEWEST_ROWS_FOR_WIDTH = 200  # in fewer, the frames' own bytes weigh too much
_REMOVED = "Rows Removed by Filter"
_PARTITIONS = (
    "Partitions are skipped by conditions and filters; a Partition Selector is not modelled."
)


def work_of(planned: TargetPlan, counted: Counted) -> Work:
    return _Counter(planned, counted).work()


class _Counter:
    def __init__(self, planned: TargetPlan, counted: Counted) -> None:
        self._planned, self._target = planned, planned.target
        self._measured, self._segments = counted.measurements, planned.real.segments
        self._estimator = planned.estimates.estimator
        self._placements = Placements(planned.real)
        self._filters = CountedFilters(planned, counted)
        self._new_numbers = itertools.count(len(planned.growth) + 1)
        self._rows: dict[int, float] = {}  # here, with copies counted once
        self._final_groups: float | None = None  # of the aggregate above the node at hand
        self._survivors: dict[int, float] = {}  # what the last scan with a slot let through
        self._grown, self._reads = Growth(planned), FirstReads()
        self._titles = titles(planned.plan)
        self._notes: list[str] = []

    def work(self) -> Work:
        steps = []
        for step in self._planned.plan.steps:
            steps.append(self._operator(step.root, step.site or Site.SEGMENTS))
            if type(step.root) is n.Share:
                self._placements.shares[step.root.share] = self._placements(step.root.input)
        scans = (node for node in self._planned.nodes() if type(node) is n.Scan)
        tables = {self._planned.real.table(scan.table) for scan in scans}
        if stand_ins := stand_in_names(tables):
            self._notes.append(STAND_INS.format(stand_ins))
        if empty := sorted(t.name for t in tables if not self._planned.real.statistics(t.oid).rows):
            self._notes.append(f"Nothing can be judged of {', '.join(empty)}: there are no rows.")
        notes = dict.fromkeys([*self._notes, *self._filters.notes])
        return Work(tuple(steps), self._filters.work(steps), tuple(notes))

    def _operator(self, node: Node, site: Site, wanted: float | None = None) -> Operator:
        """`wanted`: under a LIMIT that was reached, the share of the rows here that it needed."""
        source, consumers = node, list[n.FilterConsumer]()
        while type(source) is n.FilterConsumer:
            consumers.insert(0, source)
            source = source.input
        if type(source) is n.Scan:
            return self._scan(source, consumers, site, wanted)
        rows = self._rows[node.number] = self._measurement(node).rows / self._copies(node, site)
        if type(node) is n.Aggregate and node.phase is not Phase.PARTIAL:
            self._final_groups = rows if node.phase is Phase.FINAL else None
        final_groups, below = self._final_groups, []
        for child in inputs(node):
            if type(node) is n.Join:
                self._final_groups = None
            child_site = node.senders if type(node) is n.Motion else site
            below.append(self._operator(child, child_site, self._wanted(node, child, wanted)))
        groups = self._groups(node, site, final_groups) if type(node) is n.Aggregate else rows
        self._grown.learn(node, [self._rows[child.number] for child in inputs(node)], groups)
        built = [self._reads.of_all(node.right)] if type(node) is n.Join else []
        operator = self._bare(node, site, rows * self._growth(node, wanted))
        reads = (self._reads.of(node), *built)
        operator = replace(operator, inputs=tuple(below), first_reads=reads if any(reads) else ())
        return self._detailed(node, operator, groups)

    def _detailed(self, node: Node, bare: Operator, groups: float) -> Operator:
        details: dict[str, Any] = {}
        match node:
            case n.Join():
                details = self._join(node, bare)
            case n.Aggregate():
                details = self._aggregate(node, bare, groups)
            case n.Motion():
                return self._motion(node, bare)
            case n.Sort():
                details = self._keyed([key.column for key in node.keys])
                details |= {"kind": Kind.SORT} | self._limited(node.limit, bare)
            case n.Limit():
                most = getattr(node.count, "value", None)
                details = {"kind": Kind.LIMIT} | self._limited(most, bare)
            case n.Window():
                key = [*node.partition, *(key.column for key in node.order)]
                details = {"kind": Kind.WINDOW, "per_examined": call_steps(node.calls)}
                if key:  # our Window sorts its input by itself
                    ordered = replace(bare, kind=Kind.SORT, title="Sort", **self._keyed(key))
                    details["first_reads"] = ()
                    details["inputs"] = (replace(ordered, number=next(self._new_numbers)),)
            case n.Filter():
                passing = bare.rows / max(bare.input_rows, 1)
                details = {"per_examined": condition_steps(node.condition, passing)}
            case n.Project() | n.Series() | n.Values():
                details = {"per_row": expression_steps(expressions_of(node))}
            case n.Expand():
                steps = expression_steps(expressions_of(node))
                details = {"per_examined": steps, "per_row": {"output_row": 1}}
            case n.Append():
                details = {"kind": Kind.APPEND}
            case n.Share():
                details = {"kind": Kind.STORE}
            case n.SharedScan():
                details = {"per_row": {"read_stored_row": 1}}
            case n.FilterProducer():
                details = {"kind": Kind.PRODUCER, "filter": node.spec.cond}
                details |= self._keyed(node.keys)
            case n.FilterConsumer():
                details = self._filters.consumer(node) | self._keyed(node.keys)
            case n.RemoteScan():
                details = {"per_row": {"remote_row": 1}}
                self._notes.append("An attached database's own work is not modelled.")
            case n.SetParameters():
                pass
            case _:
                _unpriced: n.Scan | n.Insert | n.Delete | n.Logical = node
                details = {"kind": Kind.UNKNOWN}
        return replace(bare, **details)

    def _bare(self, node: Node, site: Site, rows: float) -> Operator:
        columns = outputs(node)
        return Operator(
            kind=Kind.COMPUTE,
            number=node.number,
            title=self._titles[node.number],
            rows=rows,
            width=shapes.width(columns, self._estimator, self._target),
            columns=len(columns),
            columns_read=len(columns_read(node)),
            site=site,
            is_ordered=self._measurement(node).is_ordered,
            is_copied=site is Site.SEGMENTS and self._placements(node).is_copied,
        )

    def _scan(
        self, scan: n.Scan, consumers: list[n.FilterConsumer], site: Site, wanted: float | None
    ) -> Operator:
        """A scan applies its consumers by itself, so the rows between its tests are worked out."""
        measured, copies = self._measurement(scan), self._copies(scan, site)
        stored = self._planned.real.statistics(scan.table).rows
        resumed = None if scan.slot is None else self._survivors.get(scan.slot)
        tests: list[n.FilterConsumer | None] = [*consumers]  # None is the scan's own condition
        tests.insert(scan.filters_first, None)
        counts = [
            self._filters.dropped(test) if test else (measured.figures.get(_REMOVED, 0), 0)
            for test in tests
        ]
        rows = (measured.rows + sum(removed for removed, _ in counts)) / copies  # that it read
        unread = sum(skipped for _, skipped in counts) / copies
        table: float = stored if scan.number in self._measured.nodes else 0
        growth = self._growth(scan, wanted)
        table_growth = self._estimator.table_rows(scan) / max(stored, 1)
        if wanted is not None:
            table, table_growth = rows + unread, wanted
        # Blocks are skipped first: by the scan's condition, and then by each filter.
        kept = [0.0] * len(tests)
        kept[scan.filters_first] = (rows + unread) / max(table, 1)
        for at, (_, skipped) in enumerate(counts):
            if tests[at]:
                kept[at] = 1 - skipped / copies / max(rows + unread, 1)
                unread -= skipped / copies
        operator = replace(
            self._bare(scan, site, table * table_growth),
            kind=Kind.SCAN,
            examined=table * table_growth,
            unskipped=math.prod(kept),
            is_partitioned=self._planned.real.table(scan.table).partitioning is not None,
            spread=shapes.stored_spread(scan, self._planned),
            **shapes.stored_row(scan, self._planned),
        )
        if operator.is_partitioned and self._target.engine.executor == "rows":
            self._notes.append(_PARTITIONS)
        self._reads.scanned(scan, operator.examined * operator.unskipped)
        for at, test in enumerate(tests):
            reads = (self._reads.of(test or scan),)
            tested, rows = rows, rows - counts[at][0] / copies
            guess = 1.0 if test else self._estimated_share(scan)
            passing = rows / tested if tested > 0 else guess
            left, unskipped = operator.rows * kept[at] * passing, math.prod(kept[at:])
            if test:
                details = self._filters.consumer(test) | self._keyed(test.keys)
                bare = self._bare(test, site, left)
                details |= {"unskipped": unskipped, "own_unskipped": kept[at]}
                details["is_partitioned"] = operator.is_partitioned
                operator = replace(bare, inputs=(operator,), first_reads=reads, **details)
                continue
            left *= growth / table_growth if table_growth else 0  # LIMIT 0 reads nothing
            if at:
                number = next(self._new_numbers)
                bare = replace(self._bare(scan, site, left), number=number, title="Filter")
                skipping = {"unskipped": unskipped, "is_partitioned": operator.is_partitioned}
                operator = replace(bare, inputs=(operator,), **skipping)
            is_tested = scan.condition != TRUE and resumed is None
            steps = condition_steps(scan.condition, passing) if is_tested else {}
            operator = replace(operator, rows=left, per_examined=steps, first_reads=reads)
        self._rows |= dict.fromkeys([node.number for node in (scan, *consumers)], rows)
        if scan.slot is not None:
            self._survivors[scan.slot] = rows
        return operator

    def _estimated_share(self, scan: n.Scan) -> float:
        return self._planned.estimates.nodes[scan.number].rows / self._estimator.table_rows(scan)

    def _join(self, join: n.Join, bare: Operator) -> dict[str, Any]:
        figures, keys = self._measurement(join).figures, join.keys or sum(join.arms, ())
        scale = self._growth(join, None) / self._copies(join, bare.site)
        removed = figures.get("Rows Removed by Join Filter", 0)
        pairs = bare.rows + removed * scale
        if not keys:
            growth = math.prod(self._growth(side, None) for side in inputs(join))
            pairs = max(bare.rows, (self._rows[join.number] + removed) * growth)
        steps = dict(condition_steps(join.condition, bare.rows / max(pairs, 1)))
        if join.closes:  # its paths return no rows, so only their inputs are priced there
            pairs = max(pairs, 1)
            steps["probe_dense_table"] = figures.get("List Entries Read", 0) * scale / pairs
        return self._keyed([key.right for key in keys]) | {
            "kind": Kind.HASH_JOIN if keys else Kind.NESTED_LOOP,
            "examined": pairs,
            "per_examined": steps,
        }

    def _groups(self, node: n.Aggregate, site: Site, final: float | None) -> float:
        """The groups in the run here. One that several segments hold counts once."""
        returned, rows = self._rows[node.number], self._rows[node.input.number]
        if not self._is_per_segment(node, site):
            return returned
        return groups_behind(returned, rows, self._segments) if final is None else final

    def _is_per_segment(self, node: n.Aggregate, site: Site) -> bool:
        is_spread = site is Site.SEGMENTS and not self._placements(node).is_copied
        return node.phase is Phase.PARTIAL and is_spread

    def _aggregate(self, node: n.Aggregate, bare: Operator, groups: float) -> dict[str, Any]:
        details = self._keyed(node.keys) | {
            "kind": Kind.HASH_AGGREGATE if node.keys else Kind.AGGREGATE,
            "per_examined": call_steps(node.calls),
            "rows": min(bare.rows, bare.input_rows) if node.keys else 1,
        }
        if not self._is_per_segment(node, bare.site):
            return details
        returned, rows = self._rows[node.number], self._rows[node.input.number]
        if_random = processes_per_group(rows, groups, self._segments) - 1
        partial = min((returned / max(groups, 1) - 1) / if_random, 1) if if_random > 0.01 else 1
        groups = min(groups * self._growth(node, None), bare.input_rows) if node.keys else 1
        return details | {"rows": groups, "partial": max(partial, 0) if node.keys else 1}

    def _limited(self, most: object, bare: Operator) -> dict[str, Any]:
        if not isinstance(most, int):
            return {}
        rows = min(most, bare.input_rows) if bare.is_spread or bare.rows >= most else bare.rows
        return {"rows": rows, "partial": 1.0 if bare.is_spread else None}

    def _motion(self, motion: n.Motion, bare: Operator) -> Operator:
        kind, (source,), target = _MOTION_KINDS[motion.kind], bare.inputs, self._target
        if target.processes == 1 and (kind is not Kind.GATHER or not target.engine.has_segments):
            return replace(bare, rows=source.rows, title="Result")
        measured, rows = self._measurement(motion), self._rows[motion.input.number]
        segments = self._segments
        copies = {Kind.GATHER: 1, Kind.BROADCAST: segments - 1}.get(kind, 1 - 1 / segments)
        if target.engine.executor == "vectors" and rows * copies >= _FEWEST_ROWS_FOR_WIDTH:
            bare = replace(bare, width=measured.sent_bytes / (rows * copies))
        self._rows[motion.number] = rows
        details = self._keyed(motion.keys)
        if motion.keys:
            estimated = self._planned.estimates.nodes[motion.input.number]
            distinct = min(self._estimator.groups(estimated, motion.keys), source.rows)
            hashed = measured.key_rows.keys() - set(motion.busy)
            shares = [measured.key_rows[word] / rows for word in hashed]
            details["spread"] = shapes.spread(distinct, shares, rows)
        return replace(bare, kind=kind, rows=source.rows, **details)

    def _keyed(self, key: Sequence[Expression]) -> dict[str, Any]:
        return shapes.key_shape(key, self._planned)

    def _wanted(self, node: Node, child: Node, wanted: float | None) -> float | None:
        if type(node) is n.Limit and type(count := getattr(node.count, "value", None)) is int:
            offered = self._measurement(child).rows
            return wanted or count / offered if offered > count else wanted
        stops_early = not isinstance(node, (n.Aggregate, n.Sort, n.Window))
        return wanted if stops_early and child is inputs(node)[0] else None

    def _growth(self, node: Node, wanted: float | None) -> float:
        return self._grown[node] if wanted is None else wanted

    def _copies(self, node: Node, site: Site) -> int:
        is_copied = site is Site.SEGMENTS and self._placements(node).is_copied
        return self._segments if is_copied else 1

    def _measurement(self, node: Node) -> NodeMeasurement:
        return self._measured.nodes.get(node.number) or NodeMeasurement()
