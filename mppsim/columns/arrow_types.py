"""The SQL type for an Arrow type. Clients need it too, so it imports no kernels."""

import pyarrow as pa

from mppsim.columns import types
from mppsim.columns.types import Kind, SqlType
from mppsim.errors import unsupported

_SQL_TYPES = {
    pa.bool_(): types.BOOLEAN,
    pa.int8(): types.SMALLINT,
    pa.uint8(): types.SMALLINT,
    pa.int16(): types.SMALLINT,
    pa.uint16(): types.INTEGER,
    pa.int32(): types.INTEGER,
    pa.uint32(): types.BIGINT,
    pa.int64(): types.BIGINT,
    pa.uint64(): SqlType(Kind.NUMERIC, 20, 0),
    pa.float16(): types.REAL,
    pa.float32(): types.REAL,
    pa.float64(): types.DOUBLE,
    pa.null(): types.TEXT,
    pa.string(): types.TEXT,
    pa.large_string(): types.TEXT,
    pa.string_view(): types.TEXT,
    pa.binary(): types.BYTEA,
    pa.large_binary(): types.BYTEA,
    pa.binary_view(): types.BYTEA,
    pa.date32(): types.DATE,
    pa.date64(): types.DATE,
    pa.month_day_nano_interval(): types.INTERVAL,
}
_EXTENSIONS = {"arrow.uuid": types.UUID, "arrow.json": types.JSONB}
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


def sql_type_of(type: pa.DataType) -> SqlType:
    """A list of lists is jsonb, as structs and maps are: the rows of an array have one length."""
    if pa.types.is_dictionary(type):
        return sql_type_of(type.value_type)
    if pa.types.is_decimal(type):
        scale = max(type.scale, 0)  # a negative one stands for zeros before the point
        return SqlType(Kind.NUMERIC, max(type.precision - type.scale, 0) + scale, scale)
    if pa.types.is_timestamp(type):
        return types.TIMESTAMPTZ if type.tz else types.TIMESTAMP
    if pa.types.is_time(type):
        return types.TIME
    if pa.types.is_duration(type):
        return types.INTERVAL
    if pa.types.is_fixed_size_binary(type):
        return types.BYTEA
    if isinstance(type, _LISTS) and not pa.types.is_nested(type.value_type):
        return types.array_of(sql_type_of(type.value_type))
    if pa.types.is_struct(type) and _is_variant(type):
        raise unsupported("Parquet's type VARIANT")
    if isinstance(type, (*_LISTS, pa.MapType, pa.StructType)):
        for at in range(type.num_fields):
            sql_type_of(type.field(at).type)  # which refuses what cannot be read
        return types.JSONB
    if isinstance(type, pa.BaseExtensionType) and type.extension_name in _EXTENSIONS:
        return _EXTENSIONS[type.extension_name]
    if isinstance(type, pa.BaseExtensionType) or type not in _SQL_TYPES:
        raise unsupported(f"Arrow type {type}")
    return _SQL_TYPES[type]


def _is_variant(type: pa.StructType) -> bool:
    """Arrow gives only the parts that it is stored in."""
    metadata = pa.field("metadata", pa.binary(), nullable=False)
    return metadata in type.fields and set(type.names) <= {"metadata", "value", "typed_value"}
