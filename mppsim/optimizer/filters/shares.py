"""Filters into a shared CTE, which runs before any of its readers.

It may drop a row that no reader wants. If each reader is joined on the same column to some table,
those tables are scanned once more, ahead of the CTE, and the union of their keys makes one filter.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from mppsim.filters.spec import Pass
from mppsim.optimizer.filters.candidates import StepFilters
from mppsim.optimizer.filters.model import Candidate, FilterPool, Reduction
from mppsim.optimizer.filters.transfer.graph import Edge, edges_into
from mppsim.optimizer.filters.transfer.passes import MOST_PASSING, ROWS_WORTH_A_STEP
from mppsim.optimizer.filters.walks import Reached
from mppsim.plan import nodes as n
from mppsim.plan.build import project
from mppsim.plan.expressions import Expression, Parameter, by_id, substitute, walk
from mppsim.plan.functions import can_fail, is_volatile
from mppsim.plan.nodes import Node, Site

_Wants = dict[Expression, Edge]  # of one reader, by a key in the CTE's own columns


def wanted_by_readers(step: StepFilters, later: Sequence[StepFilters]) -> list[Candidate]:
    """What the step's nodes may be filtered by, if it is a CTE that those steps read."""
    share, planning = step.root, step.planning
    if type(share) is not n.Share or not planning.has_transfer:
        return []
    is_gated = planning.settings.anser_cost_gate
    if is_gated and sum(scan.rows for scan in step.scans) < ROWS_WORTH_A_STEP:
        return []
    roots = [each.root for each in later]
    unset = {id for root in roots if type(root) is n.SetParameters for id in root.parameters}
    wants: list[_Wants] = []
    for each in later:
        for reader in each.shared_scans:
            if reader.share == share.share:
                wants.append(_wanted_by(reader, each, unset))
                if not wants[-1]:
                    return []
    keys = [key for key in wants[0] if all(key in other for other in wants)] if wants else []
    candidates = [c for key in keys for c in _candidates(step, share, key, [w[key] for w in wants])]
    return [c for c in candidates if not is_gated or Reduction().passing(c) <= MOST_PASSING]


def _wanted_by(reader: n.SharedScan, step: StepFilters, unset: set[int]) -> _Wants:
    """For each key, the table that leaves the fewest rows. `unset`: parameters not yet known."""
    planning, in_share = step.planning, by_id(reader.columns, reader.sources)

    def may_run_early(expression: Expression) -> bool:
        reads_unset = any(type(p) is Parameter and p.id in unset for p in walk(expression))
        return not (reads_unset or can_fail(expression) or is_volatile(expression))

    options = []
    for whole in edges_into(step, {id(reader)}):
        scan = whole.source.node
        assert type(scan) is n.Scan
        if not (planning.placements(scan).is_on_segments and may_run_early(scan.condition)):
            continue
        for at in whole.parts:
            key, source_key = whole.target.key[at], whole.source.key[at]
            if not whole.join.keys[at].null_safe and all(map(may_run_early, (key, source_key))):
                share = planning.estimator.share_with_partner(reader, [key], scan, [source_key])
                options.append((share, substitute(key, in_share), whole.with_parts([at])))
    options.sort(key=lambda option: option[0], reverse=True)
    return {key: edge for _, key, edge in options}


def _candidates(
    step: StepFilters, share: n.Share, key: Expression, edges: Sequence[Edge]
) -> Iterator[Candidate]:
    planning, join, (part,) = step.planning, edges[0].join, edges[0].parts
    keyed = {(id(e.source.node), k): e.source.node for e in edges for k in e.source.key.values()}
    if len({source_key.type for _, source_key in keyed}) > 1:
        return
    union, union_key = _union([(replace(scan), k) for (_, k), scan in keyed.items()], step)
    source = Reached(step.add_source(union), {part: union_key})
    costs = planning.costs
    scanning = sum(costs.of_node(scan, planning.estimator) for scan in keyed.values())
    # What the readers compute from a row decides how far down it may be dropped.
    above = (*(node for edge in edges for node in (edge.join, *edge.target.path)), share)
    pool = FilterPool()
    for target in step.walks.targets(Reached(share.input, {part: key}, above)):
        if step.sites[id(target.node)] is not Site.COORDINATOR:
            target = target._replace(path=target.path[len(above) :])
            candidate = step.candidate(join, source, Reduction(), target, pool, Pass.FORWARD)
            candidate.filter.source_ns = scanning
            yield candidate


def _union(keyed: Sequence[tuple[Node, Expression]], step: StepFilters) -> tuple[Node, Expression]:
    if len(keyed) == 1:
        return keyed[0]
    planning, type = step.planning, keyed[0][1].type
    annotate, ids = planning.estimator.annotate, planning.ids
    branches = [project(scan, {ids.column(type): key}) for scan, key in keyed]
    column = ids.column(type, " or ".join(planning.name([key]) for _, key in keyed))
    sources = tuple(branch.columns for branch in branches)
    return annotate(n.Append(tuple(map(annotate, branches)), (column,), sources)), column
