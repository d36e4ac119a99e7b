"""The pass that replaces subtrees over one attached database with remote queries."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlglot import exp

from mppsim.federation.dialects import DIALECTS
from mppsim.federation.dialects.base import StaysLocal
from mppsim.federation.expressions import Term, Values
from mppsim.federation.relations import Deparser, Relation
from mppsim.optimizer import aggregates
from mppsim.optimizer.eager.candidates import candidates, illegal_calls
from mppsim.optimizer.eager.rewrite import grouped_early
from mppsim.optimizer.memo import NodeMemo
from mppsim.optimizer.planning import Planning
from mppsim.optimizer.rules.common.properties import fixed_count, has_at_most_one_row, rows_skipped
from mppsim.plan import nodes as n
from mppsim.plan.build import partition
from mppsim.plan.expressions import (
    Column,
    Expression,
    Parameter,
    columns_in,
    conjunction,
    conjuncts,
    parameters_in,
)
from mppsim.plan.nodes import Node
from mppsim.plan.remote import RemoteTable
from mppsim.plan.tree import (
    columns_read,
    descendants,
    expressions_of,
    inputs,
    output_ids,
    outputs,
    outputs_among,
    value_rows,
    with_inputs,
)

_ROW_BYTES = 8  # that a protocol adds to a row's values
_ROWS_WORTH_SHARING = 100_000  # among the segments, each of which must connect
_SHRINKAGE = 2.0  # that makes a partial aggregate worth its second half


class _Choice(NamedTuple):
    moved: float  # bytes, from all sources
    build: Callable[[], Node]


def federate(trees: list[Node], columns: Sequence[Column], planning: Planning) -> list[Node]:
    """`trees`: a statement's, in order, with their joins ordered. The last returns `columns`."""
    scans = [node for tree in trees for node in descendants(tree) if isinstance(node, n.Scan)]
    if not any(isinstance(planning.catalog.table(scan.table), RemoteTable) for scan in scans):
        return trees
    federator = _Federator(planning)
    return federator.without_sent_subqueries([federator.tree(tree, columns) for tree in trees])


