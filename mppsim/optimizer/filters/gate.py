"""Whether a filter pays: time saved and time spent, in nanoseconds of the statement."""

from collections.abc import Sequence

from mppsim.optimizer.costs import FILTER_ADD_NS, NODE_NS, SELECTED_ROW_NS
from mppsim.optimizer.filters.model import Offer, PlannedFilter
from mppsim.optimizer.planning import Planning
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import Scan
from mppsim.plan.runtime_filters import Reach

_HANDLED_BYTE_NS = 1.5  # framing, checksums and copies
# Half of what a row's first test costs, since it is not known whether the column is clustered.
_SKIPPED_ROW_NS = 0.5


class Gate:
    def __init__(self, planning: Planning) -> None:
        self._planning = planning
        self.is_open = not planning.settings["anser.cost_gate"]

    def gain(self, offer: Offer, rows: float, passing: float) -> float:
        """Of probing so many rows, once the filter is there."""
        costs = self._planning.costs
        saved = offer.saving.ns + offer.saving.link_bytes * costs.link_byte_ns
        spent = offer.probe_ns + passing * SELECTED_ROW_NS
        return rows * ((1 - passing) * saved - spent) / costs.segments

    def gain_from_skipping(self, offer: Offer, is_guessed: bool) -> float:
        """Of the blocks that the filter may spare a scan, before any other test runs.

        `is_guessed`: no sample has shown how many keys there are, so there may be very few.
        """
        scan, (key, *more) = offer.target, offer.key
        if more or not (isinstance(scan, Scan) and isinstance(key, Column) and key.type.is_ordinal):
            return 0.0
        estimator = self._planning.estimator
        source, target = estimator.domain(offer.filter.key[0]), estimator.domain(key)
        outside = 1.0 if is_guessed else target.share_outside(source)
        return estimator.table_rows(scan) * outside * _SKIPPED_ROW_NS / self._planning.segments

    def making(self, planned: PlannedFilter) -> float:
        """Of building a filter and waiting until it has come."""
        costs = self._planning.costs
        is_copied = self._planning.placements(planned.source).is_copied
        cost = NODE_NS + planned.rows * FILTER_ADD_NS / (1 if is_copied else planned.producers)
        if planned.reach is Reach.LOCAL:
            return cost
        uploads = 1 if planned.reach is Reach.PARTITIONED else planned.producers
        moved_bytes = self._size(planned) * (uploads + costs.segments)
        return cost + 2 * costs.message_ns + moved_bytes * (_HANDLED_BYTE_NS + costs.link_byte_ns)

    def refuse(self, source: Sequence[Expression], target: Sequence[Expression], why: str) -> None:
        name = self._planning.name
        self._planning.notes.append(f"filter from {name(source)} to {name(target)}: {why}")

    def refuse_as_too_dear(self, offer: Offer, passing: float, gain: float, cost: float) -> None:
        times = f"it would save {gain / 1e6:.2f} ms and cost {cost / 1e6:.2f} ms"
        why = f"{passing:.0%} of the rows would pass; {times}"
        self.refuse(offer.filter.key, offer.key, why)

    def _size(self, planned: PlannedFilter) -> float:
        settings = self._planning.settings
        size = planned.keys * settings["anser.bits_per_key"] / 8
        key, *more = planned.key
        if not more and key.type.is_ordinal and settings["anser.filter_type"] == "all":
            size = min(size, self._planning.estimator.domain(key).span / 8)  # a bitmap
        return float(min(max(size, settings["anser.min_bytes"]), settings["anser.max_bytes"]))
