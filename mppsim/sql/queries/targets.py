"""The select list: what * stands for, and what each column is called."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState
from mppsim.plan.expressions import Expression
from mppsim.sql.expressions.terms import keyword_of
from mppsim.sql.scope import Scope
from mppsim.sql.sources import Source
from mppsim.sql.syntax import content_of, error_at, first_select, kind_of, strings

MAX_TARGETS = 1664
_KEYWORDS = {"coalesce_expr": "coalesce", "grouping_func": "grouping"}


@dataclass(slots=True)
class Target:
    """An entry of the select list. It is bound late, since GROUP BY may claim it first."""

    name: str
    bind: Callable[[Scope], Expression]
    key: Expression | None = None  # its value, if GROUP BY has bound it as a key


def list_targets(nodes: Sequence[pg.Node], scope: Scope) -> list[Target]:
    targets: list[Target] = []
    for node in nodes:
        entry, value = node.res_target, node.res_target.val
        fields = value.column_ref.fields
        if fields and fields[-1].HasField("a_star"):
            targets += _expand_star(strings(fields[:-1]), entry.location, scope)
        else:
            targets.append(
                Target(entry.name or column_name(value), partial(Scope.bind, node=value))
            )
    if len(targets) > MAX_TARGETS:
        message = f"target lists can have at most {MAX_TARGETS} entries"
        raise SqlError(SqlState.TOO_MANY_COLUMNS, message)
    return targets


def _expand_star(qualifier: list[str], location: int, scope: Scope) -> Iterator[Target]:
    if qualifier:
        owner, source = scope.source(qualifier, location)
        yield from targets_of(source, location, None if owner is scope else owner)
    elif not scope.sources:
        message = "SELECT * with no tables specified is not valid"
        raise error_at(location, SqlState.SYNTAX_ERROR, message)
    else:
        for source in scope.sources:
            if not source.qualified_only:
                yield from targets_of(source, location)


def targets_of(source: Source, location: int, outer: Scope | None = None) -> list[Target]:
    def read(position: int, scope: Scope) -> Expression:
        return scope.read(outer or scope, source, position, location)

    return [Target(name, partial(read, position)) for position, name in enumerate(source.names)]


def numbered_target(node: pg.Node, count: int, clause: str) -> int | None:
    """The position in the select list that a constant stands for; None for anything else."""
    if not node.HasField("a_const"):
        return None
    constant = node.a_const
    if not constant.HasField("ival"):
        raise error_at(
            constant.location, SqlState.SYNTAX_ERROR, f"non-integer constant in {clause}"
        )
    if not 1 <= constant.ival.ival <= count:
        message = f"{clause} position {constant.ival.ival} is not in select list"
        raise error_at(constant.location, SqlState.INVALID_COLUMN_REFERENCE, message)
    return constant.ival.ival - 1


def column_name(node: pg.Node) -> str:
    return _figure(node)[0]


def _figure(node: pg.Node) -> tuple[str, bool]:
    """The name that PostgreSQL gives an expression, and whether it outlasts a cast or CASE."""
    kind = kind_of(node)
    content = content_of(node) if kind else None
    match content:
        case pg.ColumnRef():
            return content.fields[-1].string.sval or "?column?", True
        case pg.FuncCall():
            return content.funcname[-1].string.sval, True
        case pg.TypeCast():
            inner = _figure(content.arg)
            return inner if inner[1] else (content.type_name.names[-1].string.sval, False)
        case pg.CaseExpr():
            inner = _figure(content.defresult)
            return inner if inner[1] else ("case", False)
        case pg.A_ArrayExpr() | pg.SubLink(sub_link_type=pg.ARRAY_SUBLINK):
            return "array", True
        case pg.A_Indirection() if field := content.indirection[-1].string.sval:
            return field, True
        case pg.CollateClause() | pg.A_Indirection():
            return _figure(content.arg)
        case pg.A_Expr(kind=pg.AEXPR_NULLIF):
            return "nullif", True
        case pg.MinMaxExpr():
            return "greatest" if content.op == pg.IS_GREATEST else "least", True
        case pg.SQLValueFunction():
            return keyword_of(content), True
        case pg.SubLink(sub_link_type=pg.EXISTS_SUBLINK):
            return "exists", True
        case pg.SubLink(sub_link_type=pg.EXPR_SUBLINK):
            return _first_column_name(first_select(content.subselect.select_stmt)), True
    return _KEYWORDS.get(kind, "?column?"), kind in _KEYWORDS


def _first_column_name(query: pg.SelectStmt) -> str:
    if not query.target_list:
        return "column1"
    first = query.target_list[0].res_target
    return first.name or column_name(first.val)
