"""SQL types, and how the values of each are held in memory."""

from enum import StrEnum

import msgspec
import numpy as np

from mppsim.errors import SqlError, SqlState, unsupported

NUMERIC_DIGITS = 76


class Kind(StrEnum):
    """A type without its modifiers. Each value is PostgreSQL's name for the type."""

    BOOLEAN = "boolean"
    SMALLINT = "smallint"
    INTEGER = "integer"
    BIGINT = "bigint"
    REAL = "real"
    DOUBLE = "double precision"
    NUMERIC = "numeric"
    TEXT = "text"
    VARCHAR = "character varying"
    CHAR = "character"  # held without its trailing blanks, and padded on output
    DATE = "date"  # days since 1970
    TIME = "time without time zone"  # microseconds since midnight
    TIMESTAMP = "timestamp without time zone"  # microseconds since 1970
    TIMESTAMPTZ = "timestamp with time zone"  # microseconds since 1970 UTC
    INTERVAL = "interval"  # three words a row: months, days, microseconds
    UNKNOWN = "unknown"  # a quoted literal or NULL whose context has not typed it yet
    # The rest are held as the text that PostgreSQL writes for them.
    UUID = "uuid"
    BYTEA = "bytea"
    JSON = "json"
    JSONB = "jsonb"
    ENUM = "anyenum"
    OPAQUE = "opaque"  # any other type, such as inet: its values are kept as they were written
    REGCLASS = "regclass"
    REGTYPE = "regtype"
    REGNAMESPACE = "regnamespace"
    REGPROC = "regproc"
    INT2VECTOR = "int2vector"  # an array that counts from 0, written with blanks
    BOOLEAN_ARRAY = "boolean[]"
    SMALLINT_ARRAY = "smallint[]"
    INTEGER_ARRAY = "integer[]"
    BIGINT_ARRAY = "bigint[]"
    REAL_ARRAY = "real[]"
    DOUBLE_ARRAY = "double precision[]"
    NUMERIC_ARRAY = "numeric[]"
    TEXT_ARRAY = "text[]"
    VARCHAR_ARRAY = "character varying[]"
    DATE_ARRAY = "date[]"
    CHAR_ARRAY = "character[]"
    TIME_ARRAY = "time without time zone[]"
    TIMESTAMP_ARRAY = "timestamp without time zone[]"
    TIMESTAMPTZ_ARRAY = "timestamp with time zone[]"  # in UTC
    INTERVAL_ARRAY = "interval[]"
    UUID_ARRAY = "uuid[]"
    BYTEA_ARRAY = "bytea[]"
    JSON_ARRAY = "json[]"
    JSONB_ARRAY = "jsonb[]"
    ENUM_ARRAY = "anyenum[]"
    OPAQUE_ARRAY = "opaque[]"


INTEGER_KINDS = frozenset({Kind.SMALLINT, Kind.INTEGER, Kind.BIGINT})
FLOAT_KINDS = frozenset({Kind.REAL, Kind.DOUBLE})
NAME_KINDS = frozenset({Kind.REGCLASS, Kind.REGTYPE, Kind.REGNAMESPACE, Kind.REGPROC})
ARRAY_KINDS = {Kind(kind[:-2]): kind for kind in Kind if kind.endswith("[]")}  # by element
_ELEMENTS = {array: kind for kind, array in ARRAY_KINDS.items()} | {Kind.INT2VECTOR: Kind.SMALLINT}
UNSTORED_KINDS = NAME_KINDS | {Kind.INT2VECTOR}  # queries have them, but no table does
STRING_KINDS = NAME_KINDS | {Kind.TEXT, Kind.VARCHAR, Kind.CHAR, Kind.UNKNOWN}
JSON_KINDS = frozenset({Kind.JSON, Kind.JSONB})
TEXT_KINDS = STRING_KINDS | JSON_KINDS | {Kind.UUID, Kind.BYTEA, Kind.ENUM, Kind.OPAQUE, *_ELEMENTS}
_NOT_IN_TEXT_ORDER = frozenset({Kind.JSONB, Kind.ENUM, *_ELEMENTS})
_OF_MANY_SPELLINGS = frozenset({Kind.JSONB, Kind.NUMERIC_ARRAY, Kind.REAL_ARRAY, Kind.DOUBLE_ARRAY})
_INCOMPARABLE = frozenset(
    {Kind.JSON, Kind.JSON_ARRAY, Kind.OPAQUE, Kind.OPAQUE_ARRAY}
    | {Kind.JSONB_ARRAY, Kind.INTERVAL_ARRAY}  # their text does not say which values are equal
)
TIME_KINDS = frozenset({Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ})

