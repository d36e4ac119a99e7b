"""SQL scripts: minirepro, gpsd, pg_dump's schema and statistics, and files of queries.

Only definitions are passed on to the cluster. Whatever else a script would do, such as DROP,
COPY or COMMIT, is not done.
"""

import re
from collections.abc import Iterable, Iterator

from postgast import find_nodes
from postgast import pg_query_pb2 as pg

from mppsim.cluster.scanner import Scanner
from mppsim.errors import SqlError
from mppsim.files.blocks import Place
from mppsim.sql.parse import parse
from mppsim.sql.syntax import content_of, kind_of, location_of, strings
from mppsim.stand_ins.dump import Dump, Statement, TableName

_SEGMENTS = re.compile(
    r"(?:--\s*)?(?:Num Segments:|set (?:optimizer_segments|gp_segments_for_planner)\s*(?:=|to))"
    r"\s*([1-9]\d{0,5})\b",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"-- Table: .*, Attribute: (.*)")
_QUERY_START, _QUERY_END = "-- Query text", "-- MiniRepro completed."
_COPY_IN = re.compile(r"COPY\b.*\bFROM\s+stdin\b", re.IGNORECASE | re.DOTALL)
_MATERIALIZED = re.compile(r"^CREATE\s+MATERIALIZED\s+VIEW\b", re.IGNORECASE)
_DEFINITIONS = {
    "create_schema_stmt",
    "create_stmt",
    "alter_table_stmt",
    "view_stmt",
    "create_seq_stmt",
    "create_enum_stmt",
    "create_domain_stmt",
    "composite_type_stmt",
    "create_range_stmt",
    "create_extension_stmt",
    "define_stmt",
}
# By its number of values, a row of pg_statistic: whether it has stainherit, and its slots.
_LAYOUTS = {21: (False, 4), 26: (True, 5), 31: (True, 5)}
# By stakind, the columns of pg_stats that show a slot's numbers and its values.
_SLOTS = {
    "1": ("most_common_freqs", "most_common_vals"),
    "2": ("", "histogram_bounds"),
    "3": ("correlation", ""),
}


def read_script(text: str, path: bytes, dump: Dump) -> None:
    commented_query: list[tuple[int, str]] | None = None
    attribute = None
    queries: list[Statement] = []
    for item in _split(enumerate(text.split("\n"), 1), path):
        if segments := _SEGMENTS.match(item.text):
            dump.segments = int(segments[1])
        elif not item.text.startswith("--"):
            queries += _read_statement(item, attribute, dump)
            attribute = None
        elif item.text == _QUERY_START:
            commented_query = []
        elif commented_query is not None and item.text != _QUERY_END:
            commented_query.append((item.place.line, item.text[2:].removeprefix(" ")))
        elif named := _ATTRIBUTE.fullmatch(item.text):
            attribute = named[1]
    if _QUERY_END in text:  # else someone has uncommented the query, and those were its comments
        queries += _queries(commented_query or (), path)
    dump.scripts.append((queries, False))


def read_queries(text: str, path: bytes, dump: Dump) -> None:
    dump.scripts.append((_queries(enumerate(text.split("\n"), 1), path), True))


def _queries(lines: Iterable[tuple[int, str]], path: bytes) -> list[Statement]:
    return [i for i in _split(lines, path) if not i.text.startswith("--") and _nodes(i)]


def _split(lines: Iterable[tuple[int, str]], path: bytes) -> Iterator[Statement]:
    """The statements, and the comment lines between them."""
    scanner, first, is_in_copy = Scanner({}), 1, False
    for number, line in lines:
        if is_in_copy:
            is_in_copy = line != "\\."
            continue
        if scanner.is_idle:
            first = number
            if line.lstrip().startswith("--"):
                yield Statement(line.strip(), Place(path, number))
        for item in scanner.feed(line):
            if isinstance(item, str):
                yield Statement(item, Place(path, first))
                first, is_in_copy = number, _COPY_IN.match(item) is not None
    if rest := scanner.take_statement():
        yield Statement(rest, Place(path, first))


def _nodes(statement: Statement) -> list[pg.Node]:
    try:
        return [parsed.node for parsed in parse(statement.text)]
    except SqlError as error:
        raise statement.blame(error) from None


