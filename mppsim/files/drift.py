"""The type for a column of a new table, when its Parquet files differ in that column's type."""

import itertools
from collections.abc import Callable, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns import types
from mppsim.columns.nested import leaves
from mppsim.columns.types import Kind, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.files.parquet import parquet_batches
from mppsim.files.streams import shown

_INTEGER_DIGITS = {types.SMALLINT: 5, types.INTEGER: 10, types.BIGINT: 19}
_EXACT_IN_DOUBLE = 2**53


def common_type(name: str, files: Mapping[bytes, SqlType]) -> SqlType:
    """The type that holds the values of all the files. Values are read only if types differ."""
    if len(set(files.values())) > 1:
        filled = {path: t for path, t in files.items() if _any([path], name, pc.is_valid)}
        files = filled or files
    found = set(files.values())
    if len(found) == 1:
        return found.pop()
    if all(type.is_array for type in found):
        return types.array_of(common_type(name, {path: t.element for path, t in files.items()}))
    if types.TEXT in found:
        return types.TEXT
    if found == {types.DATE, types.TIMESTAMP}:
        return types.TIMESTAMP
    if all(type.is_integer or type.is_float or type.kind is Kind.NUMERIC for type in found):
        return _common_number(name, files)
    examples = {type: path for path, type in files.items()}
    raise SqlError(
        SqlState.DATATYPE_MISMATCH,
        f'no type holds the values of column "{name}" from all the files',
        detail=f"It is {', '.join(f'{t} in {shown(path)}' for t, path in examples.items())}.",
        hint="Create the table first, with the type that you mean.",
    )


def _common_number(name: str, files: Mapping[bytes, SqlType]) -> SqlType:
    floats = [path for path, type in files.items() if type.is_float]
    exact = {path: type for path, type in files.items() if not type.is_float}
    if floats:
        has_fractions = any(type.scale for type in exact.values())
        needs_numeric = has_fractions or _any(exact, name, _is_too_long_for_double)
        if needs_numeric and not _any(floats, name, _is_unfit_for_numeric):
            return types.NUMERIC
        return types.DOUBLE  # the load stops at any value that this would change
    if all(type.is_integer for type in exact.values()):
        return max(exact.values(), key=_INTEGER_DIGITS.__getitem__)
    scale = max(type.scale or 0 for type in exact.values())
    whole = max((t.length or _INTEGER_DIGITS[t]) - (t.scale or 0) for t in exact.values())
    return SqlType(Kind.NUMERIC, min(whole + scale, types.NUMERIC_DIGITS), scale)


def _any(paths: Iterable[bytes], name: str, test: Callable[[pa.Array], pa.Array]) -> bool:
    return any(
        test(leaf).true_count
        for path in paths
        for _, batch in parquet_batches(path, [name], itertools.repeat(True))
        for leaf in leaves(batch[name])
    )


def _is_too_long_for_double(values: pa.Array) -> pa.Array:
    return pc.greater_equal(pc.abs(values.cast(pa.float64(), safe=False)), float(_EXACT_IN_DOUBLE))


def _is_unfit_for_numeric(values: pa.Array) -> pa.Array:
    """Whether a float is not finite, or too large or too small to be a numeric beside others."""
    sizes = pc.abs(values.cast(pa.float64()))
    is_usual = pc.and_(pc.greater(sizes, 1e-21), pc.less(sizes, 1e38))
    return pc.invert(pc.or_(is_usual, pc.equal(sizes, 0.0)))
