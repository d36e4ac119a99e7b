"""Filters into a shared CTE, which runs before any of its readers.

A row may be pruned only if every reader would drop it. If each reader is joined on the same column
to some table, those tables are scanned once more, before the CTE, and the union of their keys makes
one filter.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from mppsim.filters.spec import Pass
from mppsim.optimizer.filters.candidates import StepContext
from mppsim.optimizer.filters.model import Candidate, FilterPool, Reduction
from mppsim.optimizer.filters.transfer.graph import Edge, edges_into
from mppsim.optimizer.filters.transfer.passes import MOST_SELECTIVITY, ROWS_WORTH_A_STEP
from mppsim.optimizer.filters.walks import TracedKey
from mppsim.optimizer.rules.common.logic import is_harmless
from mppsim.plan import nodes as n
from mppsim.plan.build import project
from mppsim.plan.expressions import Expression, by_id, parameters_in, substitute
from mppsim.plan.nodes import Node, Site


def candidates_from_readers(step: StepContext, later: Sequence[StepContext]) -> list[Candidate]:
    """For the step's nodes, if it is a CTE that the later steps read."""
    cte, planning = step.root, step.planning
    if type(cte) is not n.Share or not planning.has_transfer:
        return []
    is_gated = not step.gate.is_disabled
    if is_gated and sum(scan.rows for scan in step.scans) < ROWS_WORTH_A_STEP:
        return []
    roots = [each.root for each in later]
    unset = {id for root in roots if type(root) is n.SetParameters for id in root.parameters}
    readers: list[dict[Expression, Edge]] = []
    for each in later:
        for reader in each.shared_scans:
            if reader.share == cte.share:
                readers.append(_best_edges(reader, each, unset))
                if not readers[-1]:
                    return []
    keys = [key for key in readers[0] if all(key in edges for edges in readers)] if readers else []
    found = [c for key in keys for c in _candidates(step, cte, key, [r[key] for r in readers])]
    return [c for c in found if not is_gated or Reduction().selectivity(c) <= MOST_SELECTIVITY]


def _best_edges(reader: n.SharedScan, step: StepContext, unset: set[int]) -> dict[Expression, Edge]:
    """By each key in the CTE's own columns, the edge from the scan that prunes the reader most.

    `unset`: the parameters that have no value yet when the CTE runs.
    """
    planning, in_cte = step.planning, by_id(reader.columns, reader.sources)

    def may_run_early(expression: Expression) -> bool:
        return is_harmless(expression) and unset.isdisjoint(parameters_in(expression))

    options = []
    for edge in edges_into(step, {id(reader)}):
        scan = edge.source.node
        assert type(scan) is n.Scan
        if not (planning.placements(scan).is_on_segments and may_run_early(scan.condition)):
            continue
        for at in edge.positions:
            key, source_key = edge.target.key[at], edge.source.key[at]
            if not edge.join.keys[at].null_safe and all(map(may_run_early, (key, source_key))):
                passing = planning.estimator.share_with_partner(reader, [key], scan, [source_key])
                options.append((passing, substitute(key, in_cte), edge.narrowed_to([at])))
    options.sort(key=lambda option: option[0], reverse=True)  # so that the best is stored last
    return {key: edge for _, key, edge in options}


def _candidates(
    step: StepContext, cte: n.Share, key: Expression, edges: Sequence[Edge]
) -> Iterator[Candidate]:
    planning, join, (position,) = step.planning, edges[0].join, edges[0].positions
    keyed = {(id(e.source.node), k): e.source.node for e in edges for k in e.source.key.values()}
    if len({source_key.type for _, source_key in keyed}) > 1:
        return
    union, union_key = _union([(replace(scan), k) for (_, k), scan in keyed.items()], step)
    source = TracedKey(step.add_source(union), {position: union_key})
    scanning = sum(planning.costs.of_node(scan, planning.estimator) for scan in keyed.values())
    # The walk must see the readers' nodes too, since one that could fail makes it stop sooner.
    above = (*(node for edge in edges for node in (edge.join, *edge.target.path)), cte)
    pool = FilterPool()
    for target in step.walks.targets(TracedKey(cte.input, {position: key}, above)):
        if step.sites[id(target.node)] is not Site.COORDINATOR:
            target = target._replace(path=target.path[len(above) :])
            candidate = step.candidate(join, source, Reduction(), target, pool, Pass.FORWARD)
            candidate.filter.source_ns = scanning
            yield candidate


def _union(keyed: Sequence[tuple[Node, Expression]], step: StepContext) -> tuple[Node, Expression]:
    """The UNION ALL of some scans' keys, and its column."""
    if len(keyed) == 1:
        return keyed[0]
    planning, type = step.planning, keyed[0][1].type
    annotate, ids = planning.estimator.annotate, planning.ids
    branches = [project(scan, {ids.column(type): key}) for scan, key in keyed]
    column = ids.column(type, " or ".join(planning.name([key]) for _, key in keyed))
    sources = tuple(branch.columns for branch in branches)
    return annotate(n.Append(tuple(map(annotate, branches)), (column,), sources)), column
