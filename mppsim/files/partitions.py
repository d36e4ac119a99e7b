"""Columns that are in the names of folders, as Hive and Spark write them: sales/city=ulm/0.csv."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote_to_bytes

import numpy as np
import pyarrow as pa

from mppsim.columns import types
from mppsim.columns.types import SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.files.streams import reading, shown

Partitions = dict[str, str | None]

_NULL = "__HIVE_DEFAULT_PARTITION__"
_DAY = r"(?!0000)\d{4}-\d\d-\d\d"
_MOMENT = rf"{_DAY}[ T]\d\d:\d\d:\d\d(\.\d{{1,6}}0*)?"
# A number with a leading zero matches none of these, and so keeps it.
_TYPES = {
    r"0|-?[1-9]\d{0,17}": types.BIGINT,
    r"-?(0|[1-9]\d{0,37})(\.\d{1,38})?": types.NUMERIC,
    _DAY: types.DATE,
    _MOMENT: types.TIMESTAMP,
    rf"{_MOMENT}(Z|[-+]\d\d(:?\d\d)?)": types.TIMESTAMPTZ,
    "true|false": types.BOOLEAN,
}


def partitions_of(path: bytes) -> Partitions:
    partitions: Partitions = {}
    for folder in os.path.dirname(path).split(b"/"):
        if match := re.fullmatch(rb"([^=]+)=(.*)", folder, re.DOTALL):
            with reading(f"the folder names of {shown(path)}"):
                name, value = (unquote_to_bytes(part).decode() for part in match.groups())
            if name in partitions:
                message = f'{shown(path)} is in two folders that name column "{name}"'
                raise SqlError(SqlState.DUPLICATE_COLUMN, message)
            partitions[name] = None if value == _NULL else value
    return partitions


def partition_type(values: Iterable[str | None]) -> SqlType:
    present = {value for value in values if value is not None}
    for pattern, type in _TYPES.items():
        if present and all(re.fullmatch(pattern, value, re.ASCII) for value in present):
            return type
    return types.TEXT


def constant_column(value: str | None, rows: int) -> pa.Array:
    if value is None:
        return pa.nulls(rows)
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), pa.array([value]))
