"""ALTER TABLE."""

import re

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.objects import Check
from mppsim.plan.tables import Table, View
from mppsim.sql.cloudberry import Clauses
from mppsim.sql.context import Context
from mppsim.sql.definitions import columns, constraints, partitions
from mppsim.sql.definitions.distribution import check_keys, stated_distribution
from mppsim.sql.definitions.draft import (
    Draft,
    find_part,
    no_such_part,
    with_column,
    with_part_replaced,
)
from mppsim.sql.definitions.indexes import find_index
from mppsim.sql.definitions.options import with_options
from mppsim.sql.definitions.sequences import with_sequence_options
from mppsim.sql.names import column_position, written
from mppsim.sql.skipped import TABLES
from mppsim.sql.statements import Define, NoEffect
from mppsim.sql.syntax import kind_of, object_kind

_NO_EFFECT = (
    pg.AT_ChangeOwner, pg.AT_SetAccessMethod, pg.AT_SetStatistics, pg.AT_SetStorage,
    pg.AT_SetCompression, pg.AT_ClusterOn, pg.AT_DropCluster, pg.AT_SetLogged, pg.AT_SetUnLogged,
    pg.AT_DropOids, pg.AT_SetTableSpace, pg.AT_ReplicaIdentity, pg.AT_EnableRowSecurity,
    pg.AT_DisableRowSecurity, pg.AT_ForceRowSecurity, pg.AT_NoForceRowSecurity,
    pg.AT_AlterConstraint,
)  # fmt: skip
# A table's partitions and heirs get these changes too.
_PASSED_ON = (pg.AT_ColumnDefault, pg.AT_SetNotNull, pg.AT_DropNotNull)
_IDENTITY_CHANGES = (pg.AT_AddIdentity, pg.AT_SetIdentity, pg.AT_DropIdentity)
_SWITCH = re.compile(r"AT_(?P<verb>Enable|Disable)(?P<when>Always|Replica)?(?P<kind>Trig|Rule).*")


def _action_name(action: pg.AlterTableCmd) -> str:
    words = re.findall("[A-Z][a-z]+", pg.AlterTableType.Name(action.subtype))
    return " ".join(words).upper().replace("CHANGE OWNER", "OWNER TO")


def bind_alter_table(
    node: pg.AlterTableStmt, context: Context, clauses: Clauses
) -> Define | NoEffect:
    """Also ALTER VIEW, INDEX and SEQUENCE with actions such as OWNER TO, which have no effect."""
    names, tag = context.names, f"ALTER {object_kind(node.objtype).upper()}"
    found = names.find(node.relation) or names.find_sequence(node.relation)
    if node.objtype == pg.OBJECT_INDEX and (
        context.is_restoring or find_index(node.relation, context)
    ):
        context.notify_no_effect(tag)
        return NoEffect(tag)
    if found is None and node.missing_ok:
        return context.skipping(tag, f'relation "{written(node.relation)}" does not exist')
    actions = [item.alter_table_cmd for item in node.cmds]
    changes_nothing = (
        all(action.subtype in _NO_EFFECT for action in actions) and not clauses.redistributes
    )
    if found and (changes_nothing or (isinstance(found, View) and context.is_restoring)):
        context.notify_no_effect(_action_name(actions[0]))
        return NoEffect(tag)
    table, draft = names.user_table(node.relation), Draft(context)
    if clauses.redistributes:
        if len(actions) > 1:
            raise unsupported("SET DISTRIBUTED together with other actions")
        _redistribute(table, clauses, draft)
        return draft.statement(tag)
    for action in actions:
        # Partitions must agree with their parent on all but defaults, even under ONLY.
        must_agree = table.partitioning and action.subtype != pg.AT_ColumnDefault
        children = draft.family(table)[1:] if node.relation.inh or must_agree else []
        before = draft.latest(table)
        after = draft.put(_altered(before, action, draft))
        for child in children:
            if (new := _passed_on(draft.latest(child), before, after, action, draft)) != child:
                draft.put(new)
    return draft.statement(tag)


def _redistribute(table: Table, clauses: Clauses, draft: Draft) -> None:
    distribution = stated_distribution(table, clauses) or table.distribution
    if table.parent and distribution != table.distribution:
        raise unsupported("a partition with another distribution than its parent's")
    check_keys(replace(table, distribution=distribution))
    for each in draft.family(table) if table.partitioning else [table]:
        draft.put(replace(each, distribution=distribution))
    draft.moved = table


def _passed_on(
    child: Table, before: Table, after: Table, action: pg.AlterTableCmd, draft: Draft
) -> Table:
    """`before` and `after` are the ancestor that the action has changed."""
    constraint = getattr(action, "def").constraint
    if action.subtype in _PASSED_ON or constraint.contype == pg.CONSTR_NOTNULL:
        return _altered(child, action, draft)
    for check in (check for check in before.checks if check not in after.checks):
        if check.is_inherited and (copy := find_part(child, "constraint", check.name)):
            child = with_part_replaced(child, copy, None)
    for check in (check for check in after.checks if check not in before.checks):
        if check.is_inherited:
            child = constraints.with_check(child, check, draft)
    if action.subtype in _IDENTITY_CHANGES and child.parent:
        position = column_position(child, action.name)
        column = after.columns[position]
        changes = {"identity": column.identity, "default": column.default, "not_null": True}
        return with_column(child, position, **changes)
    return child


