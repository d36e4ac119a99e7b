"""DROP and TRUNCATE."""

from collections.abc import Iterator, Sequence

from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.definitions import Definition, needed_by, still_needed
from mppsim.plan.objects import NumberSequence, UserType
from mppsim.plan.tables import Relation, Table, View
from mppsim.sql.context import Context
from mppsim.sql.definitions.draft import Draft, find_part, with_column, with_part_replaced
from mppsim.sql.definitions.indexes import find_index
from mppsim.sql.definitions.sequences import disown, name_literal, restarted
from mppsim.sql.names import BUILT_IN_SCHEMAS, check_not_system, no_such_schema
from mppsim.sql.row_rules import check_may_change
from mppsim.sql.statements import Define
from mppsim.sql.syntax import NOWHERE, name_parts, object_kind, relation_name

_RELATIONS = ("table", "view", "materialized view", "sequence")
_PARTS = ("index", "trigger", "rule")


def bind_drop(node: pg.DropStmt, context: Context) -> Define:
    kind, draft = object_kind(node.remove_type), Draft(context)
    if kind not in (*_RELATIONS, *_PARTS, "schema", "type", "domain", "extension"):
        raise unsupported(f"DROP {kind.upper()}")
    cascades, schemas = node.behavior == pg.DROP_CASCADE, []
    for parts in map(name_parts, node.objects):
        if kind == "schema":
            exists = _drop_schema(parts[0], cascades, draft)
            schemas += parts * exists
        else:
            exists = (
                _drop_part(kind, parts, draft) if kind in _PARTS else drop_named(kind, parts, draft)
            )
        if not exists:
            refuse_missing(kind, parts, node.missing_ok, context)
    drop_dependents(draft, cascades)
    return draft.statement(f"DROP {kind.upper()}", schemas=frozenset(schemas))


def refuse_missing(kind: str, parts: Sequence[str], is_optional: bool, context: Context) -> None:
    name = parts[-1] if kind in ("trigger", "rule") else ".".join(parts)
    message = f'{kind} "{name}" does not exist'
    if is_optional:
        context.notify(f"{message}, skipping")
    elif kind == "schema":
        raise no_such_schema(name, NOWHERE)
    elif name != parts[-1] and not context.names.has_schema(parts[-2]):
        raise no_such_schema(parts[-2], NOWHERE)
    else:
        state = SqlState.UNDEFINED_TABLE if kind in _RELATIONS else SqlState.UNDEFINED_OBJECT
        raise SqlError(state, message)


def _drop_schema(schema: str, cascades: bool, draft: Draft) -> bool:
    if schema in BUILT_IN_SCHEMAS:
        message = f"cannot drop schema {schema} because it is required by the database system"
        raise SqlError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message)
    for each in draft.definitions.everything():
        if each.schema == schema and (cascades or each.kind == "schema"):
            draft.dropped.add(each.oid)
    return draft.names.has_schema(schema)


def drop_named(kind: str, parts: Sequence[str], draft: Draft) -> bool:
    """Returns False if nothing of that kind has the name."""
    names, found = draft.names, None
    if kind == "extension":
        found = names.find_extension(parts[0])
    elif kind in ("type", "domain", "function"):
        found = names.find_object(kind.replace("domain", "type"), parts)
    elif relation := names.find(name := relation_name(parts)) or names.find_sequence(name):
        if relation.kind != kind:
            hint = f"Use DROP {relation.kind.upper()} to remove a {relation.kind}."
            raise SqlError(SqlState.WRONG_OBJECT_TYPE, f'"{parts[-1]}" is not a {kind}', hint=hint)
        if isinstance(relation, Relation):
            check_not_system(relation)
        draft.dropped.add(relation.oid)
        return True
    draft.dropped.update([found.oid] if found else [])
    return found is not None


def _drop_part(kind: str, parts: Sequence[str], draft: Draft) -> bool:
    if kind == "index":
        table, part = find_index(relation_name(parts), draft.context) or (None, None)
    else:
        relation = draft.names.find(relation_name(parts[:-1]))
        if isinstance(relation, View):
            return True  # nothing is kept of a view's triggers
        table, part = relation, find_part(relation, kind, parts[-1]) if relation else None
    if table is None or part is None:
        return False
    if kind == "index" and find_part(table, "constraint", part.name) is part:
        raise still_needed(f"index {part.name}", f"constraint {part.name}")
    draft.put(with_part_replaced(draft.latest(table), part, None))
    return True


def _belongings(each: Definition, draft: Draft) -> Iterator[int]:
    """What is dropped with it even without CASCADE."""
    if isinstance(each, Table):
        yield from (column.sequence for column in each.columns if column.sequence)
        yield from (child.oid for child in draft.definitions.children(each) if child.parent)
    elif each.kind == "extension":
        types = (t for t in draft.definitions.objects.values() if isinstance(t, UserType))
        yield from (type.oid for type in types if type.extension == each.oid)


def drop_dependents(draft: Draft, cascades: bool) -> None:
    definitions, dropped = draft.definitions, draft.dropped

    def check_cascades(needed: int, dependent: str) -> None:
        if not cascades:
            raise still_needed(f"{definitions[needed].kind} {definitions[needed].name}", dependent)

    pending = set(dropped)
    while pending:
        while pending:
            dropped |= pending
            pending = {
                oid for at in pending for oid in _belongings(definitions[at], draft)
            } - dropped
        for each in (each for each in definitions.everything() if each.oid not in dropped):
            if lost := dropped.intersection(needed_by(each)):
                check_cascades(min(lost), f"{each.kind} {each.name}")
                if each.kind != "table" or (isinstance(each, Table) and lost & set(each.inherits)):
                    pending.add(each.oid)
    sequences = [s for oid in dropped if isinstance(s := definitions[oid], NumberSequence)]
    for sequence in sequences:
        disown(sequence, draft)
    literals = {name_literal(sequence): sequence.oid for sequence in sequences}
    for table in (table for table in definitions.tables if dropped and table.oid not in dropped):
        new = old = draft.latest(table)
        for key in (key for key in table.foreign_keys if key.table in dropped):
            new = with_part_replaced(new, key, None)
        for position, column in enumerate(table.columns):
            if not dropped.isdisjoint(column.type_oids):
                raise unsupported(f"dropping column {table.name}.{column.name} with its type")
            for literal in (text for text in literals if text in (column.default or "")):
                check_cascades(literals[literal], f"the default of {table.name}.{column.name}")
                new = with_column(new, position, default=None, identity=None)
        if new is not old:
            draft.put(new)


def bind_truncate(node: pg.TruncateStmt, context: Context) -> Define:
    draft, tables = Draft(context), []
    for name in (item.range_var for item in node.relations):
        table = context.names.user_table(name)
        if table.partitioning and not name.inh:
            raise SqlError(SqlState.WRONG_OBJECT_TYPE, "cannot truncate only a partitioned table")
        tables += draft.family(table) if name.inh and not table.partitioning else [table]
    for table in tables:  # under CASCADE the list grows, by the tables that refer to this one
        check_may_change(table, "TRUNCATE", context)
        for other in context.definitions.tables if node.behavior == pg.DROP_CASCADE else ():
            if any(key.table == table.oid for key in other.foreign_keys) and other not in tables:
                context.notify(f'truncate cascades to table "{other.name}"')
                tables.append(other)
        for column in table.columns if node.restart_seqs else ():
            if column.sequence:
                sequence = context.definitions.get(column.sequence, NumberSequence)
                draft.put(restarted(sequence, sequence.start))
    return draft.statement("TRUNCATE TABLE", emptied=frozenset(table.oid for table in tables))
