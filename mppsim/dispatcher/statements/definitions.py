"""Statements that create, alter and drop. The binder has worked out what they change."""

import dataclasses

from msgspec.structs import replace

from mppsim.dispatcher.catalog.database import Database, Entry
from mppsim.dispatcher.catalog.locks import Lock, LockMode
from mppsim.dispatcher.statements import constraints, writes
from mppsim.dispatcher.statements.runner import Runner
from mppsim.plan.definitions import needed_by
from mppsim.plan.nodes import Parameters
from mppsim.plan.objects import NumberSequence, SchemaObject
from mppsim.plan.tables import TEMPORARY_SCHEMA, Relation, Table
from mppsim.sql import statements as s


def locks_for(statement: s.Define, database: Database) -> list[Lock]:
    """What it changes, and what must stay as it is. A partition is locked through its root."""
    definitions, put = database.definitions, statement.put
    changed = {*statement.dropped, *statement.emptied, *(oid for oid, _ in statement.verified)}
    changed.update(each.oid for each in put)
    changed.update(each.parent for each in put if isinstance(each, Table) and each.parent)
    needed = {oid for each in put for oid in needed_by(each)}
    return [
        Lock(root, mode)
        for oids, mode in ((changed, LockMode.EXCLUSIVE), (needed - changed, LockMode.APPEND))
        for root in sorted({definitions.root(oid) for oid in oids if oid in definitions})
    ]


def create_schema(runner: Runner, statement: s.CreateSchema, database: Database) -> str:
    name = statement.name
    if statement.if_not_exists and name in database.schemas:
        runner.notify(f'schema "{name}" already exists, skipping')
    else:
        runner.transaction.change(lambda current: current.with_schema(name))
    return "CREATE SCHEMA"


def create_table(
    runner: Runner, statement: s.CreateTable, parameters: Parameters, timed: bool = False
) -> writes.Written | None:
    table, query, transaction = statement.table, statement.query, runner.transaction
    exists = transaction.snapshot().find(transaction.session, table.schema, table.name)
    if exists and statement.if_not_exists:
        runner.notify(f'relation "{table.name}" already exists, skipping')
        return None
    transaction.change(lambda current: current.with_entry(_entry(runner, table, current)))
    if query is None:
        return None
    return writes.modify(runner, query, transaction.snapshot(), parameters, timed)


def define(runner: Runner, statement: s.Define, database: Database) -> str:
    transaction = runner.transaction
    for oid, check in statement.verified:
        if oid in database.entries:
            constraints.verify(runner, database.contents(oid), check)
    transaction.change(lambda current: _changed(runner, statement, current))
    for table in statement.put:
        old = database.definitions.relations.get(table.oid)
        if isinstance(table, Table) and isinstance(old, Table):
            rules = {key.rule for key in old.unique_keys}
            for key in (key for key in table.unique_keys if key.rule not in rules):
                constraints.check_unique(runner, table, key)
    if statement.moved:
        writes.move(runner, database.contents(statement.moved.oid))
    if statement.filling:
        writes.modify(runner, statement.filling, transaction.snapshot(), {})
    return statement.tag


def _changed(runner: Runner, statement: s.Define, database: Database) -> Database:
    emptied = statement.emptied | ({statement.moved.oid} if statement.moved else set())
    database = database.emptied(emptied)
    objects: dict[int, SchemaObject] = {}
    entries: dict[int, Entry] = {}
    for each in statement.put:
        if isinstance(each, Relation):
            entries[each.oid] = _entry(runner, each, database)
        elif isinstance(each, NumberSequence) and not each.counter:
            objects[each.oid] = replace(each, counter=next(runner.transaction.catalog.oids))
        else:
            objects[each.oid] = each
    database = database.with_objects(objects).with_entries(entries)
    if statement.dropped or statement.schemas:
        database = database.without(statement.dropped).without_schemas(statement.schemas)
    return database


def _entry(runner: Runner, relation: Relation, database: Database) -> Entry:
    if old := database.entries.get(relation.oid):
        return old if old.relation is relation else dataclasses.replace(old, relation=relation)
    owner = runner.transaction.session if relation.schema == TEMPORARY_SCHEMA else None
    return Entry(relation, [()] * runner.dispatcher.segments, session=owner)
