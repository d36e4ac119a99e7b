"""CREATE and ALTER of enums, domains, and the types whose values are only kept as written."""

from collections.abc import Sequence

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import SqlType, array_of
from mppsim.errors import SqlError, SqlState, invalid_parameter, unsupported
from mppsim.plan.expressions import Column
from mppsim.plan.objects import Check, UserType
from mppsim.plan.tables import TableColumn
from mppsim.sql.context import Context
from mppsim.sql.definitions.columns import check_declared_collation, declared_type, default_sql
from mppsim.sql.definitions.draft import Draft, unused_name
from mppsim.sql.domains import base_domains, domain_checks
from mppsim.sql.row_expressions import bind_over
from mppsim.sql.statements import Define, NoEffect
from mppsim.sql.stored import stored_expression
from mppsim.sql.syntax import kind_of, object_kind, relation_name, strings

_LONGEST_LABEL = 63


def new_type(name: pg.RangeVar, draft: Draft) -> UserType:
    return draft.new_object(UserType, draft.names.creation_schema(name), name.relname)


def existing_type(parts: Sequence[str], context: Context) -> UserType:
    if not isinstance(found := context.names.find_object("type", parts), UserType):
        raise SqlError(SqlState.UNDEFINED_OBJECT, f'type "{".".join(parts)}" does not exist')
    return found


def bind_create_other_type(
    node: pg.CompositeTypeStmt | pg.CreateRangeStmt | pg.DefineStmt, context: Context
) -> Define | NoEffect:
    draft = Draft(context)
    if isinstance(node, pg.CompositeTypeStmt):
        type = new_type(node.typevar, draft)
        columns = [each.column_def for each in node.coldeflist]
        fields = tuple((each.colname, declared_type(each.type_name, draft)[0]) for each in columns)
        type = replace(type, fields=fields)
    elif isinstance(node, pg.CreateRangeStmt):
        type = new_type(relation_name(strings(node.type_name)), draft)
    elif node.kind != pg.OBJECT_TYPE:
        raise unsupported(f"CREATE {object_kind(node.kind).upper()}")
    elif not node.definition:  # only announces the type, for its functions
        return NoEffect("CREATE TYPE")
    else:
        type = new_type(relation_name(strings(node.defnames)), draft)
    context.notify(f"values of type {draft.put(type).shown_name} are kept as they are written")
    return draft.statement("CREATE TYPE")


def _with_labels(enum: UserType, labels: Sequence[str]) -> UserType:
    for label in labels:
        if len(label.encode()) > _LONGEST_LABEL:
            raise SqlError(SqlState.INVALID_NAME, f'invalid enum label "{label}"')
    if len(set(labels)) < len(labels):
        raise SqlError(SqlState.DUPLICATE_OBJECT, f"enum {enum.name} would have a label twice")
    return replace(enum, labels=tuple(labels))


def bind_create_enum(node: pg.CreateEnumStmt, context: Context) -> Define:
    draft = Draft(context)
    enum = new_type(relation_name(strings(node.type_name)), draft)
    draft.put(_with_labels(enum, strings(node.vals)))
    return draft.statement("CREATE TYPE")


def bind_alter_enum(node: pg.AlterEnumStmt, context: Context) -> Define | NoEffect:
    """Rows hold their labels, so a new one changes only the definitions."""
    enum, draft = existing_type(strings(node.type_name), context), Draft(context)
    if enum.labels is None:
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, f"{enum.shown_name} is not an enum")
    if node.old_val:
        raise unsupported("ALTER TYPE ... RENAME VALUE")
    labels, neighbor = list(enum.labels), node.new_val_neighbor
    if node.skip_if_new_val_exists and node.new_val in labels:
        return context.skipping("ALTER TYPE", f'enum label "{node.new_val}" already exists')
    if neighbor and neighbor not in labels:
        raise invalid_parameter(f'"{neighbor}" is not an existing enum label')
    at = labels.index(neighbor) + node.new_val_is_after if neighbor else len(labels)
    labels.insert(at, node.new_val)
    new = draft.put(_with_labels(enum, labels)).type

    def retyped(type: SqlType) -> SqlType:
        if type.named is None or type.named.oid != enum.oid:
            return type
        return array_of(new) if type.is_array else new

    for relation in context.definitions.relations.values():
        columns = tuple(replace(column, type=retyped(column.type)) for column in relation.columns)
        if columns != relation.columns:
            draft.put(replace(relation, columns=columns))
    for each in context.definitions.objects.values():
        if isinstance(each, UserType) and each.base and retyped(each.base) != each.base:
            draft.put(replace(each, base=retyped(each.base)))
    return draft.statement("ALTER TYPE")


