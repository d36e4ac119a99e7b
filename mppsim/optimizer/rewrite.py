"""The logical rewrites, in the order in which they run."""

from collections.abc import Callable
from typing import NamedTuple

from mppsim.executor.context import Environment
from mppsim.optimizer.rules.cascade_rollups import cascade_rollups
from mppsim.optimizer.rules.common.context import QueryRule, RuleContext
from mppsim.optimizer.rules.compare_with_extremes import compare_with_extremes
from mppsim.optimizer.rules.decorrelate import decorrelate
from mppsim.optimizer.rules.drop_empty import drop_empty
from mppsim.optimizer.rules.drop_sorts import drop_sorts
from mppsim.optimizer.rules.expand_aggregates import expand_aggregates
from mppsim.optimizer.rules.extract_join_keys import extract_join_keys
from mppsim.optimizer.rules.flatten_appends import flatten_appends
from mppsim.optimizer.rules.fold_constants import fold_constants
from mppsim.optimizer.rules.ignore_repeats import ignore_repeats
from mppsim.optimizer.rules.inline_shares import inline_shares
from mppsim.optimizer.rules.limit_sorts import limit_sorts
from mppsim.optimizer.rules.lower_grouping_sets import lower_grouping_sets
from mppsim.optimizer.rules.merge_projections import merge_projections
from mppsim.optimizer.rules.project_long_text import project_long_text
from mppsim.optimizer.rules.prune_columns import prune_columns
from mppsim.optimizer.rules.push_filters import push_filters
from mppsim.optimizer.rules.reduce_outer_joins import reduce_outer_joins
from mppsim.optimizer.rules.share_aggregates import share_aggregates
from mppsim.optimizer.rules.sink_semi_joins import sink_semi_joins
from mppsim.optimizer.rules.split_distinct import split_distinct
from mppsim.optimizer.rules.split_pivots import split_pivots
from mppsim.optimizer.rules.split_shares import split_shares
from mppsim.optimizer.verify import verify
from mppsim.plan import nodes as n
from mppsim.plan.build import all_nodes
from mppsim.plan.nodes import JoinKind
from mppsim.plan.query import Query
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import LEFT_ONLY

# Sees the query that each rule made, and the rule's name.
Check = Callable[[Query, str], None]


class Rule(NamedTuple):
    apply: QueryRule
    # It runs only on a query with one of these kinds of node or join; on any, if there are none.
    needs: tuple[type | JoinKind, ...] = ()
    adds_kinds: bool = False  # whether it may bring in a kind that a later rule needs


_GROUPING = (n.Aggregate, n.GroupingSets)

RULES = (
    Rule(fold_constants),
    Rule(decorrelate, (n.Apply,), adds_kinds=True),
    Rule(expand_aggregates, (*_GROUPING, n.Window)),
    Rule(cascade_rollups, (n.GroupingSets,)),
    Rule(lower_grouping_sets, (n.GroupingSets,)),  # after expand_aggregates, so that calls split
    Rule(split_distinct, _GROUPING),
    Rule(inline_shares, (n.Share,)),
    Rule(flatten_appends, (n.Append,)),
    Rule(reduce_outer_joins, (JoinKind.LEFT, JoinKind.RIGHT, JoinKind.FULL)),
    Rule(drop_sorts, (n.Sort,)),
    Rule(push_filters, (n.Filter, n.Join), adds_kinds=True),
    Rule(limit_sorts, (n.Limit,)),  # after push_filters, which takes any sort to keep all its rows
    Rule(drop_empty, (n.Values,)),
    Rule(split_shares, (n.Share,)),  # after push_filters, which brings conditions to the readers
    Rule(inline_shares, (n.Share,)),
    Rule(sink_semi_joins, (JoinKind.SEMI, JoinKind.ANTI)),
    Rule(extract_join_keys, (n.Join,)),
    Rule(compare_with_extremes, tuple(LEFT_ONLY)),
    Rule(share_aggregates, _GROUPING),
    Rule(split_pivots, _GROUPING),  # after share_aggregates, which gives calls filters
    Rule(prune_columns),
    Rule(ignore_repeats, (n.Aggregate, *LEFT_ONLY)),
    Rule(project_long_text, (*_GROUPING, n.Window, n.Join)),
    Rule(merge_projections),
)


def rewrite(query: Query, catalog: Catalog, env: Environment, check: Check | None = None) -> Query:
    """An equal query of simple nodes. With `check`, it is verified after each rule."""
    context = RuleContext(catalog, env, query.ids)
    kinds = _kinds_in(query)
    if check is not None:
        verify(query, after="binding")
    for apply, needs, adds_kinds in RULES:
        if needs and kinds.isdisjoint(needs):
            continue
        query = apply(query, context)
        if adds_kinds:
            kinds = _kinds_in(query)
        if check is not None:
            verify(query, after=apply.__name__)
            check(query, apply.__name__)
    return query


def _kinds_in(query: Query) -> set[type | JoinKind]:
    nodes = all_nodes(query)
    return {*map(type, nodes), *[node.kind for node in nodes if type(node) is n.Join]}