class _Federator:
    def __init__(self, planning: Planning) -> None:
        self._planning = planning
        self._catalog = planning.catalog
        self._parameters = planning.rules.env.parameters
        self._collapses = planning.settings.federation_pushdown
        self._deparser = Deparser(self._parameter)
        self._subqueries: dict[int, tuple[Node, Column]] = {}  # by the parameter that each sets
        self._sent: set[int] = set()  # the parameters whose subquery a source could run
        # The SELECT for a node, or why it has none; None if one of its inputs has none.
        self._relation = NodeMemo[Relation | StaysLocal | None](self._try_deparse)

    def tree(self, root: Node, columns: Sequence[Column]) -> Node:
        if isinstance(root, n.SetParameters):
            for parameter, column in zip(root.parameters, root.columns, strict=True):
                self._subqueries[parameter] = (root.input, column)
        wanted = output_ids(root) if isinstance(root, n.Share) else columns_in(*columns)
        return self._choose(root, wanted).build()

    def without_sent_subqueries(self, trees: Sequence[Node]) -> list[Node]:
        kept: list[Node] = []
        read: set[int] = set()
        for tree in reversed(trees):
            sets = set(tree.parameters) if isinstance(tree, n.SetParameters) else set()
            if sets.isdisjoint(self._sent) or not sets.isdisjoint(read):
                kept.insert(0, tree)
                read |= parameters_in(*expressions_of(*descendants(tree)))
        return kept

    def _choose(self, node: Node, wanted: set[int]) -> _Choice:
        """The way to compute a node that moves the fewest bytes."""
        relation = self._relation(node)
        if isinstance(node, (n.Scan, n.Filter)) and isinstance(relation, StaysLocal):
            return self._partly_filtered(node, wanted)
        if isinstance(node, n.Aggregate) and relation is None and (split := self._split(node)):
            return self._local(split, wanted, None)
        if not isinstance(relation, Relation):
            return self._local(node, wanted, relation)
        if isinstance(node, n.Scan):
            return self._remote(node, relation, wanted)
        if isinstance(node, n.Sort) and node.limit is not None:  # the order is restored here
            first = self._remote(node, relation, wanted | columns_read(node))
            remote = _Choice(first.moved, lambda: replace(node, input=first.build()))
        elif _is_ordered(node):
            return self._local(node, wanted, None)
        else:
            remote = self._remote(node, relation, wanted)
        local = self._local(node, wanted, "more data would move")
        return remote if remote.moved <= local.moved else local

    def _local(self, node: Node, wanted: set[int], why: object) -> _Choice:
        read = columns_read(node)
        if not isinstance(node, (n.Project, n.Aggregate, n.Append, n.Expand)):
            read |= wanted
        below = [self._choose(child, read) for child in inputs(node)]

        def build() -> Node:
            if why is not None:
                what = "top-N" if isinstance(node, n.Sort) else type(node).__name__.lower()
                self._planning.notes.append(f"remote {what}: {why}")
            rebuilt = with_inputs(node, [choice.build() for choice in below])
            return replace(rebuilt, needed=None) if isinstance(rebuilt, n.Join) else rebuilt

        return _Choice(sum(choice.moved for choice in below), build)

    def _remote(self, node: Node, relation: Relation, wanted: set[int]) -> _Choice:
        columns, table = outputs_among(node, wanted), relation.table

        def build() -> Node:
            is_shared = relation.is_bare and table.pages and node.rows >= _ROWS_WORTH_SHARING
            queries = relation.queries(columns, self._planning.segments if is_shared else 1)
            name = table.name if relation.is_bare else ""
            origins = self._origins(node)
            named = tuple(", ".join(sorted(origins.get(column.id, ()))) for column in columns)
            scans = [each for each in self._with_subqueries(node) if isinstance(each, n.Scan)]
            definitions = tuple(dict.fromkeys(map(self._definition, scans)))
            return n.RemoteScan(
                table.schema, name, columns, queries, named, definitions, rows=node.rows
            )

        return _Choice(node.rows * (_ROW_BYTES + self._planning.estimator.width(columns)), build)

    def _with_subqueries(self, root: Node) -> list[Node]:
        """All the nodes that a remote query stands for."""
        nodes = list(descendants(root))
        sent = parameters_in(*expressions_of(*nodes)) & self._subqueries.keys()
        return nodes + [
            each for id in sent for each in self._with_subqueries(self._subqueries[id][0])
        ]

    def _definition(self, scan: n.Scan) -> n.RemoteDefinition:
        table = self._catalog.table(scan.table)
        assert isinstance(table, RemoteTable)
        digests = [(table.columns[at].name, table.readings[at].definition) for at in scan.positions]
        return n.RemoteDefinition(table.name, table.catalog_query, tuple(digests))

    def _origins(self, root: Node) -> dict[int, set[str]]:
        """By id, the remote columns that each column of a tree is computed from."""
        origins: dict[int, set[str]] = {}
        for node in reversed(list(descendants(root))):
            made: Iterable[tuple[Column, Sequence[Expression]]] = ()
            if isinstance(node, n.Scan):
                table = self._catalog.table(node.table)
                for column, at in zip(node.columns, node.positions, strict=True):
                    origins[column.id] = {f"{table.name}.{table.columns[at].name}"}
            elif rows := value_rows(node):
                made = zip(outputs(node), zip(*rows, strict=True), strict=True)
            elif isinstance(node, (n.Aggregate, n.Window)):
                made = [(call.column, call.args) for call in node.calls]
            for column, read in made:
                origins[column.id] = {o for id in columns_in(*read) for o in origins.get(id, ())}
        return origins

    def _partly_filtered(self, node: n.Scan | n.Filter, wanted: set[int]) -> _Choice:
        """Sends the parts of a condition that can go, and tests the others here."""
        sent, kept = partition(
            conjuncts(node.condition),
            lambda part: isinstance(self._relation(replace(node, condition=part)), Relation),
        )
        share = self._planning.estimator.selectivity(conjunction(kept))
        if isinstance(node, n.Scan):
            most = self._planning.estimator.table_rows(node)
        else:
            most = node.input.rows
        rows = min(most, node.rows / share) if sent and share else most
        below: Node = replace(node, condition=conjunction(sent), rows=rows)
        if isinstance(node, n.Filter) and not sent:
            below = node.input
        rest = n.Filter(below, conjunction(kept), rows=node.rows)
        return self._local(rest, wanted, self._relation(node))

    def _split(self, node: n.Aggregate) -> Node | None:
        """The aggregate in two halves, if a source can run the first below a local join."""
        planning = self._planning
        for candidate in candidates(node, planning.estimator) if self._collapses else ():
            side = candidate.side
            if not isinstance(self._relation(side), Relation) or illegal_calls(node):
                continue
            if side.rows < _SHRINKAGE * planning.estimator.groups(side, candidate.key):
                continue
            halves = aggregates.split(node.calls, planning.ids)
            if halves and isinstance(
                self._relation(n.Aggregate(side, candidate.key, halves.partial)), Relation
            ):
                return grouped_early(node, candidate, planning)
        return None

    def _try_deparse(self, node: Node) -> Relation | StaysLocal | None:
        try:
            if isinstance(node, n.Scan):
                table = self._catalog.table(node.table)
                if not isinstance(table, RemoteTable):
                    return None
                return self._deparser.scan(node, table)
            below = [self._relation(child) for child in inputs(node)]
            relations = [each for each in below if isinstance(each, Relation)]
            is_step = isinstance(node, (n.Share, n.SetParameters))
            if is_step or not relations or len(relations) < len(below):
                return None
            if len({relation.table.schema for relation in relations}) > 1:
                return None
            if not self._collapses and not isinstance(node, n.Filter):
                raise StaysLocal("federation.pushdown is off")
            return self._deparse(node, relations)
        except StaysLocal as reason:
            return reason

    def _deparse(self, node: Node, below: Sequence[Relation]) -> Relation:
        deparser, rows = self._deparser, below[0]
        match node:
            case n.Filter():
                return deparser.filter(rows, node.condition)
            case n.Project():
                return deparser.project(node, rows)
            case n.Join():
                return deparser.join(node, *below)
            case n.Aggregate():
                return deparser.aggregate(node, rows)
            case n.Window():
                return deparser.window(node, rows)
            case n.Append():
                return deparser.union(node, below)
            case n.Sort(limit=int(count)):
                return deparser.first_rows(rows, node.keys, count)
            case n.Sort():
                raise StaysLocal("sorting every row saves no data")
            case n.Limit():
                return self._limited(node, node.input, rows)
        raise StaysLocal("it is not on the list")

    def _limited(self, limit: n.Limit, node: Node, rows: Relation) -> Relation:
        """`node`, which is `rows`, under a LIMIT; the LIMIT must go where the order is known."""
        count, offset = fixed_count(limit.count), rows_skipped(limit)
        if count is None or offset is None:
            raise StaysLocal("its count is not a constant")
        if not _is_ordered(node):
            return self._deparser.first_rows(rows, (), count, offset)
        if isinstance(node, (n.Project, n.Sort)):
            below = self._relation(node.input)
            assert isinstance(below, Relation)
            if isinstance(node, n.Project):
                return self._deparser.project(node, self._limited(limit, node.input, below))
            if node.limit is not None and node.limit >= count + offset:
                return self._deparser.first_rows(below, node.keys, count, offset)
        raise StaysLocal("a subquery's order would be lost")

    def _parameter(self, parameter: Parameter, reader: RemoteTable) -> Term:
        if parameter.id in self._parameters:  # a plan is made anew for other values
            values = Values(DIALECTS[reader.source_type])
            return values.constant(self._parameters[parameter.id], parameter.type)
        if parameter.id not in self._subqueries:
            raise StaysLocal("a parameter has no value yet")
        node, column = self._subqueries[parameter.id]
        rows = self._relation(node)
        if not isinstance(rows, Relation) or rows.table.schema != reader.schema:
            raise StaysLocal("it reads the result of a subquery that runs here")
        if not has_at_most_one_row(node):
            raise StaysLocal("a subquery with several rows must be our error")
        self._sent.add(parameter.id)
        term = rows.columns[column.id]
        return term._replace(sql=exp.Subquery(this=rows.select({column.id: term.sql})))


def _is_ordered(node: Node) -> bool:
    if isinstance(node, (n.Project, n.Filter, n.Limit)):
        return _is_ordered(node.input)
    return isinstance(node, n.Sort)
