"""A forecast of predicate transfer, which is planned only after the motions that it shrinks."""

from typing import NamedTuple

from mppsim.optimizer.filters.transfer.passes import ROWS_WORTH_A_STEP
from mppsim.optimizer.filters.walks import (
    NEEDS_MATCHED_LEFT,
    NEEDS_MATCHED_RIGHT,
    Walks,
    side_of,
)
from mppsim.optimizer.planning import Planning
from mppsim.plan.expressions import TRUE
from mppsim.plan.nodes import Join, Scan

_STEP_NODES = 3  # a scan, a producer and a consumer


class Size(NamedTuple):
    rows: float
    cost: float  # of getting down to so few


def sizes_as_build_side(join: Join, left: bool, planning: Planning) -> list[Size]:
    """An input as it is, and after each filter that a scan below the other input could make."""
    side, costs, estimator = side_of(join, left), planning.costs, planning.estimator
    sizes = [Size(side.node.rows, 0.0)]
    is_legal = join.kind in (NEEDS_MATCHED_LEFT if left else NEEDS_MATCHED_RIGHT)
    goes_both_ways = planning.has_transfer and planning.settings.anser_transfer == "both"
    if not (is_legal and goes_both_ways) or side.node.rows < ROWS_WORTH_A_STEP:
        return sizes
    walks = Walks(estimator)
    for source in walks.source_scans(side_of(join, not left)):
        scan = source.node
        # Where no join lies between, the scan's input would be built, and filter this one itself.
        if type(scan) is not Scan or scan.condition == TRUE or Join not in map(type, source.path):
            continue
        key = {at: side.key[at] for at in source.key}
        if any(type(target.node) is Scan for target in walks.targets(side._replace(key=key))):
            share = estimator.share_with_partner(
                side.node, list(key.values()), scan, list(source.key.values())
            )
            making = costs.filter_guess(scan.rows) + _STEP_NODES * costs.prices.node
            rows = costs.rows_after_filter(side.node.rows, side.node.rows * share)
            sizes.append(Size(rows, making))
    return sizes
