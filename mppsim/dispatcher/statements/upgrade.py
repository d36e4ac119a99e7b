"""Fixes the meaning of the views and defaults that an earlier release stored.

It read their literals in each reader's time zone, and did not record which columns a
view sees. They get the meaning that they have now in a session with default settings.
"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from mppsim.dispatcher.catalog.shared import SharedCatalog
from mppsim.dispatcher.statements.runner import SessionCatalog
from mppsim.dispatcher.system_catalog.viewpoint import Monitor, Viewpoint
from mppsim.errors import SqlError
from mppsim.faults import NO_SESSION
from mppsim.plan.definitions import FullCatalog
from mppsim.plan.tables import Table, View
from mppsim.settings import Settings
from mppsim.sql.bind import new_context
from mppsim.sql.stored import fixed_default, fixed_view


class _NamesOnly(SessionCatalog):
    """For statements that are bound but never run."""

    def answers(self, function: str, search_path: Sequence[str]) -> dict[str, str]:
        return {}


def upgrade_definitions(catalog: SharedCatalog, settings: Settings, monitor: Monitor) -> None:
    database = catalog.latest
    names = _NamesOnly(Viewpoint(database, NO_SESSION, settings, monitor, {}), None)
    for oid, entry in catalog.latest.entries.items():
        relation = old = entry.relation
        # What can no longer be bound stays as it is and can be dropped.
        with suppress(SqlError, RecursionError):
            if isinstance(old, Table):
                relation = _upgraded_table(old, names, settings)
            elif old.references is None:
                relation = _upgraded_view(old, names, settings)
        if relation != old:
            database = database.updated(oid, relation=relation)
    if database is not catalog.latest:
        catalog.commit(lambda _: database)


def _upgraded_view(view: View, names: FullCatalog, settings: Settings) -> View:
    context = new_context(names, settings)
    context.expands_views = False
    with context.elsewhere(context.names.inside(view)):
        return fixed_view(view, context)


def _upgraded_table(table: Table, names: FullCatalog, settings: Settings) -> Table:
    """A default whose meaning is already fixed stays the same."""
    columns = list(table.columns)
    for position, column in enumerate(columns):
        if column.default is not None:
            with suppress(SqlError):
                default = fixed_default(column.default, column, new_context(names, settings))
                columns[position] = replace(column, default=default)
    return replace(table, columns=tuple(columns))