def _read_statement(statement: Statement, attribute: str | None, dump: Dump) -> Iterator[Statement]:
    """Yields it if it is a query, or bears on those that follow."""
    # A materialized view could not be given rows of its own.
    statement = statement._replace(text=_MATERIALIZED.sub("CREATE TABLE", statement.text))
    for node in _nodes(statement):
        kind, content = kind_of(node), content_of(node)
        target = content.relation.relname if kind in ("insert_stmt", "update_stmt") else ""
        function = _function_called(content) if kind == "select_stmt" else pg.FuncCall()
        name = "".join(strings(function.funcname)[-1:])
        is_with_no_data = node.create_table_as_stmt.into.skip_data
        if (kind, target) == ("insert_stmt", "pg_statistic"):
            _read_pg_statistic(statement, content, attribute, dump)
        elif (kind, target) == ("update_stmt", "pg_class"):
            _read_pg_class(statement, content, dump)
        elif name in ("pg_restore_relation_stats", "pg_restore_attribute_stats"):
            _read_restore_call(statement, function, dump)
        elif kind == "variable_set_stmt" and content.name == "search_path":
            dump.definitions.append(statement)
            yield statement
        elif kind in _DEFINITIONS or node.index_stmt.unique or is_with_no_data:
            dump.definitions.append(statement)
        elif kind in ("select_stmt", "explain_stmt") and not name:
            yield statement


def _function_called(select: pg.SelectStmt) -> pg.FuncCall:
    """The f of SELECT f(...) or SELECT * FROM f(...), or else an empty call."""
    if not select.from_clause:
        calls = [target.res_target.val for target in select.target_list]
    else:
        calls = [each.list.items[0] for each in select.from_clause[0].range_function.functions]
    return calls[0].func_call if calls else pg.FuncCall()


def _constant(statement: Statement, node: pg.Node) -> str:
    """As text, whatever it is cast to; empty for NULL."""
    while kind_of(node) == "type_cast":
        node = node.type_cast.arg
    if node.a_const.isnull:
        return ""
    if field := node.a_const.WhichOneof("val"):
        return str(getattr(getattr(node.a_const, field), field))
    if strings(node.a_expr.name) == ["-"] and not kind_of(node.a_expr.lexpr):
        return "-" + _constant(statement, node.a_expr.rexpr)
    lines = statement.text.encode()[: max(location_of(node), 0)].count(b"\n")
    raise statement.place.below(lines).malformed("a statistic must be a constant")


def _read_pg_statistic(
    statement: Statement, insert: pg.InsertStmt, attribute: str | None, dump: Dump
) -> None:
    for row in insert.select_stmt.select_stmt.values_lists:
        values = [_constant(statement, item) for item in row.list.items]
        if len(values) not in _LAYOUTS:
            message = f"a row of pg_statistic has 21, 26 or 31 values, not {len(values)}"
            raise statement.place.malformed(message)
        has_inherited, slots = _LAYOUTS[len(values)]
        names = ["inherited"] * has_inherited + ["null_frac", "avg_width", "n_distinct"]
        fields = dict(zip(names, values[2:], strict=False))
        kinds = values[2 + len(names) :][:slots]
        for kind, *slot in zip(kinds, values[-2 * slots :], values[-slots:], strict=False):
            fields.update(zip(_SLOTS.get(kind, ()), slot, strict=False))
        fields["correlation"] = fields.get("correlation", "").strip("{}")
        if not values[1].isdecimal():
            raise statement.place.malformed("staattnum must be a column's number")
        # The number counts the source's dropped columns, so the comment's name is better.
        column = attribute or int(values[1])
        dump.add_column(statement.place, _regclass(values[0]), column, fields)


def _regclass(text: str) -> TableName:
    """minirepro and gpsd do not quote names, even where they should."""
    schema, dot, name = text.replace('"', "").partition(".")
    return TableName(schema, name) if dot else TableName(None, schema)


def _read_pg_class(statement: Statement, update: pg.UpdateStmt, dump: Dump) -> None:
    targets = [target.res_target for target in update.target_list]
    fields = {target.name: _constant(statement, target.val) for target in targets}
    compared = dict(_equalities(update.where_clause))
    if "relname" not in compared:
        raise statement.place.malformed("an UPDATE of pg_class must name its table by relname")
    if "reltuples" in fields:
        table = TableName(compared.get("nspname"), compared["relname"])
        dump.add_row_count(statement.place, table, fields)


def _equalities(condition: pg.Node) -> Iterator[tuple[str, str]]:
    """Each `column = 'text'` in a condition, subqueries included."""
    for comparison in find_nodes(condition, pg.A_Expr):
        if comparison.rexpr.a_const.HasField("sval"):
            for name in strings(comparison.lexpr.column_ref.fields)[-1:]:
                yield name, comparison.rexpr.a_const.sval.sval


def _read_restore_call(statement: Statement, call: pg.FuncCall, dump: Dump) -> None:
    arguments = [_constant(statement, argument) for argument in call.args]
    fields = dict(zip(arguments[::2], arguments[1::2], strict=False))
    if len(arguments) % 2 or "relname" not in fields:
        raise statement.place.malformed("the arguments must be names and values, with a relname")
    table = TableName(fields.get("schemaname"), fields["relname"])
    if "reltuples" in fields:
        dump.add_row_count(statement.place, table, fields)
    elif "attname" in fields:  # an index's columns have only an attnum
        dump.add_column(statement.place, table, fields["attname"], fields)
