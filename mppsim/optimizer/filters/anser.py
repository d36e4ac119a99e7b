"""Where Anser itself puts a filter, for `anser.placement` v1 and v4."""

import itertools

from mppsim.columns.types import Kind
from mppsim.optimizer.filters.walks import Reached, Walks, side_of
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import JoinKind
from mppsim.plan.tree import below_projections, descendants

_JOIN_KINDS = {
    "v1": (JoinKind.INNER, JoinKind.RIGHT),
    "v4": (JoinKind.INNER, JoinKind.RIGHT, JoinKind.SEMI),
}
VERSIONS = frozenset(_JOIN_KINDS)
# For an exchange, what may lie between the join and the scan of its probe side, and of its build.
_PASSABLE = {
    "v1": ((n.Project,), (n.Project, n.Motion)),
    "v4": ((n.Project, n.Motion, n.Join), (n.Project, n.Motion, n.Join)),
}


def visited_joins(root: n.Node, version: str) -> set[int]:
    """The identities of the joins that this version looks at: v1 skips unions and subplans."""
    skipped = (n.Append, n.SetParameters) if version == "v1" else ()
    hidden = [node for node in descendants(root) if type(node) in skipped]
    below = {id(node) for top in hidden for node in descendants(top)}
    return {id(node) for node in descendants(root) if type(node) is n.Join} - below


def is_by_value(one: Expression, other: Expression) -> bool:
    """Anser hashes a key's raw word, so it takes only plain columns of one such type."""
    is_word = one.type.is_ordinal or one.type.kind is Kind.BOOLEAN
    return type(one) is type(other) is Column and is_word and one.type.kind is other.type.kind


def refusal(join: n.Join, version: str) -> str | None:
    """Why the join gets no filter, wherever its scans are."""
    pair, *more = join.keys
    if join.kind not in _JOIN_KINDS[version]:
        return f"it does not filter a {join.kind} join"
    if more or pair.null_safe or type(pair.left) is not Column or type(pair.right) is not Column:
        return "the key is not one plain column"
    if not is_by_value(pair.left, pair.right):
        return "the key is not of one integer, time or boolean type"
    return None


def in_place_targets(join: n.Join, walks: Walks) -> list[Reached]:
    """The scans of the join's own slice, which v4 filters by each process's own build rows."""
    if join.closes or refusal(join, "v4"):
        return []
    return [end for end in _own_scans(walks.targets(side_of(join, left=True))) if _is_in_place(end)]


def exchange_ends(join: n.Join, version: str, walks: Walks) -> tuple[Reached, Reached] | str:
    """The source and the target of the join's exchanged filter, or why it has none."""
    probe_passable, build_passable = _PASSABLE[version]
    target = _only_scan(walks.targets(side_of(join, left=True)), probe_passable)
    if target is None:
        return "the probe key does not lead to a scan"
    source = _only_scan(list(walks.origins(side_of(join, left=False))), build_passable)
    if source is None:
        return "the build key does not lead to a scan"
    if version == "v4" and not (source.crossed_motion or target.crossed_motion):
        return "both scans are in one slice"
    return source, target


def _is_in_place(end: Reached) -> bool:
    """The way down may cross other joins' probe sides, and a union of nothing but scans."""
    for node, child in itertools.pairwise((*end.path, end.node)):
        if type(node) is n.Append:
            is_passable = all(type(below_projections(each)) is n.Scan for each in node.inputs)
        else:
            is_probe_side = type(node) is n.Join and child is node.left
            is_passable = is_probe_side or isinstance(node, (n.Project, n.Filter))
        if not is_passable:
            return False
    return True


def _only_scan(ends: list[Reached], passable: tuple[type, ...]) -> Reached | None:
    scans = (end for end in _own_scans(ends) if all(type(node) in passable for node in end.path))
    return next(scans, None)


def _own_scans(ends: list[Reached]) -> list[Reached]:
    """Those where the key is a column of the table. Anser follows no equality."""
    return [
        end
        for end in ends
        if type(end.node) is n.Scan and type(end.key[0]) is Column and not end.by_equality
    ]
