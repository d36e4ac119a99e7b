"""The gate: the time that a filter saves and the time that it costs, in elapsed nanoseconds."""

from collections.abc import Sequence

from mppsim.exchange.costs import FilterCosts
from mppsim.filters.sizing import Sizing
from mppsim.optimizer.filters.model import Candidate, PlannedFilter
from mppsim.optimizer.planning import Planning
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import Scan


class Gate:
    def __init__(self, planning: Planning) -> None:
        self._planning = planning
        self._prices = planning.costs.prices
        self._making: dict[PlannedFilter, float] = {}
        self.is_disabled = not planning.settings.anser_cost_gate

    def gain(self, candidate: Candidate, rows: float, selectivity: float) -> float:
        """The time saved by testing so many rows, less that of the tests."""
        prices = self._prices
        saved = candidate.saving.ns + candidate.saving.link_bytes * prices.link_byte
        per_row = prices.filter_gain(selectivity, saved, candidate.probe_ns)
        return rows * per_row / self._planning.segments

    def gain_from_skipping(self, candidate: Candidate, is_guessed: bool) -> float:
        """The time saved by skipping the scan's blocks that lie outside the filter's bounds.

        `is_guessed`: no sample backs the source's estimate, so assume that every block is skipped.
        """
        scan, (key, *more) = candidate.target, candidate.key
        if more or not (isinstance(scan, Scan) and isinstance(key, Column) and key.type.is_ordinal):
            return 0.0
        estimator = self._planning.estimator
        source, target = estimator.domain(candidate.filter.key[0]), estimator.domain(key)
        outside = 1.0 if is_guessed else target.share_outside(source)
        skipped_rows = estimator.table_rows(scan) * outside
        return skipped_rows * self._prices.skip_row / self._planning.segments

    def cost_to_make(self, planned: PlannedFilter) -> float:
        """The time to build a filter and exchange it."""
        if planned not in self._making:
            planning, prices = self._planning, self._prices
            is_copied = planning.placements(planned.source).is_copied
            rows = planned.rows / (1 if is_copied else planned.spec.producers)
            if planned.shape is None:
                making = rows * prices.add_key
            else:
                costs = FilterCosts(Sizing(planned.spec, planning.settings), planning.cluster)
                making = costs.cost_to_make(planned.shape, rows)
            making += planned.source_ns
            self._making[planned] = prices.node + rows * prices.collect_key + making
        return self._making[planned]

    def refuse(self, source: Sequence[Expression], target: Sequence[Expression], why: str) -> None:
        """Note a refusal for EXPLAIN VERBOSE."""
        name = self._planning.name
        self._planning.notes.append(f"filter from {name(source)} to {name(target)}: {why}")

    def refuse_by_estimate(
        self, source: Sequence[Expression], target: Sequence[Expression], why: str
    ) -> None:
        """As `refuse`, but if a table has no statistics, give that as the reason."""
        if empty := self._planning.estimator.tables_without_statistics([*source, *target]):
            why = f"cannot judge, with no rows and no statistics in {' and '.join(empty)}"
        self.refuse(source, target, why)

    def refuse_as_too_costly(
        self, candidate: Candidate, selectivity: float, gain: float, cost: float
    ) -> None:
        times = f"it would save {gain / 1e6:.2f} ms and cost {cost / 1e6:.2f} ms"
        why = f"{selectivity:.0%} of the rows would pass; {times}"
        self.refuse_by_estimate(candidate.filter.key, candidate.key, why)
