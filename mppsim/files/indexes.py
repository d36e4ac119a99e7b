"""The index of a pandas DataFrame, in Arrow data or in a Parquet file that was made from one."""

import re

import numpy as np
import pyarrow as pa

_UNNAMED_LEVEL = re.compile(r"__index_level_(\d+)__")


def stored_columns(schema: pa.Schema) -> list[tuple[str, pa.Field]]:
    """Each field that is data, after the name of its column.

    An index of integers that has no name only numbers the rows, and is left out. Any other gets
    the name that `reset_index` would give it.
    """
    levels = [name for name in schema.names if _UNNAMED_LEVEL.fullmatch(name)]
    is_single = len(levels) == 1 and len(_index_columns(schema)) <= 1
    columns = []
    for field in schema:
        if field.name not in levels:
            columns.append((field.name, field))
        elif not is_single or ("index" in schema.names and not pa.types.is_integer(field.type)):
            columns.append((_UNNAMED_LEVEL.sub(r"level_\1", field.name), field))
        elif not pa.types.is_integer(field.type):
            columns.append(("index", field))
    return columns


def range_indexes(schema: pa.Schema, rows: int) -> dict[str, range]:
    """A named index of evenly spaced integers, which pandas saves only as its ends and its step."""
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in _index_columns(schema)
        if isinstance(index, dict) and index["name"] is not None
    }
    # Other programs keep the description when they drop rows or make the index a column.
    return {name: r for name, r in ranges.items() if len(r) == rows and name not in schema.names}


def range_column(index: range, before: int, rows: int) -> pa.Array:
    return pa.array(index.start + index.step * np.arange(before, before + rows))


def _index_columns(schema: pa.Schema) -> list[str | dict]:
    return list((schema.pandas_metadata or {}).get("index_columns", ()))