def bind_create_domain(node: pg.CreateDomainStmt, context: Context) -> Define:
    draft = Draft(context)
    check_declared_collation(node, draft)
    base, base_domain = declared_type(node.type_name, draft)
    domain = new_type(relation_name(strings(node.domainname)), draft)
    default = context.definitions.get(base_domain, UserType).default if base_domain else None
    default = None if node.type_name.array_bounds else default
    domain = replace(domain, base=base, base_domain=base_domain, default=default)
    for item in node.constraints:
        domain = _with_constraint(domain, item.constraint, draft)
    draft.put(domain)
    return draft.statement("CREATE DOMAIN")


def _with_default(domain: UserType, node: pg.Node, draft: Draft) -> UserType:
    column, owner = TableColumn(domain.name, domain.type), f"domain {domain.shown_name}"
    return replace(
        domain, default=default_sql(node, column, owner, draft) if kind_of(node) else None
    )


def _with_constraint(domain: UserType, node: pg.Constraint, draft: Draft) -> UserType:
    context, taken = draft.context, {check.name for check in domain.checks}
    match node.contype:
        case pg.CONSTR_NULL | pg.CONSTR_NOTNULL:
            return replace(domain, not_null=node.contype == pg.CONSTR_NOTNULL)
        case pg.CONSTR_DEFAULT:
            return _with_default(domain, node.raw_expr, draft)
        case pg.CONSTR_CHECK if node.conname in taken:
            message = f'constraint "{node.conname}" for domain "{domain.name}" already exists'
            raise SqlError(SqlState.DUPLICATE_OBJECT, message)
        case pg.CONSTR_CHECK:
            name = node.conname or unused_name([domain.name], "check", lambda name: name in taken)

            def bind(condition: pg.Node) -> None:
                bind_over(condition, ["value"], lambda _: Column(0, domain.type), context, "CHECK")

            effect = f"domain {domain.shown_name} refuses new values, except those of a dump"
            sql, _ = stored_expression(node.raw_expr, bind, context, effect)
            check = Check(name, sql, not node.skip_validation)
            return replace(domain, checks=(*domain.checks, check))
    raise SqlError(SqlState.SYNTAX_ERROR, "this kind of constraint is not possible for domains")


def bind_alter_domain(node: pg.AlterDomainStmt, context: Context) -> Define | NoEffect:
    old, draft = existing_type(strings(node.type_name), context), Draft(context)
    if old.base is None:
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, f"{old.shown_name} is not a domain")
    definition: pg.Node = getattr(node, "def")
    if node.subtype == "T":  # SET or DROP DEFAULT
        new = _with_default(old, definition, draft)
    elif node.subtype in "NO":  # DROP or SET NOT NULL
        new = replace(old, not_null=node.subtype == "O")
    elif node.subtype == "C":  # ADD CONSTRAINT
        new = _with_constraint(old, definition.constraint, draft)
    elif all(check.name != node.name for check in old.checks):
        message = f'constraint "{node.name}" of domain "{old.name}" does not exist'
        if node.missing_ok:
            return context.skipping("ALTER DOMAIN", message)
        raise SqlError(SqlState.UNDEFINED_OBJECT, message)
    elif node.subtype == "X":  # DROP CONSTRAINT
        new = replace(old, checks=tuple(check for check in old.checks if check.name != node.name))
    else:  # VALIDATE CONSTRAINT
        checks = (replace(c, is_valid=True) if c.name == node.name else c for c in old.checks)
        new = replace(old, checks=tuple(checks))
    _verify_columns(old, draft.put(new), draft)
    return draft.statement("ALTER DOMAIN")


def _verify_columns(old: UserType, new: UserType, draft: Draft) -> None:
    context = draft.context
    checks = tuple(check for check in new.checks if check.is_valid and check not in old.checks)
    added = replace(new, base_domain=None, checks=checks, not_null=new.not_null > old.not_null)
    for table in (table for table in context.definitions.tables if table.parent is None):
        for position, column in enumerate(table.columns):
            domain = context.definitions.get(column.domain, UserType) if column.domain else None
            if domain and old in base_domains(domain, context):
                message = f"the domain would refuse values of {table.name}.{column.name}"
                for check in domain_checks(added, Column(position, column.type), context):
                    draft.verify(table, check.violated, check.state, message)
