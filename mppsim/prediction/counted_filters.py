"""What a run here shows of each filter, whatever its size: its keys, and the rows that match."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from mppsim.exchange.reports import FilterState, FilterSummary
from mppsim.filters.base import Census
from mppsim.filters.bloom import expected_false_positives
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.optimizer.estimates.estimator import thinned
from mppsim.plan import nodes as n
from mppsim.plan.measurements import Measurements
from mppsim.plan.nodes import Node
from mppsim.plan.tree import inputs
from mppsim.prediction import shapes
from mppsim.prediction.ancestry import Ancestry
from mppsim.prediction.planning import TargetPlan, below_filters
from mppsim.prediction.work import FilterWork, Kind, Operator, operators
from mppsim.settings import Settings

_WORKED = (FilterState.LOCAL, FilterState.DELIVERED)
_MOST_FALSE_POSITIVES = 0.6  # beyond this, the true matches drown in them


class Counted(NamedTuple):
    """A run here. It serves every `TargetPlan` with the same `rows_key`."""

    filters: tuple[FilterSpec, ...]
    settings: Settings
    measurements: Measurements


class CountedFilters:
    def __init__(self, planned: TargetPlan, ran: Counted) -> None:
        self._planned, self._ran, self._summaries = planned, ran, ran.measurements.filters
        self._producers = {
            node.spec.cond: node for node in planned.nodes() if type(node) is n.FilterProducer
        }
        self._ancestry = Ancestry[Node](planned.nodes(), inputs)
        # A transfer step's scan stands for the last one with its columns, which is under the joins.
        self._last_scans = {
            column.id: node
            for node in planned.nodes()
            if type(node) is n.Scan
            for column in node.columns
        }
        self.notes: list[str] = []

    def dropped(self, consumer: n.FilterConsumer) -> tuple[float, float]:
        """The rows that failed its test, and those in the blocks that it skipped."""
        summary = self._summaries[consumer.number]
        return summary.rows_pruned - summary.rows_skipped, summary.rows_skipped

    def consumer(self, node: n.FilterConsumer) -> dict[str, Any]:
        """The fields of the consumer's `Operator`."""
        join = self._join(node)
        probes = self._ran.measurements.nodes.get(join or 0)
        return {
            "kind": Kind.CONSUMER,
            "filter": node.spec.cond,
            "join": join,
            "is_ordered": bool(probes and probes.is_ordered),
            "matching": self._matching(node),
            "tests": node.target,
        }

    def work(self, steps: Sequence[Operator]) -> tuple[FilterWork, ...]:
        producers = {each.filter: each for each in operators(*steps) if each.kind is Kind.PRODUCER}
        return tuple(self._filter(producers[spec.cond]) for spec in self._planned.plan.filters)

    def _filter(self, producer: Operator) -> FilterWork:
        assert producer.filter is not None
        node, target = self._producers[producer.filter], self._planned.target
        estimates = self._planned.estimates
        estimated = estimates.nodes[node.number]
        groups = estimates.estimator.groups(estimated, node.keys)
        underestimate = max(producer.rows / estimated.rows, 1)
        keys = thinned(groups, estimated.rows, producer.rows) * underestimate
        spec = node.spec
        if self._planned.plan.segments != target.processes:
            reach = Reach.LOCAL if target.processes == 1 else spec.reach
            spec = replace(spec, producers=target.processes_at(producer.site), reach=reach)
        span = shapes.key_shape(node.keys, self._planned)["key_span"]
        return FilterWork(spec, min(keys, producer.rows, span or math.inf), span)

    def _matching(self, node: n.FilterConsumer) -> float | None:
        summary = self._summaries[node.number]
        rate = self._false_positive_rate(summary) if summary.state in _WORKED else 1.0
        if rate <= _MOST_FALSE_POSITIVES and summary.rows_checked:
            tested = summary.rows_checked - summary.rows_skipped
            passed = summary.rows_checked - summary.rows_pruned
            # Where the false positives explain all, expect a tenth of the rows to be real.
            return max((passed - rate * tested) / (1 - rate), passed / 10) / summary.rows_checked
        if not summary.rows_checked + summary.rows_unchecked:
            return None
        self.notes.append(
            f"The filter on {node.target} showed nothing here, so its pruning is an estimate."
        )
        return min(node.spec.estimated_keys / max(node.spec.estimated_probe_keys, 1), 1.0)

    def _false_positive_rate(self, summary: FilterSummary) -> float:
        """The rate in the run here. A plug-in's false positives are counted as matches."""
        if not (summary.kind or "").endswith("_bloom") or not summary.density:
            return 0.0
        sizing = Sizing(self._ran.filters[summary.cond], self._ran.settings)
        shape = sizing.planned or sizing.bloom(Census(summary.keys))
        shape = shape._replace(size=summary.filter_bytes)
        keys = -8 * shape.size / shape.hashes * math.log(max(1 - summary.density, 1e-9))
        return expected_false_positives(shape, keys)

    def _join(self, consumer: n.FilterConsumer) -> int | None:
        """The lowest join with the filter's source on one side and this consumer on the other."""
        producer = self._producers[consumer.spec.cond]
        common = self._ancestry.common(self._under_joins(consumer), self._under_joins(producer))
        return next((each.number for each in common if type(each) is n.Join), None)

    def _under_joins(self, node: Node) -> Node:
        source = below_filters(node)
        if type(source) is n.Scan and source.columns:
            return self._last_scans[source.columns[0].id]
        return node
