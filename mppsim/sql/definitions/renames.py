"""ALTER ... RENAME."""

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.objects import NumberSequence
from mppsim.plan.tables import Table
from mppsim.sql.context import Context
from mppsim.sql.definitions.draft import Draft, with_column, with_part_replaced
from mppsim.sql.definitions.sequences import name_literal
from mppsim.sql.definitions.tables import check_not_system_name
from mppsim.sql.names import column_position, written
from mppsim.sql.row_expressions import with_column_renamed
from mppsim.sql.statements import Define, NoEffect
from mppsim.sql.syntax import object_kind


def bind_rename(node: pg.RenameStmt, context: Context) -> Define | NoEffect:
    kind, names, draft = object_kind(node.rename_type), context.names, Draft(context)
    if kind not in ("table", "materialized view", "column", "sequence"):
        raise unsupported(f"renaming a {kind}")
    tag = f"ALTER {kind.replace('column', 'table').upper()}"
    sequence = names.find_sequence(node.relation)
    if node.missing_ok and not (sequence or names.find(node.relation)):
        return context.skipping(tag, f'relation "{written(node.relation)}" does not exist')
    if kind == "sequence" or (sequence and kind == "table"):
        _rename_sequence(names.sequence(node.relation), node.newname, draft)
        return draft.statement(tag)
    table = names.user_table(node.relation)
    if kind == "column":
        _rename_column(table, node.subname, node.newname, draft)
    else:
        _check_unread(table, draft)
        if names.is_taken(table.schema, node.newname):
            raise SqlError(SqlState.DUPLICATE_TABLE, f'relation "{node.newname}" already exists')
        draft.put(replace(table, name=node.newname))
    return draft.statement(tag)


def _check_unread(renamed: Table | NumberSequence, draft: Draft) -> None:
    """A view is kept as text, which would go on using the old name."""
    what = f'{renamed.kind} "{renamed.name}"'
    for view in draft.definitions.relations.values():
        if renamed.oid in view.depends_on:
            message = f'cannot rename anything in {what}: view "{view.name}" reads it'
            raise SqlError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message)


def _rename_sequence(sequence: NumberSequence, name: str, draft: Draft) -> None:
    _check_unread(sequence, draft)
    old, new = name_literal(sequence), name_literal(draft.put(replace(sequence, name=name)))
    for table in draft.definitions.tables:
        for position, column in enumerate(table.columns):
            if column.default and old in column.default:
                default = column.default.replace(old, new)
                draft.put(with_column(draft.latest(table), position, default=default))


def _rename_column(table: Table, old: str, new: str, draft: Draft) -> None:
    column_position(table, old)
    check_not_system_name(new)
    if any(column.name == old for parent in draft.parents(table) for column in parent.columns):
        raise SqlError(SqlState.INVALID_TABLE_DEFINITION, f'cannot rename inherited column "{old}"')
    family = {each.oid for each in draft.family(table)}
    for each in draft.family(table):
        _check_unread(each, draft)
        if any(column.name == new for column in each.columns):
            message = f'column "{new}" of relation "{each.name}" already exists'
            raise SqlError(SqlState.DUPLICATE_COLUMN, message)
        draft.put(_with_column_renamed(each, old, new))
    for each in draft.definitions.tables:
        for key in draft.latest(each).foreign_keys:
            if key.table in family and old in key.referenced:
                renamed = replace(key, referenced=_swapped(key.referenced, old, new))
                draft.put(with_part_replaced(draft.latest(each), key, renamed))


def _swapped(names: tuple[str, ...], old: str, new: str) -> tuple[str, ...]:
    return tuple(new if name == old else name for name in names)


def _with_column_renamed(table: Table, old: str, new: str) -> Table:
    def one(sql: str | None) -> str | None:
        return sql and with_column_renamed(sql, old, new)

    def each(texts: tuple[str, ...]) -> tuple[str | None, ...]:
        return tuple(map(one, texts))

    table = with_column(table, column_position(table, old), name=new)
    keys = table.partitioning
    return replace(
        table,
        columns=tuple(replace(c, generated=one(c.generated)) for c in table.columns),
        checks=tuple(replace(check, sql=one(check.sql)) for check in table.checks),
        unique_keys=tuple(
            replace(k, expressions=each(k.expressions), where=one(k.where))
            for k in table.unique_keys
        ),
        indexes=tuple(
            replace(i, elements=each(i.elements), where=one(i.where)) for i in table.indexes
        ),
        foreign_keys=tuple(
            replace(k, columns=_swapped(k.columns, old, new)) for k in table.foreign_keys
        ),
        partitioning=keys and replace(keys, keys=each(keys.keys)),
    )
