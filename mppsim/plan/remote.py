"""What plans and messages know about attached databases."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from mppsim.columns.types import SqlType
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.tables import Relation, Table


class Source(msgspec.Struct, frozen=True):
    """How to reach an attached database. It holds a password, so it is never part of a plan."""

    name: str
    type: str
    address: str
    snapshot: str | None = None  # that every reader must adopt

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


ANY_TEXT, NO_TEXT = "(?s).*", "(?!)"


class ForeignType(msgspec.Struct, frozen=True):
    """A source's type that mppsim lacks and holds as text, and how far that text stands for it."""

    name: str
    has_equality: bool = False  # values are equal exactly if their texts are
    has_order: bool = False  # and they sort as their texts do
    spelling: str = NO_TEXT  # a pattern for the constants that are written as the source would
    is_textual: bool = False  # functions of text, if the source has them for it, see that text
    is_row: bool = False  # IS NULL asks about its fields


class Reading(NamedTuple):
    """How to read a remote column so that it behaves as one of `type` does here."""

    type: SqlType
    template: str = "a"  # see `federation.dialects.base`
    comparable: bool = True  # if not, the source is asked only for the values and for IS NULL
    foreign: ForeignType | None = None
    indexed: bool = False  # the template only turns some values into NULL
    definition: str = ""  # a digest of what the source's catalog said of it


class RemoteTable(Table, frozen=True, kw_only=True):
    """Its `schema` is the name of the attached database."""

    source_type: str
    remote_schema: str  # empty for the default one
    catalog_query: str  # that described it
    readings: tuple[Reading, ...]
    rows: float  # as the source estimates them; not positive if it does not
    pages: int  # 0 unless segments may each read a range of them


def has_foreign_types(relation: Relation) -> bool:
    return isinstance(relation, RemoteTable) and any(each.foreign for each in relation.readings)


def can_travel(key: Sequence[Expression]) -> bool:
    """Whether a runtime filter on this key holds values, and so can be put in a remote query."""
    return len(key) == 1 and type(key[0]) is Column and key[0].type.is_ordinal
