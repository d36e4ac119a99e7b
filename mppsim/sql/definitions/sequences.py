"""CREATE SEQUENCE and ALTER SEQUENCE."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BIGINT, SqlType
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.plan.objects import NumberSequence
from mppsim.plan.tables import Table, TableColumn
from mppsim.sql.commands import option_value
from mppsim.sql.context import Context
from mppsim.sql.definitions.draft import Draft, unused_name, with_column
from mppsim.sql.names import column_position, written
from mppsim.sql.statements import Define, NoEffect
from mppsim.sql.syntax import kind_of, relation_name, strings
from mppsim.sql.type_names import type_named
from mppsim.values.identifiers import qualified


def name_literal(sequence: NumberSequence) -> str:
    """As every stored default that draws from the sequence spells it."""
    return "'" + qualified(sequence.schema, sequence.name).replace("'", "''") + "'"


def drawing_from(sequence: NumberSequence) -> str:
    return f"nextval({name_literal(sequence)}::regclass)"


def sequence_name(
    table: Table, column: TableColumn, options: Sequence[pg.Node], draft: Draft
) -> str:
    for option in options:
        if option.def_elem.defname == "sequence_name":
            return strings(option.def_elem.arg.list.items)[-1]
    is_taken = partial(draft.names.is_taken, table.schema)
    return unused_name([table.name, column.name], "seq", is_taken)


def new_sequence(
    schema: str, name: str, type: SqlType, options: Sequence[pg.Node], draft: Draft
) -> NumberSequence:
    sequence = replace(draft.new_object(NumberSequence, schema, name), type=type)
    return with_sequence_options(sequence, options, draft, is_new=True)


def restarted(sequence: NumberSequence, value: int) -> NumberSequence:
    return replace(sequence, counter=0, initial=(value, False))


def with_sequence_options(
    old: NumberSequence, options: Sequence[pg.Node], draft: Draft, is_new: bool = False
) -> NumberSequence:
    given = {option.def_elem.defname: option.def_elem for option in options}

    def number(name: str, current: int, default: int) -> int:
        if name not in given:
            return default if is_new else current
        text = str(option_value(given[name])) if kind_of(given[name].arg) else str(default)
        if not (text.removeprefix("-").isdigit() and -(2**63) <= int(text) < 2**63):
            raise invalid_parameter(f'{name.upper()} must be a bigint, not "{text}"')
        return int(text)

    type = type_named(given["as"].arg.type_name, draft.names) if "as" in given else old.type
    if not type.is_integer:
        raise invalid_parameter("sequence type must be smallint, integer, or bigint")
    limits, old_limits = np.iinfo(type.dtype), np.iinfo(old.type.dtype)
    step = number("increment", old.increment, 1)
    low = limits.min if old.minimum == old_limits.min else old.minimum
    high = limits.max if old.maximum == old_limits.max else old.maximum
    low = number("minvalue", low, 1 if step > 0 else limits.min)
    high = number("maxvalue", high, limits.max if step > 0 else -1)
    start = number("start", old.start, low if step > 0 else high)
    first = number("restart", start, start)
    if not step:
        raise invalid_parameter("INCREMENT must not be zero")
    if not limits.min <= low < high <= limits.max:
        raise invalid_parameter(
            f"MINVALUE ({low}) must be less than MAXVALUE ({high}), both of type {type}"
        )
    for value in (start, first):
        if not low <= value <= high:
            raise invalid_parameter(f"the start ({value}) must be between {low} and {high}")
    cycles = option_value(given["cycle"]) == "true" if "cycle" in given else old.cycles
    new = replace(
        old, type=type, start=start, increment=step, minimum=low, maximum=high, cycles=cycles
    )
    return restarted(new, first) if is_new or "restart" in given else new


def bind_create_sequence(node: pg.CreateSeqStmt, context: Context) -> Define | NoEffect:
    draft, name = Draft(context), node.sequence.relname
    schema = context.names.creation_schema(node.sequence)
    if node.if_not_exists and context.names.is_taken(schema, name):
        return context.skipping("CREATE SEQUENCE", f'relation "{name}" already exists')
    sequence = new_sequence(schema, name, BIGINT, node.options, draft)
    _set_owner(draft.put(sequence), node.options, draft)
    return draft.statement("CREATE SEQUENCE")


def bind_alter_sequence(node: pg.AlterSeqStmt, context: Context) -> Define | NoEffect:
    draft = Draft(context)
    if node.missing_ok and not context.names.find_sequence(node.sequence):
        return context.skipping(
            "ALTER SEQUENCE", f'relation "{written(node.sequence)}" does not exist'
        )
    sequence = with_sequence_options(context.names.sequence(node.sequence), node.options, draft)
    _set_owner(draft.put(sequence), node.options, draft)
    return draft.statement("ALTER SEQUENCE")


def _set_owner(sequence: NumberSequence, options: Sequence[pg.Node], draft: Draft) -> None:
    for option in (each.def_elem for each in options if each.def_elem.defname == "owned_by"):
        disown(sequence, draft)
        *name, column = strings(option.arg.list.items)
        if name:
            table = draft.latest(draft.names.user_table(relation_name(name)))
            if table.schema != sequence.schema:
                message = "sequence must be in same schema as table it is linked to"
                raise SqlError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message)
            position = column_position(table, column)
            if not table.columns[position].identity:
                draft.put(with_column(table, position, sequence=sequence.oid))


def disown(sequence: NumberSequence, draft: Draft) -> None:
    for table in draft.definitions.tables:
        for position, column in enumerate(table.columns if table.schema == sequence.schema else ()):
            if column.sequence == sequence.oid and table.oid not in draft.dropped:
                if draft.latest(table).columns[position].identity:
                    message = (
                        f'sequence "{sequence.name}" belongs to identity column "{column.name}"'
                    )
                    raise SqlError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message)
                draft.put(with_column(draft.latest(table), position, sequence=None))
