"""What work costs, in nanoseconds of the statement's elapsed time."""

from collections.abc import Sequence

from mppsim.optimizer.estimates.estimator import Estimator
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, Expression, conjuncts, walk
from mppsim.plan.nodes import MotionKind, Node
from mppsim.plan.tree import inputs
from mppsim.settings import Settings
from netem import parse_link

# Processor time for a row, in one process.
SCAN_NS = 0.3
SELECTED_ROW_NS = 1.5  # for a row that passes a test: to note it, and to fetch what the next reads
FILTER_ADD_NS = 6.0
LOOKUP_NS = 0.6  # to probe an exact filter of dense integers
PAIR_NS = 3.0  # in a join without keys
OUTPUT_NS = 2.0  # of a join: its columns are fetched later, and only if they are read
GROUP_NS = 8.0
SORT_NS = 60.0
_KEY_NS, _TEXT_KEY_NS = 1.3, 5.0  # to probe a filter with one column
_TEXT_FUNCTION_NS = 10.0
_PARTITION_NS = 4.0
_MOVED_BYTE_NS = 1.0
_PROBE_IN_CACHE_NS = 2.5
_PROBE_IN_MEMORY_NS = 12.0
_DENSE_VALUES_A_ROW = 32
_ROWS_THAT_OUTGROW_THE_CACHE = 2e6

_ROW_NS = {n.Aggregate: GROUP_NS, n.Sort: SORT_NS, n.Window: SORT_NS}

# Interpreter time to set a step up in every process, however few its rows.
NODE_NS = 60_000.0
_MOTION_NS = 250_000.0


def probe_ns(build_rows: float) -> float:
    """To look one row up in a join's table."""
    outside = min(1.0, build_rows / _ROWS_THAT_OUTGROW_THE_CACHE)
    return _PROBE_IN_CACHE_NS + (_PROBE_IN_MEMORY_NS - _PROBE_IN_CACHE_NS) * outside


def build_ns(build_rows: float) -> float:
    """To put one row in a join's table, fetching its columns."""
    return 2 * probe_ns(build_rows) + OUTPUT_NS


def is_dense(key: Sequence[Expression], rows: float, estimator: Estimator) -> bool:
    """Whether a join or a filter that handles so many rows looks this key up in a bitmap."""
    first, *more = key
    if more or not first.type.is_ordinal:
        return False
    return estimator.domain(first).span <= _DENSE_VALUES_A_ROW * rows


def filter_probe_ns(key: Sequence[Expression]) -> float:
    """One integer is looked up as it is; anything else is hashed first."""
    hashing = 0.0 if len(key) == 1 and key[0].type.is_ordinal else _KEY_NS
    return hashing + sum([_TEXT_KEY_NS if part.type.is_text else _KEY_NS for part in key])


def condition_ns(condition: Expression) -> float:
    """To test a row. Later conjuncts see fewer rows, so they count half as much each."""
    ns = 0.0
    for part in reversed(conjuncts(condition)):
        calls = [call for call in walk(part) if type(call) is Call and call.args]
        on_text = [c for c in calls if c.args[0].type.is_text and c.function not in ("=", "in")]
        ns = ns / 2 + SCAN_NS * len(calls) + _TEXT_FUNCTION_NS * len(on_text)
    return ns


def rank_of_test(passing: float, ns: float) -> float:
    """Of several tests on the same rows, those of the highest rank should go first."""
    return (1 - passing) / (ns + passing * SELECTED_ROW_NS)


def grouping_ns(key: Sequence[Expression]) -> float:
    """To find a row's group."""
    return GROUP_NS / 2 * (1 + sum([2.5 if part.type.is_text else 1.0 for part in key]))


class Costs:
    """Segments work at the same time, and each has a network interface of its own."""

    def __init__(self, settings: Settings, segments: int) -> None:
        link = parse_link(settings["netem.link"])
        self.segments = segments
        self.may_broadcast: bool = settings["optimizer_enable_motion_broadcast"]
        self.has_filters: bool = settings["anser.enable"] and settings["anser.runtime_filter"]
        self.link_byte_ns = 1e9 / link.rate if link and link.rate else 0.0
        self.message_ns = _MOTION_NS + (link.delay * 1e9 if link else 0.0)
        self._remote_byte_ns = _MOVED_BYTE_NS + self.link_byte_ns * (segments - 1) / segments

    def redistribute(self, rows: float, width: float) -> float:
        row_ns = _PARTITION_NS + width * self._remote_byte_ns
        return self.message_ns + rows * row_ns / self.segments

    def broadcast(self, rows: float, width: float) -> float:
        return self.message_ns + rows * width * self._remote_byte_ns

    def gather(self, rows: float, width: float) -> float:
        return self.message_ns + rows * width * (_MOVED_BYTE_NS + self.link_byte_ns)

    def join(self, probe_rows: float, build_rows: float, copies_build: bool) -> float:
        """`copies_build`: every segment builds a table of all the rows."""
        table_rows = build_rows if copies_build else build_rows / self.segments
        return table_rows * build_ns(table_rows) + probe_rows * probe_ns(table_rows) / self.segments

    def of_node(self, node: Node, estimator: Estimator) -> float:
        """Roughly, for EXPLAIN, and without its inputs."""
        if type(node) is n.Join:
            return self.join(node.left.rows, node.right.rows, copies_build=False)
        if type(node) is n.Motion:
            prices = {MotionKind.GATHER: self.gather, MotionKind.BROADCAST: self.broadcast}
            return prices.get(node.kind, self.redistribute)(
                node.rows, estimator.width(node.columns)
            )
        if type(node) is n.Scan:
            row_ns = SCAN_NS + condition_ns(node.condition)
            return NODE_NS + estimator.table_rows(node) * row_ns / self.segments
        rows = max([child.rows for child in inputs(node)], default=node.rows)
        return NODE_NS + rows * _ROW_NS.get(type(node), OUTPUT_NS) / self.segments

    def rows_after_filter(self, probe_rows: float, joined_rows: float) -> float:
        """What a probe side weighs if its join may filter it where it is scanned."""
        if not self.has_filters:
            return probe_rows
        # A filter is not free, and its estimate may be wrong: count a little for every row.
        return min(probe_rows, joined_rows + 0.1 * probe_rows)
