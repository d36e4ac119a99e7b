"""Views and defaults are stored as SQL text. This keeps the text's meaning from changing.

Only three inputs of binding can change after a definition is made:

- The time zone and the search path, in which some literals are read. Each such literal is rewritten
  so that it needs neither: '2020-01-01' becomes '2020-01-01 00:00:00+09', and 't' 'public.t'.
- Which relations exist. A view finds only those that it found at first (`Names.inside`).
- The columns of a view below, to which CREATE OR REPLACE may add. A `Reference` says how many of
  them the view above sees. A table's columns cannot change while a view reads it.
"""

import dataclasses
from collections.abc import Callable, Container, Iterable, Mapping

import postgast
from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.types import TEXT, TIMESTAMPTZ, Kind, SqlType
from mppsim.errors import unsupported
from mppsim.plan.tables import Reference, Relation, TableColumn, View
from mppsim.sql.changes import check_default
from mppsim.sql.context import Context, Recording
from mppsim.sql.names import written_name
from mppsim.sql.parse import parse_stored_query
from mppsim.sql.row_expressions import expression_sql
from mppsim.sql.tokens import DOT, Token, scan
from mppsim.sql.type_names import user_type_named
from mppsim.values.formatting import to_text
from mppsim.values.identifiers import qualified
from mppsim.values.literals import parse_literal

Edit = tuple[int, int, str]  # from which byte to which, and the new text


def fixed_view(view: View, context: Context) -> View:
    """The view, with the meaning that its text has in `context`."""

    def bind(query: pg.SelectStmt) -> None:
        context.binders.query(query, context)

    sql = _with_fixed_literals(view.sql, bind, context)
    references = tuple(sorted(_record(sql, bind, context).references))
    depends_on = tuple(sorted({*view.depends_on, *context.named}))
    return replace(view, sql=sql, depends_on=depends_on, references=references)


def fixed_default(expression: str, column: TableColumn, context: Context) -> str:
    return _fixed_expression(expression, lambda node: check_default(node, column, context), context)


def stored_expression(
    node: pg.Node, bind: Callable[[pg.Node], None], context: Context, effect: str
) -> tuple[str, str | None]:
    """The text to keep for an expression that `bind` accepts.

    In a dump it is kept even if that fails, with a warning of the `effect`, and the reason.
    """
    copy = pg.Node()
    copy.CopyFrom(node)
    for name in postgast.find_nodes(copy, pg.TypeName):
        if len(name.names) == 1 and (type := user_type_named(name, context.names)):
            name.names.insert(0, pg.Node(string=pg.String(sval=type.schema)))
    sql = expression_sql(copy)
    with context.unless_restoring(effect) as attempt:
        for subquery in postgast.find_nodes(copy, pg.SubLink):
            raise unsupported("a subquery in a default or constraint", subquery.location + 1)
        bind(copy)
        sql = _fixed_expression(sql, bind, context)
    return sql, attempt.refusal


def _fixed_expression(sql: str, bind: Callable[[pg.Node], None], context: Context) -> str:
    def bind_query(query: pg.SelectStmt) -> None:
        bind(query.target_list[0].res_target.val)

    return _with_fixed_literals(f"SELECT {sql}", bind_query, context).removeprefix("SELECT ")


def _record(sql: str, bind: Callable[[pg.SelectStmt], None], context: Context) -> Recording:
    recording = Recording()
    with context.elsewhere(context.names, recording):
        bind(parse_stored_query(sql))
    return recording


def _with_fixed_literals(sql: str, bind: Callable[[pg.SelectStmt], None], context: Context) -> str:
    if "'" not in sql and "$" not in sql:
        return sql
    literals, tokens, edits = _record(sql, bind, context).literals, scan(sql), []
    for at, token in enumerate(tokens):
        if (literal := literals.get(token.start)) is None:
            continue
        text = str(literal)
        for type in literal.types:
            text = _fixed_literal(text, type, context)
        if text != literal:
            has_escape = at + 1 < len(tokens) and tokens[at + 1].kind == pg.UESCAPE
            quoted = "'" + text.replace("'", "''") + "'"
            edits.append((token.start, tokens[at + 2 * has_escape].end, quoted))
    return _edited(sql, edits)


def _fixed_literal(text: str, type: SqlType, context: Context) -> str:
    if type.kind is Kind.REGCLASS and not text.isdigit():
        names = context.names
        path = names.view.search_path if names.view else names.search_path
        names = dataclasses.replace(names, search_path=path, view=None)
        relation = names.find(written_name(text))
        if relation is None and (sequence := names.find_sequence(written_name(text))):
            return qualified(sequence.schema, sequence.name)
        if relation is None:
            return text  # a key's index, or an error at each use
        context.use(relation)
        return qualified(relation.schema, relation.name)
    return _with_offset(text, context.settings.timezone) if type.kind is Kind.TIMESTAMPTZ else text


def with_times_in_zone(recording: Recording, zone: str) -> Recording:
    """A recording under which binding reads the recorded timestamptz literals in `zone`."""
    fixed = Recording()
    for location, literal in recording.literals.items():
        if any(type.kind is Kind.TIMESTAMPTZ for type in literal.types):
            fixed.watch(location, _with_offset(str(literal), zone))
    return fixed


def _with_offset(text: str, zone: str) -> str:
    kind = Kind.TIMESTAMPTZ
    if parse_literal(text, kind, "UTC") == parse_literal(text, kind, "Etc/GMT+1"):
        return text  # it names its zone
    # In local time, since the same literal may also be compared with a date or a timestamp.
    moment = from_scalars([parse_literal(text, kind, zone)], TIMESTAMPTZ)
    return str(to_scalars(to_text(moment, TIMESTAMPTZ, zone), TEXT)[0])


def definition(view: View, relations: Mapping[int, Relation], visible: Container[int]) -> str:
    """SQL that means today what the view means, where only the `visible` oids need no schema."""
    tokens: list[Token] = []
    edits = []
    for reference in view.references or ():
        if (relation := relations.get(reference.oid)) is None:
            continue
        is_hidden = relation.oid not in visible
        if is_hidden or reference.width < len(relation.columns):
            tokens = tokens or scan(view.sql)
            name = qualified(*[relation.schema] * is_hidden, relation.name)
            edits.append(_spelled_out(reference, tokens, name, relation))
    return _edited(view.sql, edits)


def _spelled_out(reference: Reference, tokens: list[Token], name: str, view: Relation) -> Edit:
    """The relation's `name`, or a subquery of the columns that it had if it has more now."""
    location, _, width, has_alias = reference
    first = last = next(at for at, token in enumerate(tokens) if token.start == location)
    while last + 1 < len(tokens) and tokens[last + 1].kind == DOT:
        last += 2
    if width == len(view.columns):
        return location, tokens[last].end, name
    query = f"SELECT {', '.join(qualified(c.name) for c in view.columns[:width])} FROM {name}"
    first -= tokens[first - 1].kind == pg.ONLY
    if tokens[first - 1].kind == pg.TABLE:
        return tokens[first - 1].start, tokens[last].end, query
    alias = "" if has_alias else f" {qualified(view.name)}"
    return tokens[first].start, tokens[last].end, f"({query}){alias}"


def _edited(sql: str, edits: Iterable[Edit]) -> str:
    source, done = sql.encode(), 0
    pieces: list[bytes] = []
    for start, end, text in edits:
        pieces += source[done:start], text.encode()
        done = end
    return b"".join([*pieces, source[done:]]).decode()
