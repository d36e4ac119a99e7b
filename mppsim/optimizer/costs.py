"""What plan nodes cost by the price list, in nanoseconds of the statement's elapsed time."""

from collections.abc import Sequence

from mppsim.columns import dense_set
from mppsim.columns.types import Kind
from mppsim.optimizer.estimates.estimator import Estimator
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, Expression, calls_in, conjuncts
from mppsim.plan.nodes import MotionKind, Node
from mppsim.plan.tree import inputs
from mppsim.prices import prices_for
from mppsim.settings import Settings

# A text column with more values than this seldom has a dictionary that saves reading its rows.
_DICTIONARY_VALUES = 2**16
_TEXT_KEY_COLUMNS = 2.5  # grouping by a text column takes as long as by so many others


def _reads_text(call: Call, estimator: Estimator) -> bool:
    """A test for equality compares only codes, if the column has a dictionary."""
    text = call.args[0]
    return text.type.is_text and (
        call.function not in ("=", "in") or estimator.domain(text).size > _DICTIONARY_VALUES
    )


def is_dense(key: Sequence[Expression], keys: float, lookups: float, estimator: Estimator) -> bool:
    """Whether a join or a filter with so many keys and lookups keeps them in a bitmap."""
    first, *more = key
    if more or not first.type.is_ordinal:
        return False
    return dense_set.is_dense(estimator.domain(first).span, keys, lookups)


class Costs:
    """Segments work at the same time, and each has a network interface of its own."""

    def __init__(self, settings: Settings, segments: int) -> None:
        self.prices = prices = prices_for(settings)
        self.segments = segments
        self.may_broadcast = settings.optimizer_enable_motion_broadcast
        self.has_filters = settings.anser_enable and settings.anser_runtime_filter
        # Anser's own planners choose joins and motions as if there were no filters.
        self.counts_on_filters = self.has_filters and settings.anser_placement == "full"
        self._motion = prices.motion + prices.link_delay
        self.remote_share = (segments - 1) / segments  # of the rows that a segment sends on
        # To make a joined row, and for the next node to take it in.
        self.pair = prices.fetch_match + prices.output_row + prices.group_row
        self._remote_byte = prices.move_byte + prices.link_byte * self.remote_share
        self._tables: dict[float, tuple[float, float]] = {}  # by rows: to build, and for a lookup

    def redistribute(self, rows: float, width: float) -> float:
        row = self.prices.move_row + width * self._remote_byte
        return self._motion + rows * row / self.segments

    def broadcast(self, rows: float, width: float) -> float:
        return self._motion + rows * width * self._remote_byte

    def gather(self, rows: float, width: float) -> float:
        return self._motion + rows * width * (self.prices.move_byte + self.prices.link_byte)

    def join(self, probe_rows: float, build_rows: float, copies_build: bool) -> float:
        """`copies_build`: every segment builds a table of all the rows."""
        table_rows = build_rows if copies_build else build_rows / self.segments
        if table_rows not in self._tables:
            building = table_rows * self.prices.build_table(table_rows)
            self._tables[table_rows] = building, self.prices.probe_table(table_rows)
        building, probe_row = self._tables[table_rows]
        return building + probe_rows * probe_row / self.segments

    def comparing(self, pairs: float, in_one_process: bool = False) -> float:
        """To test a join's condition on pairs of rows."""
        return pairs * self.prices.compare_pair / (1 if in_one_process else self.segments)

    def listing(self, rows: float) -> float:
        """For one process to sort rows into a list for each key, and number the lists' ends."""
        return rows * 2 * self.prices.build_table(rows)

    def filter_guess(self, build_rows: float) -> float:
        """To build and exchange a filter, before the motions that decide its shape are known."""
        per_key = self.prices.collect_key + self.prices.add_key
        return 2 * self._motion + build_rows * per_key / self.segments

    def hashing(self, key: Sequence[Expression]) -> float:
        """To turn one row's key into a word. One integer is its own word."""
        if len(key) == 1 and key[0].type.is_ordinal:
            return 0.0
        prices = self.prices
        return sum([prices.hash_text if part.type.is_text else prices.hash_column for part in key])

    def condition(self, condition: Expression, estimator: Estimator) -> float:
        """To test one row. Later conjuncts see fewer rows, so they count half as much each."""
        ns, prices = 0.0, self.prices
        for part in reversed(conjuncts(condition)):
            calls = slow = 0
            for call in calls_in(part):
                if call.args:
                    calls += 1
                    # Dividing numerics takes about as long as a function of text.
                    divides = call.function == "/" and call.type.kind is Kind.NUMERIC
                    slow += divides or _reads_text(call, estimator)
            ns = ns / 2 + prices.scan_row * calls + prices.text_function * slow
        return ns

    def rank_of_test(self, passing: float, ns: float) -> float:
        """Of several tests on the same rows, those of the highest rank should go first."""
        return (1 - passing) / (ns + passing * self.prices.select_row)

    def grouping(self, key: Sequence[Expression]) -> float:
        """To find one row's group. `group_row` is the price for a key of one column."""
        columns = sum([_TEXT_KEY_COLUMNS if part.type.is_text else 1.0 for part in key])
        return self.prices.group_row / 2 * (1 + columns)

    def of_node(self, node: Node, estimator: Estimator) -> float:
        """Roughly, for EXPLAIN, and without its inputs."""
        prices = self.prices
        if type(node) is n.Join:
            return self.join(node.left.rows, node.right.rows, copies_build=False)
        if type(node) is n.Motion:
            formula = _MOTION_COSTS.get(node.kind, Costs.redistribute)
            return formula(self, node.rows, estimator.width(node.columns))
        if type(node) is n.Scan:
            rows = estimator.table_rows(node)
            row = prices.scan_row + self.condition(node.condition, estimator)
        else:
            below = inputs(node) or (node,)
            rows = below[0].rows if len(below) == 1 else max([each.rows for each in below])
            row = prices.group_row if type(node) is n.Aggregate else prices.output_row
            row = prices.sort_row if type(node) in (n.Sort, n.Window) else row
        return prices.node + rows * row / self.segments

    def rows_after_filter(self, probe_rows: float, joined_rows: float) -> float:
        """What a probe side weighs if its join may filter it where it is scanned."""
        if not self.counts_on_filters:
            return probe_rows
        # A filter is not free, and its estimate may be wrong: count a little for every row.
        rows = joined_rows + 0.1 * probe_rows
        return rows if rows < probe_rows else probe_rows


_MOTION_COSTS = {MotionKind.GATHER: Costs.gather, MotionKind.BROADCAST: Costs.broadcast}