def _altered(table: Table, action: pg.AlterTableCmd, draft: Draft) -> Table:
    definition: pg.Node = getattr(action, "def")
    context, subtype = draft.context, action.subtype
    if switch := _SWITCH.fullmatch(pg.AlterTableType.Name(subtype)):
        return _switched(table, action.name, switch, draft)
    match subtype:
        case pg.AT_AddConstraint:
            return constraints.with_constraint(table, definition.constraint, draft)
        case pg.AT_DropConstraint | pg.AT_ValidateConstraint:
            return _with_constraint_changed(table, action, draft)
        case pg.AT_SetRelOptions | pg.AT_ResetRelOptions:
            reset = subtype == pg.AT_ResetRelOptions
            return with_options(table, definition.list.items, context, reset)
        case pg.AT_AttachPartition if _is_skipped(definition.partition_cmd.name, context):
            name = definition.partition_cmd.name.relname
            context.warn(
                f'table "{table.name}" lacks the rows of partition "{name}", which was skipped'
            )
            return table
        case pg.AT_AttachPartition | pg.AT_DetachPartition:
            partition = draft.names.user_table(definition.partition_cmd.name)
            if subtype == pg.AT_AttachPartition:
                partitions.attach(table, partition, definition.partition_cmd.bound, draft)
            else:
                partitions.detach(table, partition, draft)
            return table
        case pg.AT_DropInherit:
            parent = draft.names.user_table(definition.range_var)
            if parent.oid not in table.inherits:
                message = f'relation "{parent.name}" is not a parent of relation "{table.name}"'
                raise SqlError(SqlState.UNDEFINED_TABLE, message)
            others = tuple(oid for oid in table.inherits if oid != parent.oid)
            return replace(table, inherits=others)
        case _ if subtype in _NO_EFFECT:
            context.notify_no_effect(_action_name(action))
            return table
    return _with_column_changed(table, action, draft)


def _is_skipped(name: pg.RangeVar, context: Context) -> bool:
    return context.is_restoring and context.names.relation(name).kind in TABLES


def _with_column_changed(table: Table, action: pg.AlterTableCmd, draft: Draft) -> Table:
    definition: pg.Node = getattr(action, "def")
    position = column_position(table, action.name) if action.name else 0
    match action.subtype:
        case pg.AT_ColumnDefault:
            node = definition if kind_of(definition) else None
            return columns.with_default(table, position, node, draft)
        case pg.AT_SetNotNull:
            return constraints.with_not_null(table, position, draft)
        case pg.AT_DropNotNull:
            _check_may_be_null(table, position, draft)
            return with_column(table, position, not_null=False)
        case pg.AT_SetOptions | pg.AT_ResetOptions:
            options, reset = definition.list.items, action.subtype == pg.AT_ResetOptions
            column = with_options(table.columns[position], options, draft.context, reset)
            return with_column(table, position, target_distinct=column.target_distinct)
        case pg.AT_AddIdentity:
            table = constraints.with_not_null(table, position, draft)
            return columns.with_identity(table, position, definition.constraint, draft)
        case pg.AT_SetIdentity:
            sequence = columns.identity_sequence(table, position, draft)
            draft.put(with_sequence_options(sequence, definition.list.items, draft))
            for option in (item.def_elem for item in definition.list.items):
                if option.defname == "generated":
                    kind = columns.IDENTITY_KINDS[chr(option.arg.integer.ival)]
                    table = with_column(table, position, identity=kind)
            return table
        case pg.AT_DropIdentity:
            if action.missing_ok and not table.columns[position].identity:
                return table
            draft.dropped.add(columns.identity_sequence(table, position, draft).oid)
            return with_column(table, position, identity=None, default=None, sequence=None)
    raise unsupported(f"ALTER TABLE ... {_action_name(action)}")


def _check_may_be_null(table: Table, position: int, draft: Draft) -> None:
    name = table.columns[position].name
    if any(key.primary and position in key.columns for key in table.unique_keys):
        raise SqlError(SqlState.INVALID_TABLE_DEFINITION, f'column "{name}" is in a primary key')
    if table.parent and draft.parents(table)[0].columns[position].not_null:
        message = f'column "{name}" is marked NOT NULL in parent table'
        raise SqlError(SqlState.INVALID_TABLE_DEFINITION, message)


def _with_constraint_changed(table: Table, action: pg.AlterTableCmd, draft: Draft) -> Table:
    if (part := find_part(table, "constraint", action.name)) is None:
        error = no_such_part(table, "constraint", action.name)
        if not action.missing_ok:
            raise error
        draft.context.notify(f"{error.message}, skipping")
        return table
    if action.subtype == pg.AT_ValidateConstraint:
        if not isinstance(part, Check):
            raise unsupported("validating a constraint that is not a CHECK")
        constraints.verify_check(table, part, draft)
        return with_part_replaced(table, part, replace(part, is_valid=True))
    inherited = {c.name for parent in draft.parents(table) for c in parent.checks if c.is_inherited}
    if isinstance(part, Check) and part.name in inherited:
        message = f'cannot drop inherited constraint "{part.name}" of relation "{table.name}"'
        raise SqlError(SqlState.INVALID_TABLE_DEFINITION, message)
    return with_part_replaced(table, part, None)


def _switched(table: Table, name: str, switch: re.Match[str], draft: Draft) -> Table:
    """ENABLE or DISABLE a trigger or rule; all triggers if there is no name."""
    kind = "rule" if switch["kind"] == "Rule" else "trigger"
    if name and not any(find_part(each, kind, name) for each in draft.definitions.ancestry(table)):
        raise no_such_part(table, kind, name)
    is_enabled = switch["verb"] == "Enable" and switch["when"] != "Replica"
    triggers = (
        replace(each, is_enabled=is_enabled)
        if each.kind == kind and name in ("", each.name)
        else each
        for each in table.triggers
    )
    return replace(table, triggers=tuple(triggers))
