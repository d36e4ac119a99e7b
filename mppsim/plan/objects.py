"""What a schema holds besides tables and views: sequences, types, and the names of the rest."""

from typing import ClassVar, NamedTuple

import msgspec

from mppsim.columns.types import BIGINT, Kind, NamedType, SqlType
from mppsim.values.identifiers import qualified

Counter = tuple[int, bool]  # a sequence's last value, and whether that has been handed out


class Check(msgspec.Struct, frozen=True):
    name: str
    sql: str
    is_valid: bool = True  # NOT VALID: older rows may break it
    is_inherited: bool = True  # NO INHERIT
    comment: str | None = None


class ObjectName(NamedTuple):
    kind: str
    session: int | None
    schema: str
    name: str


class _Object(msgspec.Struct, frozen=True, tag=True):
    oid: int
    schema: str
    name: str
    session: int | None = None  # that owns it, if it is temporary
    comment: str | None = None


class NumberSequence(_Object, frozen=True):
    kind: ClassVar[str] = "sequence"
    type: SqlType = msgspec.field(default=BIGINT, name="as")  # "type" holds the tag
    start: int = 1
    increment: int = 1
    minimum: int = 1
    maximum: int = 2**63 - 1
    cycles: bool = False
    # Drawing numbers is not transactional, but RESTART is: it gives the sequence a new counter.
    counter: int = 0  # the counter's id; 0 asks for a new one
    initial: Counter = (1, False)


class UserType(_Object, frozen=True):
    """An enum, a domain, or any other type, whose values are then kept as they are written."""

    kind: ClassVar[str] = "type"
    labels: tuple[str, ...] | None = None  # of an enum
    fields: tuple[tuple[str, SqlType], ...] = ()  # of a composite type
    extension: int | None = None  # that brings it
    # The rest describe a domain.
    base: SqlType | None = None
    base_domain: int | None = None
    not_null: bool = False
    default: str | None = None
    checks: tuple[Check, ...] = ()

    @property
    def shown_name(self) -> str:
        return qualified(*[self.schema] * (self.schema != "public"), self.name)

    @property
    def type(self) -> SqlType:
        kind = Kind.OPAQUE if self.labels is None else Kind.ENUM
        named = NamedType(self.shown_name, self.oid, self.labels or ())
        return self.base or SqlType(kind, named=named)


class Named(_Object, frozen=True):
    """All that is kept of a function or an extension, and what carries a schema's comment."""

    kind: str = "function"


SchemaObject = NumberSequence | UserType | Named


def name_of(each: SchemaObject) -> ObjectName:
    return ObjectName(each.kind, each.session, each.schema, each.name)
