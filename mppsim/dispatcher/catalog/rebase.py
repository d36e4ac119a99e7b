"""Joining a transaction's changes with those that others have committed since it last looked.

This is a three-way merge of snapshots, so its cost does not grow with the number of statements
that the transaction has run.
"""

import graphlib
from collections.abc import Mapping
from dataclasses import replace

from mppsim.dispatcher.catalog.database import Database, Entry, summary_after
from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import View
from mppsim.storage.summary import Summary


def rebase(
    base: Database, ours: Database, theirs: Database, new_rows: Mapping[int, Summary]
) -> Database:
    """Both `ours` and `theirs` were made from `base`. `new_rows` sums up what we added, by oid."""
    if ours is base:
        return theirs
    old = base.entries
    changed = [oid for oid, entry in theirs.entries.items() if entry is not old.get(oid)]
    merged = {
        oid: _merged(
            old.get(oid), ours.entries.get(oid), theirs.entries.get(oid), new_rows.get(oid)
        )
        for oid in (*changed, *(old.keys() - theirs.entries.keys()))
    }
    database = ours
    for schema in theirs.schemas - base.schemas:
        database = database.with_schema(schema)
    database = database.with_entries(merged)
    if theirs.definitions.objects is not (before := base.definitions.objects):
        after = theirs.definitions.objects  # locks keep both sides from changing the same one
        oids = (
            oid for oid in before.keys() | after.keys() if before.get(oid) is not after.get(oid)
        )
        database = database.with_objects({oid: after.get(oid) for oid in oids})
    if dropped := base.schemas - theirs.schemas:
        database = database.without_schemas(dropped)
    if any(entry is None or isinstance(entry.relation, View) for entry in merged.values()):
        _check_views(base, database)
    return database


def _merged(
    base: Entry | None, ours: Entry | None, theirs: Entry | None, new_rows: Summary | None
) -> Entry | None:
    """None is a relation that does not exist. Locks let both sides change only the rows."""
    if base is None or ours is base:
        return theirs
    if _is_only_analyzed(base, theirs):
        return ours
    if ours is not None and _is_only_analyzed(base, ours):
        return replace(theirs, summary=ours.summary) if theirs and any(theirs.files) else theirs
    if not (ours and theirs and ours.relation is base.relation is theirs.relation):
        message = f'relation "{base.relation.name}" was changed by a concurrent transaction'
        raise SqlError(SqlState.SERIALIZATION_FAILURE, message)
    files = []
    for old, our_files, their_files in zip(base.files, ours.files, theirs.files, strict=True):
        before = set(old)
        removed = before.difference(our_files)
        kept = (file for file in their_files if file not in removed)
        files.append([*kept, *(file for file in our_files if file not in before)])
    return replace(theirs, files=files, summary=summary_after(files, theirs.summary, new_rows))


def _is_only_analyzed(base: Entry, entry: Entry | None) -> bool:
    return entry is not None and entry.relation is base.relation and entry.files is base.files


def _check_views(base: Database, database: Database) -> None:
    database.check_not_needed(base.entries.keys() - database.entries.keys(), base)
    relations = (entry.relation for entry in database.entries.values())
    reads = {view.oid: view.depends_on for view in relations if isinstance(view, View)}
    try:
        graphlib.TopologicalSorter(reads).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        if any(database.entries[oid] is not base.entries.get(oid) for oid in cycle):
            message = f'view "{database.entries[cycle[0]].relation.name}" would read itself'
            raise SqlError(SqlState.INVALID_TABLE_DEFINITION, message) from None
