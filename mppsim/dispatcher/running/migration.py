"""Replacing the table files of format 1, before the first client is served.

In each step every segment copies one file, a commit puts the copies in place of the old files,
and those are removed. So the catalog always names whole files, a start goes on where the last one
was stopped, and the disk needs room for one more file on each segment. A file that cannot be
copied stays, and is read as it is.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import zip_longest

from mppsim.dispatcher.catalog.database import Database, Entry
from mppsim.dispatcher.catalog.shared import CommitInDoubt, SharedCatalog
from mppsim.dispatcher.running.gang import HOUSEKEEPING, Gang
from mppsim.dispatcher.running.gang_pool import GangPool
from mppsim.dispatcher.running.janitor import Janitor
from mppsim.errors import SqlError, SqlState
from mppsim.interrupts import Interrupts
from mppsim.plan.tables import FileEntry
from mppsim.storage import format1
from mppsim.storage.directory import FORMAT
from mppsim.wire.messages import Migrate

_Step = Mapping[int, FileEntry]  # files of one table, by segment
_DAMAGE = (SqlState.DATA_CORRUPTED, SqlState.UNDEFINED_FILE)


def migrate(catalog: SharedCatalog, pool: GangPool, janitor: Janitor) -> Iterator[str | int]:
    """Yields notices for the user, and the number of files in each step that is done."""
    # Small tables first: they are the likeliest to fit on a full disk, and make room for the rest.
    tables = sorted(catalog.latest.entries.values(), key=lambda table: table.rows)
    steps = [(table, step) for table in tables for step in _steps(table)]
    if not steps:
        return
    yield f"migrating {sum(len(step) for _, step in steps):,} table files to format {FORMAT}"
    try:
        with closing(pool.connect(range(catalog.segments))) as gang:
            for table, step in steps:
                errors = _replace_files(catalog, gang, table, step)
                janitor.collect(Interrupts())
                for error in errors:
                    if error.state not in _DAMAGE:
                        raise error
                    name = f"{table.relation.schema}.{table.relation.name}"
                    yield f'could not migrate all of "{name}": {error.message}'
                yield len(step)
    except SqlError as error:
        yield f"the migration will go on at the next start; all tables work: {error.message}"


def _steps(table: Entry) -> Iterator[_Step]:
    old = [[file for file in each if file.name.endswith(format1.SUFFIX)] for each in table.files]
    for files in zip_longest(*old):
        yield {segment: file for segment, file in enumerate(files) if file}


def _replace_files(catalog: SharedCatalog, gang: Gang, table: Entry, step: _Step) -> list[SqlError]:
    """Replaces as many as it can, and returns what went wrong with the others."""
    types = [column.type for column in table.relation.columns]
    gang.begin(HOUSEKEEPING)
    gang.send({segment: Migrate(file, types) for segment, file in step.items()})
    gang.await_reports()
    errors = [report.failure.as_error() for report in gang.reports.values() if report.failure]
    copies = {(at, step[at]): copy for at, report in gang.reports.items() for copy in report.added}

    def with_copies(database: Database) -> Database:
        # In the same places, since a replicated table's files correspond by position.
        files = [
            [copies.get((segment, file), file) for file in each]
            for segment, each in enumerate(database.entries[table.relation.oid].files)
        ]
        return database.updated(table.relation.oid, files=files)

    try:
        if copies:
            catalog.commit(with_copies)
    except SqlError as error:
        if not isinstance(error, CommitInDoubt):
            catalog.garbage.retire((segment, copy.name) for (segment, _), copy in copies.items())
        errors.append(error)
    return errors
