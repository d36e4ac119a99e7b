"""The memory that a plan needs in each process even if all its operators spill."""

from collections.abc import Sequence

from mppsim.columns.rows import BATCH_ROWS
from mppsim.columns.sizes import BATCH_BYTES, VALUE_BYTES
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call
from mppsim.plan.tree import inputs, outputs
from mppsim.settings import Settings, Value
from mppsim.storage.store import FILE_BYTES

_TEXT_BYTES, _COMPUTED_TEXT_BYTES = 64, 1024  # guesses, for one value
_MOST_IN_FLIGHT = 4 * BATCH_BYTES  # in a long pipeline, most batches share their columns
_HOLDING = (n.Join, n.Aggregate, n.Sort, n.Window, n.Share)
_LEAST_HELD = 8 * 2**20  # by an operator that spills
_FILE_COPIES = 3  # of a table file, while it is encoded
_FILTER_COPIES = 2  # the filter, and the same as a message
_FILTER_FRACTION = 1 / 4  # of a process's share, for all the filters of a statement


class Demand:
    """Estimated once for a plan. The operators' claims correct what it gets wrong."""

    def __init__(self, plan: n.Plan, nodes: Sequence[n.Node]) -> None:
        in_flight = held = self._written = 0.0
        for node in nodes:
            in_flight += min(min(node.rows, BATCH_ROWS) * _width(node), BATCH_BYTES)
            if isinstance(node, _HOLDING):
                source = node if isinstance(node, n.Aggregate) else inputs(node)[-1]
                held += min(source.rows * _width(source), _LEAST_HELD)
            elif isinstance(node, n.Insert):
                self._written += node.input.rows * _width(node.input)
        self._working = min(in_flight, _MOST_IN_FLIGHT) + held
        self._filters = _FILTER_COPIES * sum(spec.expected_bytes for spec in plan.filters)
        self.milliseconds = sum(step.root.cost for step in plan.steps)

    def bytes(self, share: int) -> int:
        written = _FILE_COPIES * min(self._written, file_bytes(share))
        return int(self._working + written + min(self._filters, share * _FILTER_FRACTION))


def file_bytes(share: int) -> int:
    """The size at which a table file ends. It is built in memory."""
    return min(FILE_BYTES, share // (_FILE_COPIES + 1))


def with_filters_capped(settings: Settings, filters: int, share: int) -> dict[str, Value]:
    """The changed settings, with a lower `anser.max_bytes` if so many filters might not fit."""
    largest = int(share * _FILTER_FRACTION) // (_FILTER_COPIES * max(filters, 1))
    if not filters or settings.anser_max_bytes <= largest:
        return settings.changed
    return settings.changed | {"anser.max_bytes": 1 << max(largest, 64).bit_length() - 1}


def _width(node: n.Node) -> int:
    width = sum(_TEXT_BYTES if column.type.is_text else VALUE_BYTES for column in outputs(node))
    if isinstance(node, n.Project):
        computed = [each for each in node.expressions if isinstance(each, Call)]
        width += _COMPUTED_TEXT_BYTES * sum(each.type.is_text for each in computed)
    return width
