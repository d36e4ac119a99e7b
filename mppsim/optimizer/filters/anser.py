"""Where Anser itself puts a filter, for `anser.placement` v1 and v4."""

import itertools
from collections.abc import Iterable

from mppsim.columns.types import Kind
from mppsim.optimizer.filters.walks import TracedKey, Walks, side_of
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import JoinKind
from mppsim.plan.tree import below_projections, descendants

_JOIN_KINDS = {
    "v1": (JoinKind.INNER, JoinKind.RIGHT),
    "v4": (JoinKind.INNER, JoinKind.RIGHT, JoinKind.SEMI),
}
VERSIONS = frozenset(_JOIN_KINDS)
# For an exchange: the nodes allowed between the join and its probe scan, and its build scan.
_PASSABLE = {
    "v1": ((n.Project,), (n.Project, n.Motion)),
    "v4": ((n.Project, n.Motion, n.Join), (n.Project, n.Motion, n.Join)),
}


def unseen_by_v1(root: n.Node) -> set[int]:
    """The id() of each node in a union or a scalar subquery, which v1 does not look into."""
    tops = [node for node in descendants(root) if type(node) in (n.Append, n.SetParameters)]
    return {id(node) for top in tops for node in descendants(top)}


def is_supported_key(one: Expression, other: Expression) -> bool:
    """Anser hashes a value's bits, so both keys must be plain columns of one fixed-width type."""
    is_word = one.type.is_ordinal or one.type.kind is Kind.BOOLEAN
    return type(one) is type(other) is Column and is_word and one.type.kind is other.type.kind


def refusal(join: n.Join, version: str) -> str | None:
    """Why the join gets no filter, wherever its scans are."""
    pair, *more = join.keys
    if join.kind not in _JOIN_KINDS[version]:
        return f"it does not filter a {join.kind} join"
    if more or pair.null_safe or type(pair.left) is not Column or type(pair.right) is not Column:
        return "the key is not one plain column"
    if not is_supported_key(pair.left, pair.right):
        return "the key is not of one integer, time or boolean type"
    return None


def in_place_targets(join: n.Join, walks: Walks) -> list[TracedKey]:
    """The scans that v4 prunes with a local filter, which it calls in place."""
    if join.closes or refusal(join, "v4"):
        return []
    return list(filter(_is_in_place, _direct_scans(walks.targets(side_of(join, left=True)))))


def exchanged_pair(join: n.Join, version: str, walks: Walks) -> tuple[TracedKey, TracedKey] | str:
    """The source and the target of the join's exchanged filter, or why it has none."""
    probe_passable, build_passable = _PASSABLE[version]
    target = _first_scan(walks.targets(side_of(join, left=True)), probe_passable)
    if target is None:
        return "the probe key does not lead to a scan"
    source = _first_scan(walks.source_scans(side_of(join, left=False)), build_passable)
    if source is None:
        return "the build key does not lead to a scan"
    if version == "v4" and not (source.crossed_motion or target.crossed_motion):
        return "both scans are in one slice"
    return source, target


def _is_in_place(end: TracedKey) -> bool:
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


def _first_scan(ends: Iterable[TracedKey], passable: tuple[type, ...]) -> TracedKey | None:
    scans = (end for end in _direct_scans(ends) if all(type(node) in passable for node in end.path))
    return next(scans, None)


def _direct_scans(ends: Iterable[TracedKey]) -> list[TracedKey]:
    """The scans in which the key is a stored column. Anser infers no equal keys across joins."""
    return [
        end
        for end in ends
        if type(end.node) is n.Scan and type(end.key[0]) is Column and not end.by_equality
    ]
