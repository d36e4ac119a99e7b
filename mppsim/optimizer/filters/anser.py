"""Where Anser itself puts a filter, for `anser.placement` v1 and v4."""

from mppsim.columns.types import Kind
from mppsim.optimizer.filters.walks import Reached, Walks, side_of
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import JoinKind
from mppsim.plan.tree import descendants

_JOIN_KINDS = {
    "v1": (JoinKind.INNER, JoinKind.RIGHT),
    "v4": (JoinKind.INNER, JoinKind.RIGHT, JoinKind.SEMI),
}
# What may lie between the join and the scan of its probe side, and of its build side.
_PASSABLE = {
    "v1": ((n.Project,), (n.Project, n.Motion)),
    "v4": ((n.Project, n.Motion, n.Join), (n.Project, n.Motion, n.Join)),
}


def visited_joins(root: n.Node, version: str) -> set[int]:
    """The identities of the joins that this version looks at: v1 does not look below an Append."""
    hidden = [node for node in descendants(root) if version == "v1" and type(node) is n.Append]
    below = {id(node) for append in hidden for node in descendants(append)}
    return {id(node) for node in descendants(root) if type(node) is n.Join} - below


def anser_ends(join: n.Join, version: str, walks: Walks) -> list[tuple[Reached, Reached]] | str:
    """The source of the join's one filter with each of its targets, or why it has none."""
    if join.kind not in _JOIN_KINDS[version]:
        return f"it does not filter a {join.kind} join"
    (pair, *more), (probe_passable, build_passable) = join.keys, _PASSABLE[version]
    kind = pair.left.type.kind
    if more or pair.null_safe or type(pair.left) is not Column or type(pair.right) is not Column:
        return "the key is not one plain column"
    if kind is not pair.right.type.kind or not (pair.left.type.is_ordinal or kind is Kind.BOOLEAN):
        return "the key is not of one integer, time or boolean type"
    build, targets = side_of(join, left=False), walks.targets(side_of(join, left=True))
    if version == "v4" and (partitions := _partitions_in_place(targets)):
        return [(build, each) for each in partitions]
    target = _own_scan(targets, probe_passable)
    if target is None:
        return "the probe key does not lead to a scan"
    if version == "v4" and not target.crossed_motion:
        return [(build, target)]  # in place: from the join's own build rows, and not exchanged
    source = _own_scan(list(walks.origins(build)), build_passable)
    return "the build key does not lead to a scan" if source is None else [(source, target)]


def _partitions_in_place(targets: list[Reached]) -> list[Reached]:
    """The branches of an Append in the join's own slice, if they are all plain scans."""
    own = [each for each in targets if not each.by_equality]
    for each in own:
        steps = [type(node) for node in each.path if type(node) is not n.Project]
        is_branch = steps[-1:] == [n.Append] and set(steps[:-1]) <= {n.Join}
        if not (is_branch and type(each.node) is n.Scan and type(each.key[0]) is Column):
            return []
    return own


def _own_scan(ends: list[Reached], passable: tuple[type, ...]) -> Reached | None:
    for end in ends:
        if type(end.node) is n.Scan and isinstance(end.key[0], Column) and not end.by_equality:
            return end if all(isinstance(node, passable) for node in end.path) else None
    return None