_DTYPES: dict[Kind, type] = {
    Kind.BOOLEAN: np.bool_,
    Kind.SMALLINT: np.int16,
    Kind.INTEGER: np.int32,
    Kind.DATE: np.int32,
    Kind.REAL: np.float32,
    Kind.DOUBLE: np.float64,
} | dict.fromkeys(TEXT_KINDS, np.int32)


class NamedType(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    """Which enum or opaque type, or which of the catalog's names for an integer or text."""

    name: str  # as format_type shows it
    oid: int
    labels: tuple[str, ...] = ()  # of an enum, in its order


class SqlType(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    kind: Kind
    length: int | None = None  # characters, or the precision of a numeric
    scale: int | None = None  # digits that a numeric shows; None: each value has its own
    named: NamedType | None = None  # of an enum or opaque type, or of an array of one
    modified_element: "SqlType | None" = None  # of an array such as varchar(10)[]

    @property
    def plain(self) -> "SqlType":
        """Without its modifiers."""
        return SqlType(self.kind, named=self.named)

    @property
    def name(self) -> str:
        return self.named.name + "[]" * self.is_array if self.named else self.kind.value

    @property
    def is_integer(self) -> bool:
        return self.kind in INTEGER_KINDS

    @property
    def is_float(self) -> bool:
        return self.kind in FLOAT_KINDS

    @property
    def is_text(self) -> bool:
        """Whether values are held as text, as strings, uuids, JSON and arrays all are."""
        return self.kind in TEXT_KINDS

    @property
    def is_string(self) -> bool:
        return self.kind in STRING_KINDS

    @property
    def is_comparable(self) -> bool:
        """Whether values can be tested for equality, and sorted."""
        return self.kind not in _INCOMPARABLE

    @property
    def sorts_as_text(self) -> bool:
        return self.is_text and self.kind not in _NOT_IN_TEXT_ORDER

    @property
    def has_many_spellings(self) -> bool:
        """Whether equal values may be held as different text, like {1.0} and {1.00}."""
        return self.kind in _OF_MANY_SPELLINGS

    @property
    def is_array(self) -> bool:
        return self.kind in _ELEMENTS

    @property
    def element(self) -> "SqlType":
        return self.modified_element or SqlType(_ELEMENTS[self.kind], named=self.named)

    @property
    def is_ordinal(self) -> bool:
        """Whether a value is one integer, whose order and equality are the value's own."""
        return self.kind in INTEGER_KINDS or self.kind in TIME_KINDS

    @property
    def dtype(self) -> np.dtype:
        """The array type that holds any value; vectors of integers may use another width."""
        return np.dtype(_DTYPES.get(self.kind, np.int64))

    def __str__(self) -> str:
        if self.modified_element:
            return f"{self.modified_element}[]"
        if self.length is None:
            return self.name
        if self.kind is Kind.NUMERIC:
            return f"numeric({self.length},{self.scale})"
        return f"{self.kind.value}({self.length})"


def array_of(element: SqlType) -> SqlType:
    if element.kind not in ARRAY_KINDS:
        raise unsupported(f"an array of {element.name}")
    modified = None if element.length is None else element
    return SqlType(ARRAY_KINDS[element.kind], named=element.named, modified_element=modified)


BOOLEAN = SqlType(Kind.BOOLEAN)
SMALLINT = SqlType(Kind.SMALLINT)
INTEGER = SqlType(Kind.INTEGER)
BIGINT = SqlType(Kind.BIGINT)
REAL = SqlType(Kind.REAL)
DOUBLE = SqlType(Kind.DOUBLE)
NUMERIC = SqlType(Kind.NUMERIC)
TEXT = SqlType(Kind.TEXT)
DATE = SqlType(Kind.DATE)
TIME = SqlType(Kind.TIME)
TIMESTAMP = SqlType(Kind.TIMESTAMP)
TIMESTAMPTZ = SqlType(Kind.TIMESTAMPTZ)
INTERVAL = SqlType(Kind.INTERVAL)
UUID = SqlType(Kind.UUID)
BYTEA = SqlType(Kind.BYTEA)
JSON = SqlType(Kind.JSON)
JSONB = SqlType(Kind.JSONB)
UNKNOWN = SqlType(Kind.UNKNOWN)

# One value outside a vector. A numeric is its decimal text and an interval its three words.
Scalar = bool | int | float | str | tuple[int, int, int] | None


def numeric_overflow() -> SqlError:
    return SqlError(
        SqlState.NUMERIC_VALUE_OUT_OF_RANGE,
        "value overflows numeric format",
        detail=f"A numeric holds at most {NUMERIC_DIGITS} digits.",
    )
