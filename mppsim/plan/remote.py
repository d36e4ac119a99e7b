"""What plans and messages know about attached databases."""

from collections.abc import Sequence

import msgspec

from mppsim.plan.expressions import Column, Expression
from mppsim.plan.tables import Table


class Source(msgspec.Struct, frozen=True):
    """How to reach an attached database. It holds a password, so it is never part of a plan."""

    name: str
    type: str
    address: str
    snapshot: str | None = None  # that every reader must adopt

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


class RemoteColumn(msgspec.Struct, frozen=True):
    template: str  # see `federation.dialects.base`
    comparable: bool


class RemoteTable(Table, frozen=True, kw_only=True):
    """Its `schema` is the name of the attached database."""

    source_type: str
    remote_schema: str  # empty for the default one
    readings: tuple[RemoteColumn, ...]
    rows: float  # as the source estimates them; not positive if it does not
    pages: int  # 0 unless segments may each read a range of them


def can_travel(key: Sequence[Expression]) -> bool:
    """Whether a runtime filter on this key holds values, and so can be put in a remote query."""
    return len(key) == 1 and type(key[0]) is Column and key[0].type.is_ordinal
