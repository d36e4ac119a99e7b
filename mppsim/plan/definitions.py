"""Everything that is defined in one snapshot, and how its tables are related."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, TypeVar

from mppsim.errors import SqlError, SqlState
from mppsim.plan.objects import ObjectName, SchemaObject, UserType, name_of
from mppsim.plan.tables import Catalog, Relation, Table, TableColumn

Definition = Relation | SchemaObject
T = TypeVar("T")

FIRST_USER_OID = 16384


@dataclass(frozen=True, eq=False)
class Definitions:
    """Snapshots that differ only in their rows share one of these."""

    relations: Mapping[int, Relation] = field(default_factory=dict)
    objects: Mapping[int, SchemaObject] = field(default_factory=dict)
    unused_oids: Iterator[int] = field(default_factory=lambda: itertools.count(FIRST_USER_OID))

    def __contains__(self, oid: int) -> bool:
        return oid in self.relations or oid in self.objects

    def __getitem__(self, oid: int) -> Definition:
        return self.relations.get(oid) or self.objects[oid]

    def everything(self) -> list[Definition]:
        return [*self.relations.values(), *self.objects.values()]

    def get(self, oid: int, kind: type[T]) -> T:
        found = self[oid]
        assert isinstance(found, kind)
        return found

    @cached_property
    def objects_by_name(self) -> Mapping[ObjectName, SchemaObject]:
        return {name_of(each): each for each in self.objects.values()}

    @cached_property
    def tables(self) -> list[Table]:
        return [table for table in self.relations.values() if isinstance(table, Table)]

    @cached_property
    def _children(self) -> Mapping[int, list[Table]]:
        children = defaultdict(list)
        for table in self.tables:
            for parent in (table.parent,) if table.parent else table.inherits:
                children[parent].append(table)
        return dict(children)

    def children(self, table: Table) -> list[Table]:
        """Its partitions, or the tables that inherit from it."""
        return self._children.get(table.oid, [])

    def family(self, table: Table) -> list[Table]:
        """The table, its children, theirs, and so on."""
        found = {each.oid: each for child in self.children(table) for each in self.family(child)}
        return [table, *found.values()]

    def leaves(self, table: Table) -> list[Table]:
        """The partitions that hold its rows. Any other table is its own only leaf."""
        if table.partitioning is None:
            return [table]
        return [each for each in self.family(table) if each.partitioning is None]

    def ancestry(self, table: Table) -> list[Table]:
        """The table, the one that it is a partition of, and so on up to the root."""
        return [table, *self.ancestry(self.get(table.parent, Table))] if table.parent else [table]

    def root(self, oid: int) -> int:
        """Which relation holds this one's files."""
        table = self.relations.get(oid)
        return self.root(table.parent) if isinstance(table, Table) and table.parent else oid

    def with_readers(self, oids: set[int]) -> set[int]:
        """These, the views that read them, and so on."""
        while more := {v.oid for v in self.relations.values() if oids & set(v.depends_on)} - oids:
            oids = oids | more
        return oids


def needed_by(each: Definition) -> set[int]:
    """What cannot be dropped while this exists, except with CASCADE."""
    if isinstance(each, UserType):
        return set(
            TableColumn("", each.base, domain=each.base_domain).type_oids if each.base else ()
        )
    if not isinstance(each, Relation):
        return set()
    needed = {*each.depends_on, *(oid for column in each.columns for oid in column.type_oids)}
    if isinstance(each, Table):
        needed.update(each.inherits, (key.table for key in each.foreign_keys))
    return needed


def still_needed(what: str, dependent: str) -> SqlError:
    return SqlError(
        SqlState.DEPENDENT_OBJECTS_STILL_EXIST,
        f"cannot drop {what} because other objects depend on it",
        detail=f"{dependent} depends on {what}",
        hint="Use DROP ... CASCADE to drop the dependent objects too.",
    )


class FullCatalog(Catalog, Protocol):
    """What the binder needs, which is more than the optimizer does."""

    @property
    def definitions(self) -> Definitions: ...
