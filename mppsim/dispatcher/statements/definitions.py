"""Statements that create, alter and drop tables, views and schemas."""

import dataclasses

from msgspec.structs import replace

from mppsim.dispatcher.catalog.database import Database, Entry
from mppsim.dispatcher.statements import constraints, writes
from mppsim.dispatcher.statements.runner import Runner
from mppsim.errors import SqlError, SqlState
from mppsim.plan.nodes import Parameters
from mppsim.plan.tables import TEMPORARY_SCHEMA, Relation, Table, View
from mppsim.sql import statements as s


def affected(statement: s.Statement, database: Database) -> set[int]:
    """The existing relations that a statement alters or drops."""
    match statement:
        case s.DropRelations(relations=relations, cascade=cascade):
            oids = {relation.oid for relation in relations}
            return _with_views(oids, database) if cascade else oids
        case s.DropSchemas(names, cascade=True):
            oids = {oid for oid, e in database.entries.items() if e.relation.schema in names}
            return _with_views(oids, database)
        case s.Truncate(tables):
            return {table.oid for table in tables}
        case s.Redistribute(table) | s.AlterTable(table):
            return {table.oid}
        case s.CreateView(view) if view.oid:
            return {view.oid}
    return set()


def create_table(
    runner: Runner, statement: s.CreateTable, parameters: Parameters, timed: bool = False
) -> writes.Written | None:
    table, query, transaction = statement.table, statement.query, runner.transaction
    exists = transaction.snapshot().find(transaction.session, table.schema, table.name)
    if exists and statement.if_not_exists:
        runner.dispatcher.notify(s.Notice(f'relation "{table.name}" already exists, skipping'))
        return None
    table = replace(table, oid=next(runner.transaction.catalog.oids))
    entry = _entry(runner, table)
    runner.transaction.change(lambda current: current.with_entry(entry))
    if query is None or query.change is None:
        return None
    query = dataclasses.replace(query, change=dataclasses.replace(query.change, table=table))
    return writes.modify(runner, query, runner.transaction.snapshot(), parameters, timed)


def define(runner: Runner, statement: s.Statement, database: Database) -> str:
    change, oids = runner.transaction.change, affected(statement, database)
    if not oids.issubset(database.entries):
        raise SqlError(SqlState.INSUFFICIENT_PRIVILEGE, "permission denied: it is a system catalog")
    match statement:
        case s.CreateView():
            _create_view(runner, statement.view)
            return "CREATE VIEW"
        case s.CreateSchema(name, if_not_exists):
            if if_not_exists and name in database.schemas:
                runner.dispatcher.notify(s.Notice(f'schema "{name}" already exists, skipping'))
            else:
                change(lambda current: current.with_schema(name))
            return "CREATE SCHEMA"
        case s.DropRelations(tag):
            change(lambda current: current.without(oids))
            return tag
        case s.DropSchemas(names):
            change(lambda current: current.without(oids).without_schemas(names))
            return "DROP SCHEMA"
        case s.Truncate():
            change(lambda current: current.emptied(oids))
            return "TRUNCATE TABLE"
        case s.Redistribute(table, distribution):
            writes.redistribute(runner, table, distribution, database)
            return "ALTER TABLE"
    assert isinstance(statement, s.AlterTable)
    _alter_table(runner, statement.old, statement.new, database)
    return statement.tag


def _entry(runner: Runner, relation: Relation) -> Entry:
    owner = runner.transaction.session if relation.schema == TEMPORARY_SCHEMA else None
    return Entry(relation, [()] * runner.dispatcher.segments, session=owner)


def _create_view(runner: Runner, view: View) -> None:
    entry = _entry(runner, replace(view, oid=view.oid or next(runner.transaction.catalog.oids)))

    def create(current: Database) -> Database:
        if old := current.entries.get(view.oid):
            if view.columns[: len(old.relation.columns)] != old.relation.columns:
                message = "cannot drop, rename or retype the columns of a view"
                raise SqlError(SqlState.INVALID_TABLE_DEFINITION, message)
            if not _with_views({view.oid}, current).isdisjoint(view.depends_on):
                message = f'view "{view.name}" would read itself'
                raise SqlError(SqlState.INVALID_TABLE_DEFINITION, message)
        return current.with_entry(entry)

    runner.transaction.change(create)


def _alter_table(runner: Runner, old: Table, new: Table, database: Database) -> None:
    def names(table: Table) -> list[str]:
        return [table.schema, table.name, *(column.name for column in table.columns)]

    # A view is kept as text, which would go on using the old name.
    if names(old) != names(new) and (views := database.views_on({old.oid})):
        message = f'cannot rename anything in table "{old.name}": view "{views[0].name}" reads it'
        raise SqlError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message)
    for position, column in enumerate(new.columns):
        if column.not_null and not old.columns[position].not_null:
            constraints.check_not_null(runner, old, position)
    for key in set(new.unique_keys).difference(old.unique_keys):
        constraints.check_unique(runner, old, key)
    runner.transaction.change(lambda current: current.updated(old.oid, relation=new))


def _with_views(oids: set[int], database: Database) -> set[int]:
    while views := database.views_on(oids):
        oids = oids | {view.oid for view in views}
    return oids
