"""A server's plan as a tree of our own nodes, so that the optimizer can place filters on it.

The tree has the plan's shape and real rows, but only the columns that joins, groups and motions use
as keys. Each is looked for from the top down, by its table's alias. One that is computed, or whose
source the plan does not show, is made by a Project from nothing: no walk gets below that.
"""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from mppsim.columns.types import BIGINT, NUMERIC, TEXT
from mppsim.optimizer.placement import COORDINATOR, SPREAD, Placement
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE, Call, Column, Constant, Expression, predicate
from mppsim.plan.nodes import JoinKind, MotionKind, Node, Phase, Site
from mppsim.plan.query import ColumnIds
from mppsim.plan.tables import Distribution, Policy, Table, TableColumn
from mppsim.plan.tree import outputs
from mppsim.prediction.work import Kind, Operator
from mppsim.server_plans.expressions import ColumnName, column_of, key_pairs
from mppsim.server_plans.printed import Printed
from mppsim.server_plans.text import listed

KEY_BYTES = 4.0
_TYPES = {"text": TEXT, "numeric": NUMERIC, "": BIGINT}  # a key with no cast is most often an id
_JOIN_KINDS = {kind.title(): kind for kind in JoinKind} | {"Left Anti Semi (Not-In)": JoinKind.ANTI}
_MORE_THAN_COMPARING_NUMBERS = re.compile(r"::(?:text|bpchar|character)|~| [-+*/%] |\w\(|SubPlan")
NOT_PRINTED = Printed("")  # for an operator that has no node of its own


class _Wanted(NamedTuple):
    name: ColumnName | None  # None if it is computed
    column: Column


