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
    # The rest are held as the text that they show. Queries have them, but no table does.
    REGCLASS = "regclass"
    REGTYPE = "regtype"
    REGNAMESPACE = "regnamespace"
    JSON = "json"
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
    TIMESTAMP_ARRAY = "timestamp without time zone[]"


INTEGER_KINDS = frozenset({Kind.SMALLINT, Kind.INTEGER, Kind.BIGINT})
FLOAT_KINDS = frozenset({Kind.REAL, Kind.DOUBLE})
NAME_KINDS = frozenset({Kind.REGCLASS, Kind.REGTYPE, Kind.REGNAMESPACE})
ARRAY_KINDS = {Kind(kind[:-2]): kind for kind in Kind if kind.endswith("[]")}  # by element
_ELEMENTS = {array: kind for kind, array in ARRAY_KINDS.items()} | {Kind.INT2VECTOR: Kind.SMALLINT}
UNSTORED_KINDS = NAME_KINDS | {Kind.JSON, *_ELEMENTS}
TEXT_KINDS = UNSTORED_KINDS | {Kind.TEXT, Kind.VARCHAR, Kind.CHAR, Kind.UNKNOWN}
TIME_KINDS = frozenset({Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ})

_DTYPES: dict[Kind, type] = {
    Kind.BOOLEAN: np.bool_,
    Kind.SMALLINT: np.int16,
    Kind.INTEGER: np.int32,
    Kind.DATE: np.int32,
    Kind.REAL: np.float32,
    Kind.DOUBLE: np.float64,
} | dict.fromkeys(TEXT_KINDS, np.int32)


class SqlType(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    kind: Kind
    length: int | None = None  # characters, or the precision of a numeric
    scale: int | None = None  # digits that a numeric shows; None: each value has its own

    @property
    def is_integer(self) -> bool:
        return self.kind in INTEGER_KINDS

    @property
    def is_float(self) -> bool:
        return self.kind in FLOAT_KINDS

    @property
    def is_text(self) -> bool:
        return self.kind in TEXT_KINDS

    @property
    def is_array(self) -> bool:
        return self.kind in _ELEMENTS

    @property
    def element(self) -> "SqlType":
        return SqlType(_ELEMENTS[self.kind])

    @property
    def is_ordinal(self) -> bool:
        """Whether a value is one integer, whose order and equality are the value's own."""
        return self.kind in INTEGER_KINDS or self.kind in TIME_KINDS

    @property
    def dtype(self) -> np.dtype:
        """The array type that holds any value; vectors of integers may use another width."""
        return np.dtype(_DTYPES.get(self.kind, np.int64))

    def __str__(self) -> str:
        if self.length is None:
            return self.kind.value
        if self.kind is Kind.NUMERIC:
            return f"numeric({self.length},{self.scale})"
        return f"{self.kind.value}({self.length})"


def array_of(element: SqlType) -> SqlType:
    if element.kind not in ARRAY_KINDS:
        raise unsupported(f"an array of {element.kind}")
    return SqlType(ARRAY_KINDS[element.kind])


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
UNKNOWN = SqlType(Kind.UNKNOWN)

# One value outside a vector. A numeric is its decimal text and an interval its three words.
Scalar = bool | int | float | str | tuple[int, int, int] | None


def numeric_overflow() -> SqlError:
    return SqlError(
        SqlState.NUMERIC_VALUE_OUT_OF_RANGE,
        "value overflows numeric format",
        detail=f"A numeric holds at most {NUMERIC_DIGITS} digits.",
    )
