"""WITH. A query that is read several times is computed once, if it reads no outer column."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.errors import unsupported
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import Node
from mppsim.plan.query import Change, Query
from mppsim.plan.tree import bottom_up, descendants, has_volatile
from mppsim.sql.context import Context, Rows
from mppsim.sql.scope import Cte, Level
from mppsim.sql.sources import renamed
from mppsim.sql.syntax import errors_at


def define_cte(node: pg.CommonTableExpr, level: Level, bind: Callable[[], Rows]) -> Cte:
    """`bind` gives its rows anew at each call."""
    context, name = level.context, node.ctename
    outer_reads = level.outer_read_count()
    reads = [(cte, cte.reads) for cte in level.ctes.values() if cte.share is None]
    with context.measured() as extent:
        rows = bind()
    with errors_at(node.location):
        names = renamed(rows.names, node.aliascolnames, f'WITH query "{name}"')
    is_correlated = level.outer_read_count() > outer_reads
    is_inlined = node.ctematerialized == pg.CTEMaterializeNever and extent.may_repeat
    share = None if is_correlated or is_inlined else context.share(rows.node, name)
    if share is None:  # these rows are not used: each reader binds its own
        for cte, count in reads:
            cte.reads = count
    return Cte(bind, names, share, extent)


def read_cte(cte: Cte, alias: str, context: Context) -> Rows:
    if cte.share is not None:
        return Rows.of(context.read(cte.share, alias), cte.names)
    cte.reads += 1
    if cte.extent.is_volatile and cte.reads > 1:
        raise unsupported(
            "a second read of a WITH query that is volatile and reads a column of an outer query"
        )
    with context.repeating(cte.extent.is_large):
        rows = cte.bind()
    return Rows(rows.node, rows.columns, cte.names)


def finish_query(
    root: Node, columns: tuple[Column, ...], context: Context, change: Change | None = None
) -> Query:
    """Now that their uses can be counted, inline the shares read once and drop the unread."""
    if not context.before:
        return Query(root, columns, context.ids, (), change)
    uses = _shares_read(root)
    for step in reversed(context.before):
        if type(step) is n.SetParameters or uses[step.share]:
            uses += _shares_read(step.input)
    inlined: dict[int, Node] = {}

    def inline(node: Node) -> Node:
        if type(node) is n.SharedScan and node.share in inlined:
            return n.Project(inlined[node.share], node.columns, node.sources)
        return node

    def with_inlined(node: Node) -> Node:
        return bottom_up(node, inline) if inlined else node

    before = []
    for step in context.before:
        if type(step) is n.SetParameters or _stays_shared(step, uses[step.share]):
            before.append(replace(step, input=with_inlined(step.input)))
        elif uses[step.share]:
            inlined[step.share] = with_inlined(step.input)
    return Query(with_inlined(root), columns, context.ids, tuple(before), change)


def _stays_shared(share: n.Share, readers: int) -> bool:
    """Even one reader may be in a subquery that runs for each row of another."""
    return readers > 1 or (readers == 1 and has_volatile(share))


def _shares_read(root: Node) -> Counter[int]:
    return Counter(node.share for node in descendants(root) if type(node) is n.SharedScan)