class Skeleton:
    """A node has its operator's number. The Projects that make columns have negative ones."""

    def __init__(self, printed: Mapping[int, Printed], is_distributed: bool) -> None:
        self.ids = ColumnIds()
        self.operators: dict[int, Operator] = {}
        self.tables: dict[int, Table] = {}  # one for each scan, with the scan's number as its oid
        self.shares: dict[int, Placement] = {}  # of the other leaves
        self.widths: dict[int, float] = {}  # of the columns that stand for the rest of a row
        self.unique_builds: set[int] = set()  # the joins that the plan calls Inner Unique
        self._printed = printed
        self._scans_of = Counter(each.relation_name for each in printed.values())
        self._is_distributed = is_distributed
        self._hashed_by: set[Column] = set()
        self._aliases: dict[int, set[str]] = {}
        self._made_numbers = itertools.count(-1, -1)

    def tree(self, operator: Operator, wanted: Sequence[_Wanted] = ()) -> Node:
        """The operator as a node that returns the `wanted` columns. Its subplans are left out."""
        self.operators[operator.number] = operator
        node = self._node(operator, wanted)
        node = replace(node, number=operator.number, rows=max(operator.rows, 1))
        has = outputs(node)
        if not (missing := [each.column for each in wanted if each.column not in has]):
            return node
        made = [Call("unknown", (), column.type) for column in missing]
        number = next(self._made_numbers)
        return n.Project(node, (*has, *missing), (*has, *made), number=number, rows=node.rows)

    def _node(self, operator: Operator, wanted: Sequence[_Wanted]) -> Node:
        printed = self._printed.get(operator.number, NOT_PRINTED)
        if not operator.inputs:
            return self._leaf(operator, printed, [each for each in wanted if each.name])
        match operator.kind:
            case Kind.HASH_JOIN | Kind.MERGE_JOIN | Kind.NESTED_LOOP:
                return self._join(operator, printed, wanted)
            case Kind.AGGREGATE | Kind.HASH_AGGREGATE if printed.node_type != "Unique":
                return self._aggregate(operator, printed, wanted)
            case Kind.GATHER | Kind.REDISTRIBUTE | Kind.BROADCAST:
                return self._motion(operator, printed, wanted)
            case _ if len(operator.inputs) > 1:
                is_union = printed.node_type.endswith("Append")
                return self._append(operator, wanted if is_union else ())
        below = self.tree(operator.inputs[0], wanted)
        if operator.kind in (Kind.LIMIT, Kind.UNKNOWN) or printed.node_type == "Shared Scan":
            return n.Limit(below, Constant(None, BIGINT), Constant(None, BIGINT))  # ends a walk
        if operator.kind is Kind.WINDOW:
            names = list(map(column_of, listed(printed.partition_by)))
            partition = [each.column for each in wanted if each.name and each.name in names]
            return n.Window(below, tuple(partition), (), ())
        if operator.kind is not Kind.COMPUTE and operator.kind is not Kind.APPEND:
            return n.Sort(below, ())
        if operator.rows < operator.input_rows:
            return n.Filter(below, self._condition(printed.filter))
        return n.Project(below, outputs(below), outputs(below))

    def _leaf(self, operator: Operator, printed: Printed, wanted: Sequence[_Wanted]) -> Node:
        """Only a Seq Scan is a Scan, since Anser and RPT+ know no other."""
        table, number = printed.relation_name or printed.alias, operator.number
        columns = tuple(each.column for each in wanted)
        names = [each.name.name for each in wanted if each.name]
        for column, name in zip(columns, names, strict=True) if table else ():
            which = f" ({printed.alias})" * (self._scans_of[table] > 1)
            self.ids.labels[column.id] = f"{table}.{name}{which}"
        is_on_coordinator = self._is_distributed and operator.site is Site.COORDINATOR
        if printed.node_type != "Seq Scan":
            self.shares[number] = COORDINATOR if is_on_coordinator else SPREAD
            return n.SharedScan(number, printed.alias, columns, columns)
        hashed = [at for at, column in enumerate(columns) if column in self._hashed_by]
        if is_on_coordinator:
            placed = Distribution(Policy.COORDINATOR)
        elif operator.is_copied or operator.site is Site.ONE_SEGMENT:
            placed = Distribution(Policy.REPLICATED)
        elif len(hashed) == 1:
            placed = Distribution(Policy.HASH, tuple(hashed))
        else:
            placed = Distribution(Policy.RANDOM)
        described = (TableColumn(name, c.type) for name, c in zip(names, columns, strict=True))
        self.tables[number] = Table(number, "", table, tuple(described), placed)
        condition = self._condition(printed.filter) if printed.filter else TRUE
        return n.Scan(number, table, printed.alias, columns, (*range(len(columns)),), condition)

    def _condition(self, text: str) -> Expression:
        """A stand-in, which shows only whether the condition does more than compare numbers."""
        is_simple = not _MORE_THAN_COMPARING_NUMBERS.search(text)
        constant = Constant(0, BIGINT) if is_simple else Constant("", TEXT)
        return predicate("=", self.ids.column(constant.type), constant)

    def _join(self, operator: Operator, printed: Printed, wanted: Sequence[_Wanted]) -> Node:
        """Only a hash join has keys, since no other makes a filter."""
        sides = zip(operator.inputs, key_aliases(printed), strict=True)
        aliases = [self._aliases_in(side) | named for side, named in sides]
        aliases[1] -= aliases[0]
        left, right = ([w for w in wanted if w.name and w.name.alias in side] for side in aliases)
        keys = []
        for probe, build in key_pairs(printed.hash_cond):
            type = probe.type or build.type
            pair = self._want(left, probe.column, type), self._want(right, build.column, type)
            keys.append(n.JoinKey(*pair))
        # Rows that meet without a broadcast lie by the key, unless a motion has put them so.
        if len(keys) == 1 and not any(side.is_copied for side in operator.inputs):
            self._hashed_by |= set(pair)
        if printed.inner_unique and not printed.join_filter:
            self.unique_builds.add(operator.number)
        kind = _JOIN_KINDS.get(printed.join_type, JoinKind.FULL)
        probe_side, build_side = map(self.tree, operator.inputs, (left, right))
        return n.Join(kind, probe_side, build_side, tuple(keys))

    def _aggregate(self, operator: Operator, printed: Printed, wanted: Sequence[_Wanted]) -> Node:
        has_sets = printed.grouping_sets or printed.strategy == "Mixed" or "()" in printed.group_key
        named = [] if has_sets else list(map(column_of, printed.group_key))
        keys: list[_Wanted] = []
        for name in named:
            # Above a subquery, a column keeps its name but has the subquery's alias.
            alike = [each for each in wanted if name and each.name and each.name.name == name.name]
            if named.count(name) > 1 or len(alike) > 1:
                alike = [each for each in alike if each.name == name]
            is_free = alike and all(alike[0].column != key.column for key in keys)
            keys.append(_Wanted(name, alike[0].column if is_free else self.ids.column(BIGINT)))
        columns = tuple(each.column for each in keys)
        phase = Phase.PARTIAL if printed.partial_mode == "Partial" else Phase.WHOLE
        return n.Aggregate(self.tree(operator.inputs[0], keys), columns, (), phase)

    def _motion(self, operator: Operator, printed: Printed, wanted: Sequence[_Wanted]) -> Node:
        (source,), below = operator.inputs, list(wanted)
        keys = [self._want(below, column_of(text), "") for text in listed(printed.hash_key)]
        self._hashed_by -= {each.column for each in below}
        rest = self.ids.column(TEXT)
        self.widths[rest.id] = max(operator.width - KEY_BYTES * len(below), 0)
        columns = (*(each.column for each in below), rest)
        kind = MotionKind[operator.kind.name]
        return n.Motion(kind, self.tree(source, below), source.site, columns, tuple(keys))

    def _append(self, operator: Operator, wanted: Sequence[_Wanted]) -> Node:
        branches = [
            [each._replace(column=self.ids.like(each.column)) for each in wanted]
            for _ in operator.inputs
        ]
        return n.Append(
            tuple(map(self.tree, operator.inputs, branches)),
            tuple(each.column for each in wanted),
            tuple(tuple(each.column for each in branch) for branch in branches),
        )

    def _want(self, wanted: list[_Wanted], name: ColumnName | None, type: str) -> Column:
        known = next((each for each in wanted if name and each.name == name), None)
        if known is None:
            wanted.append(known := _Wanted(name, self.ids.column(_TYPES[type], name and str(name))))
        return known.column

    def _aliases_in(self, operator: Operator) -> set[str]:
        """A shared scan or a partitioned table shows its alias only in a join's key."""
        if operator.number not in self._aliases:
            printed = self._printed.get(operator.number, NOT_PRINTED)
            own = {printed.alias}.union(*key_aliases(printed)) - {""}
            self._aliases[operator.number] = own.union(*map(self._aliases_in, operator.inputs))
        return self._aliases[operator.number]


def key_aliases(join: Printed) -> tuple[set[str], set[str]]:
    """The aliases that a hash join's key names on its probe side, and on its build side."""
    pairs = key_pairs(join.hash_cond)
    probe, build = ({name.alias for pair in pairs if (name := pair[at].column)} for at in (0, 1))
    return probe - {""}, build - {""}
