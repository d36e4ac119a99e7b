"""Row counts and distinct counts for whole plans."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from mppsim.executor.context import Environment
from mppsim.optimizer.estimates.domains import (
    Domain,
    call_domain,
    column_domain,
    match_chance,
    union_domain,
    unknown_domain,
)
from mppsim.optimizer.estimates.references import MOST_NAMED_ROWS, reference_chance
from mppsim.optimizer.estimates.samples import ScanSample
from mppsim.optimizer.estimates.selectivity import selectivity
from mppsim.optimizer.memo import NodeMemo
from mppsim.optimizer.rules.common.logic import columns_of
from mppsim.plan import nodes as n
from mppsim.plan.expressions import (
    TRUE,
    Call,
    Column,
    Constant,
    Expression,
    by_id,
    conjunction,
    substitute,
)
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import LEFT_ONLY, RIGHT_ONLY, output_ids, outputs, value_rows

_UNKNOWN_SERIES_ROWS = 1000.0
_UNKNOWN_DISTINCT = 200.0
MOST_ROWS = 1e30
_NEARLY_ALL = 0.97  # a sketch may count a little too few
# Joined to many rows, a small table's text travels as codes, with each string once in a frame.
_FEW_STRINGS, _CODE_BYTES = 1000, 4.0


class Estimator:
    """One statement's estimates. `annotate` must see each node after its inputs."""

    def __init__(self, catalog: Catalog, env: Environment) -> None:
        self._catalog = catalog
        self._env = env
        self.shares: dict[int, Node] = {}  # the input of each, by its number
        # Where each column comes from: a scan, other expressions, or a node with so many rows.
        self._scanned: dict[int, ScanSample] = {}
        self._defined: dict[int, Sequence[Expression]] = {}
        self._made_among: dict[int, float] = {}
        self._chances: dict[tuple[Expression, Expression], float] = {}
        self._distinct_counts = NodeMemo[dict[Expression, float]](lambda node: {})
        self.counts: set[int] = set()  # the ids of the columns that count rows
        self.domain = cache(self._domain)
        self.column_ids = NodeMemo(self._column_ids)

    def annotate(self, node: Node) -> Node:
        """The node with `rows` set, given that its inputs have theirs."""
        self._learn_definitions(node)
        rows = min(max(self._rows(node), 1.0), MOST_ROWS)
        if type(node) is n.Aggregate or type(node) is n.Window:
            self._made_among.update({call.column.id: rows for call in node.calls})
            counts = [call.column.id for call in node.calls if call.function == "count"]
            self.counts.update(counts)
            # For n different counts, there must be at least 1 + 2 + ... + n rows.
            self._made_among.update(dict.fromkeys(counts, min(rows, (2 * node.input.rows) ** 0.5)))
        elif type(node) is n.Series:
            self._made_among[node.column.id] = rows / node.input.rows
        return replace(node, rows=rows)

    def width(self, columns: Iterable[Column]) -> float:
        return sum(map(self._width, columns))

    def selectivity(self, condition: Expression) -> float:
        return selectivity(condition, self.domain)

    def table_rows(self, scan: n.Scan) -> float:
        return max(self._catalog.statistics(scan.table).rows, 1)

    def stored_name(self, column: Column) -> str | None:
        stored = self._stored_column(column)
        if stored is None or (position := self._scanned[stored.id].positions[stored.id]) < 0:
            return None
        table = self._catalog.table(self._scanned[stored.id].table)
        return f"{table.name}.{table.columns[position].name}"

    def tables_without_statistics(self, expressions: Iterable[Expression]) -> list[str]:
        """The names of those that the expressions read."""
        samples = map(self._sample_of, columns_of(*expressions))
        empty = [each.table for each in samples if each and not each.statistics.rows]
        return [self._catalog.table(table).name for table in dict.fromkeys(empty)]

    def is_unique(self, value: Expression) -> bool:
        """Whether it is a stored column that repeats hardly any value in its table."""
        if type(value) is not Column or (sample := self._scanned.get(value.id)) is None:
            return False
        return sample.stored[value.id].distinct >= _NEARLY_ALL * sample.statistics.rows

    def is_computed(self, column: Column) -> bool:
        values = self._defined.get(column.id, ())
        return any(self.is_computed(v) if type(v) is Column else type(v) is Call for v in values)

    def match_chance(self, one: Expression, other: Expression) -> float:
        chance = self._chances.get((one, other))
        if chance is None:
            chance = match_chance(self.domain(one), self.domain(other))
            for key, foreign_key in ((one, other), (other, one)):
                chance = self._allowing_for_skew(key, foreign_key, chance)
            self._chances[one, other] = self._chances[other, one] = chance
        return chance

    def key_match_chance(
        self, left: Node, left_key: Sequence[Expression], right: Node, key: Sequence[Expression]
    ) -> float:
        """For a pair of rows. The columns of a composite key are seldom independent."""
        chance = math.prod(map(self.match_chance, left_key, key))
        if len(key) < 2 or chance * max(left.rows, right.rows) > 1:
            return chance
        tuples = max(self._possible_tuples(left, left_key), self._possible_tuples(right, key))
        return max(chance, 1 / tuples)

    def share_with_partner(
        self, node: Node, key: Sequence[Expression], other: Node, other_key: Sequence[Expression]
    ) -> float:
        """How many of a node's rows have a key that occurs in `other`."""
        chance = self.key_match_chance(node, key, other, other_key)
        return min(1.0, self.groups(other, other_key) * chance)

    def groups(self, node: Node, key: Sequence[Expression]) -> float:
        """Distinct values of a key among a node's rows."""
        if len(key) == 1:
            return self._distinct(node, key[0])
        if type(node) is n.Append or type(node) is n.Expand:
            return min(node.rows, sum(self.groups(*branch) for branch in _branches(node, key)))
        by_table: dict[object, list[Expression]] = {}
        for part in key:
            by_table.setdefault(self._sample_of(part) or part, []).append(part)
        combinations = math.prod(self._table_groups(node, parts) for parts in by_table.values())
        return max(1.0, distinct_drawn(combinations, node.rows))

    def combinations(self, key: Iterable[Expression]) -> float:
        """The values that a key could take, if its columns were independent."""
        return math.prod([self.domain(part).size for part in key])

    def most_groups(self, node: Node, key: Sequence[Expression]) -> float:
        """As `groups`, but erring high: the sample may show that a table's tuples seldom repeat."""
        by_table: dict[ScanSample | None, list[Expression]] = {}
        for part in key:
            by_table.setdefault(self._sample_of(part), []).append(part)
        seen = [
            thinned(self._possible_tuples(node, parts), sample.statistics.rows, node.rows)
            for sample, parts in by_table.items()
            if sample and len(parts) > 1
        ]
        return min(max([self.groups(node, key), *seen]), node.rows)

    def _allowing_for_skew(self, key: Expression, foreign_key: Expression, even: float) -> float:
        """The chance of a match, if `key` is unique and its scan names a few rows."""
        own, other = self._stored_column(key), self._stored_column(foreign_key)
        if own is None or other is None or not (own.type.is_integer and other.type.is_integer):
            return even
        named = self._scanned[own.id]
        if not named.tested or not self.is_unique(own) or self._scan_rows(named) > MOST_NAMED_ROWS:
            return even
        return reference_chance(named, own, self._scanned[other.id], other, even)

    def _table_groups(self, node: Node, parts: Sequence[Expression]) -> float:
        groups = min(math.prod([self._distinct(node, part) for part in parts]), MOST_ROWS)
        sample = self._sample_of(parts[0])
        return groups if sample is None else min(groups, self._scan_rows(sample))

    def _learn_definitions(self, node: Node) -> None:
        if type(node) is n.Scan:
            sample = ScanSample(node, self._catalog.statistics(node.table), self._env)
            self._scanned.update(dict.fromkeys(sample.positions, sample))
        elif type(node) is n.Share:
            self.shares[node.share] = node.input
        elif type(node) is n.Values:
            self._made_among.update({column.id: len(node.values) for column in node.columns})
        elif rows := value_rows(node):
            for column, values in zip(outputs(node), zip(*rows, strict=True), strict=True):
                # An id that a node below has made keeps that meaning, so definitions cannot loop.
                if column not in values and column.id not in self._made_among:
                    self._defined.setdefault(column.id, values)

    def _rows(self, node: Node) -> float:
        if type(node) is n.Scan:
            if not node.columns:
                return self.table_rows(node) * self.selectivity(node.condition)
            return self._scan_rows(self._scanned[node.columns[0].id])
        if type(node) is n.Join:
            return self._join_rows(node)
        if type(node) is n.Filter:
            return node.input.rows * self.selectivity(node.condition)
        if type(node) is n.Aggregate:
            return self.groups(node.input, node.keys) if node.keys else 1.0
        if type(node) is n.Values:
            return len(node.values)
        if type(node) is n.RemoteScan:
            return node.rows
        if type(node) is n.Series:
            return node.input.rows * _series_length(node)
        if type(node) is n.Expand:
            return node.input.rows * len(node.projections)
        if type(node) is n.Append:
            return sum(branch.rows for branch in node.inputs)
        if type(node) is n.SharedScan:
            return self.shares[node.share].rows
        if type(node) is n.Sort and node.limit is not None:
            return min(node.input.rows, node.limit)
        if type(node) is n.Limit and type(node.count) is Constant:
            count = node.count.value
            return min(node.input.rows, count) if isinstance(count, int) else node.input.rows
        same_rows: n.Project | n.Window | n.Sort | n.Limit | n.Motion | n.Auxiliary = node
        return same_rows.input.rows

    def _scan_rows(self, sample: ScanSample) -> float:
        share = self.selectivity(conjunction(sample.untested)) if sample.untested else 1.0
        if sample.survivors is not None and len(sample.survivors):
            share *= len(sample.survivors) / sample.rows_tested
        elif sample.survivors is not None:
            guess = selectivity(conjunction(sample.tested), lambda part: self._stored(sample, part))
            share *= min(guess, 0.5 / sample.rows_tested)
        return max(1.0, sample.statistics.rows * share)

    def _stored(self, sample: ScanSample, part: Expression) -> Domain:
        """A domain before the scan's condition narrowed it."""
        if type(part) is not Column:
            return self.domain(part)
        stored = sample.stored[part.id]
        return Domain(max(stored.distinct, 1.0), stored.width, stored.null_share)

    def _join_rows(self, join: n.Join) -> float:
        left, right, kind = join.left, join.right, join.kind
        left_key, right_key = [key.left for key in join.keys], [key.right for key in join.keys]
        if kind in (JoinKind.SINGLE, JoinKind.MARK):
            return left.rows
        meets = 1.0 if join.condition == TRUE else self.selectivity(join.condition)
        if kind in (JoinKind.SEMI, JoinKind.ANTI):
            matched = self.share_with_partner(left, left_key, right, right_key) * meets
            return left.rows * (matched if kind is JoinKind.SEMI else max(1 - matched, 0.1))
        chance = self.key_match_chance(left, left_key, right, right_key)
        pairs = left.rows * right.rows * chance * meets
        if kind is JoinKind.INNER:
            return pairs
        return max(pairs, left.rows) + (right.rows if kind is JoinKind.FULL else 0)

    def _domain(self, expression: Expression) -> Domain:
        if type(expression) is Call:
            return call_domain(expression, [self.domain(arg) for arg in expression.args])
        if type(expression) is not Column:
            return unknown_domain(expression.type, 1)
        if expression.id in self._scanned:
            return column_domain(self._scanned[expression.id], expression)
        if expression.id in self._defined:
            return union_domain([self.domain(value) for value in self._defined[expression.id]])
        size = self._made_among.get(expression.id, _UNKNOWN_DISTINCT)
        return unknown_domain(expression.type, size)

    def _width(self, column: Column) -> float:
        sample = self._scanned.get(column.id)
        if sample is not None:
            width = sample.stored[column.id].width
            is_coded = sample.statistics.rows <= _FEW_STRINGS and column.type.is_text
            return min(width, _CODE_BYTES) if is_coded else width
        first = self._defined.get(column.id, (None,))[0]
        return self._width(first) if type(first) is Column else unknown_domain(column.type, 1).width

    def _stored_column(self, expression: Expression) -> Column | None:
        """The scanned column of which this is only another name."""
        while type(expression) is Column:
            if expression.id in self._scanned:
                return expression
            values = self._defined.get(expression.id, ())
            if len(values) != 1:
                break
            expression = values[0]
        return None

    def _sample_of(self, expression: Expression) -> ScanSample | None:
        column = self._stored_column(expression)
        return None if column is None else self._scanned[column.id]

    def _possible_tuples(self, node: Node, key: Sequence[Expression]) -> float:
        combinations = self.combinations(key)
        columns = [column for column in map(self._stored_column, key) if column is not None]
        if len(columns) < len(key) or len({self._scanned[c.id] for c in columns}) > 1:
            return min(combinations, node.rows)
        return min(combinations, self._scanned[columns[0].id].distinct_tuples(columns))

    def _distinct(self, node: Node, expression: Expression) -> float:
        known = self._distinct_counts(node)
        if expression not in known:
            known[expression] = self._count_distinct(node, expression)
        return known[expression]

    def _count_distinct(self, node: Node, expression: Expression) -> float:
        size = min(self.domain(expression).size, node.rows)
        if size <= 1:
            return 1.0
        if type(expression) is Column:
            return max(1.0, min(size, self._column_distinct(node, expression)))
        columns = set(columns_of(expression))
        return min(size, math.prod([self._distinct(node, column) for column in columns]))

    def _column_distinct(self, node: Node, column: Column) -> float:
        if type(node) is n.Scan:
            size, sample = self.domain(column).size, self._scanned[column.id]
            rows = sample.statistics.rows * size / max(sample.stored[column.id].distinct, 1.0)
            return thinned(size, rows, node.rows)
        if type(node) is n.Join:
            return self._distinct_after_join(node, column)
        if type(node) is n.Project and column.id in self._defined and column in node.columns:
            return self._distinct(node.input, node.expressions[node.columns.index(column)])
        if type(node) is n.SharedScan:
            return self._distinct(self.shares[node.share], self._defined[column.id][0])
        if type(node) is n.Append:
            branches = zip(node.inputs, self._defined.get(column.id, ()), strict=False)
            return sum(self._distinct(*branch) for branch in branches) or node.rows
        if type(node) is n.Values or type(node) is n.RemoteScan:
            return node.rows
        if column.id not in self.column_ids(node.input):
            return node.rows
        distinct = self._distinct(node.input, column)
        if type(node) is n.Filter:
            return thinned(distinct, node.input.rows, node.rows)
        return distinct

    def _distinct_after_join(self, join: n.Join, column: Column) -> float:
        on_left = column.id in self.column_ids(join.left)
        side, other = (join.left, join.right) if on_left else (join.right, join.left)
        if column.id not in self.column_ids(side):
            return join.rows
        distinct = self._distinct(side, column)
        kept_rows = join.rows
        if len(join.keys) == 1 and join.kind in (JoinKind.INNER, JoinKind.SEMI):
            pair = join.keys[0]
            own, partner = (pair.left, pair.right) if on_left else (pair.right, pair.left)
            keys = self._distinct(other, partner)
            matched = min(1.0, keys * self.match_chance(own, partner))
            if own == column:
                return distinct * matched
            fewest = join.rows * keys / other.rows  # that can give the join its rows
            kept_rows = min(kept_rows, max(side.rows * matched, fewest))
        return thinned(distinct, side.rows, kept_rows)

    def _column_ids(self, node: Node) -> set[int]:
        """Of every column that a node could return, whether or not it is needed."""
        if type(node) is not n.Join:
            return output_ids(node)
        if node.kind in RIGHT_ONLY:
            return self.column_ids(node.right)
        if node.kind in LEFT_ONLY:
            return self.column_ids(node.left) | ({node.mark.id} if node.mark else set())
        return self.column_ids(node.left) | self.column_ids(node.right)


def _branches(
    node: n.Append | n.Expand, key: Sequence[Expression]
) -> Iterator[tuple[Node, list[Expression]]]:
    """Each input of a union, or copy that a rollup makes, with the key in its terms."""
    branches = node.inputs if type(node) is n.Append else itertools.repeat(node.input)
    for branch, values in zip(branches, value_rows(node), strict=False):
        by_column = by_id(node.columns, values)
        yield branch, [substitute(part, by_column) for part in key]


def distinct_drawn(values: float, draws: float) -> float:
    """The distinct values among so many random draws from so many equally likely ones."""
    return -values * math.expm1(-draws / values)


def thinned(distinct: float, rows: float, kept_rows: float) -> float:
    """The distinct values left when some of the rows are kept at random."""
    if kept_rows >= rows:
        return distinct
    return max(1.0, distinct * (1 - (1 - kept_rows / rows) ** max(rows / distinct, 1.0)))


def _series_length(series: n.Series) -> float:
    match series.start, series.stop, series.step:
        case Constant(value=int(start)), Constant(value=int(stop)), Constant(value=int(step)):
            return (stop - start) // step + 1 if step else 0
    return _UNKNOWN_SERIES_ROWS
