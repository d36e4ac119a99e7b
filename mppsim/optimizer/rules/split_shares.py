"""Share each branch of a UNION ALL by itself, if every reader selects just one by a constant."""

from collections import defaultdict

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.properties import constant_value
from mppsim.optimizer.rules.common.simplify import as_condition, simplify
from mppsim.optimizer.rules.flatten_appends import branches
from mppsim.plan import nodes as n
from mppsim.plan.build import all_nodes, filtered, map_nodes
from mppsim.plan.expressions import FALSE, Column, conjuncts, substitute
from mppsim.plan.nodes import Node
from mppsim.plan.query import Query
from mppsim.plan.tree import outputs


def split_shares(query: Query, context: RuleContext) -> Query:
    selections = None
    for step in query.before:
        if type(step) is n.Share and len(branches(step.input, outputs(step))) > 1:
            selections = selections or _selections(query)
            split = _split(query, step.share, selections[step.share], context)
            if split is not query:
                query, selections = split, None
    return query


def _selections(query: Query) -> dict[int, list[n.Filter | None]]:
    """By share, the filter directly above each of its readers."""
    nodes = all_nodes(query)
    above = {id(node.input): node for node in nodes if type(node) is n.Filter}
    selections = defaultdict(list)
    for reader in nodes:
        if type(reader) is n.SharedScan:
            selections[reader.share].append(above.get(id(reader)))
    return selections


def _split(
    query: Query, number: int, selections: list[n.Filter | None], context: RuleContext
) -> Query:
    position, share = next(
        (position, step)
        for position, step in enumerate(query.before)
        if type(step) is n.Share and step.share == number
    )
    parts = [
        (n.Share(branch, query.ids.number(), share.name), columns)
        for branch, columns in branches(share.input, outputs(share))
    ]
    replacements: dict[int, Node] = {}
    for selection in selections:
        if selection is None or not isinstance(reader := selection.input, n.SharedScan):
            return query
        reads = [_read(selection, reader, share, *part, context) for part in parts]
        if len(chosen := [read for read in reads if read is not None]) != 1:
            return query
        replacements[id(reader)] = chosen[0]

    def redirect(node: Node) -> Node:
        return replacements.get(id(node.input), node) if type(node) is n.Filter else node

    before = (*query.before[:position], *[part for part, _ in parts], *query.before[position + 1 :])
    return map_nodes(replace(query, before=before), redirect)


def _read(
    selection: n.Filter,
    reader: n.SharedScan,
    whole: n.Share,
    part: n.Share,
    columns: tuple[Column, ...],
    context: RuleContext,
) -> Node | None:
    """What `selection` takes from one branch; None if that is certainly nothing."""
    source_of = dict(zip(outputs(whole), columns, strict=True))
    sources = tuple(source_of[source] for source in reader.sources)
    constants = {
        column.id: value
        for column, source in zip(reader.columns, sources, strict=True)
        if (value := constant_value(source, part.input)) is not None
    }
    condition = as_condition(simplify(substitute(selection.condition, constants), context))
    if condition == FALSE:
        return None
    return filtered(replace(reader, share=part.share, sources=sources), conjuncts(condition))
