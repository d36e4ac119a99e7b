"""Finding the fields of binary rows and arrays. Each follows its length, which is -1 for NULL."""

import numpy as np
import pyarrow as pa

from mppsim.errors import SqlError, SqlState
from mppsim.kernels.jit import inline, kernel
from mppsim.values.text import Spans, from_spans, to_strings


def require(is_valid: np.ndarray | bool) -> None:
    """Refuse binary values, unless something is true of them all."""
    if not np.asarray(is_valid).all():
        raise SqlError(SqlState.INVALID_BINARY_REPRESENTATION, "incorrect binary data format")


def fields_at(data: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> pa.Array:
    """As strings that may hold any bytes. No size may be below -1."""
    nulls = sizes < 0
    _, *buffers = to_strings(from_spans(Spans(data, starts, starts + sizes + nulls))).buffers()
    validity = pa.array(~nulls).buffers()[1]
    return pa.Array.from_buffers(pa.large_string(), len(sizes), [validity, *buffers])


@kernel
def find_in_rows(data: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> tuple[int, int]:
    """Returns how many whole rows of the right width `data` begins with, and where they end."""
    rows = end = 0
    while end + 2 <= len(data) and np.int64(data[end]) * 256 + data[end + 1] == len(starts):
        at = end + 2
        for column in range(len(starts)):
            if at + 4 > len(data):
                return rows, end
            size = _int32_at(data, at)
            starts[column, rows], sizes[column, rows] = at + 4, size
            at += 4 + max(size, 0)
        if at > len(data):
            break
        rows, end = rows + 1, at
    return rows, end


@kernel
def find_in_runs(
    data: np.ndarray,
    begins: np.ndarray,
    ends: np.ndarray,
    firsts: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
) -> bool:
    """Whether fields `firsts[i]` up to `firsts[i + 1]` just fill `begins[i]` up to `ends[i]`."""
    for run in range(len(begins)):
        at = begins[run]
        for field in range(firsts[run], firsts[run + 1]):
            if at + 4 > ends[run]:
                return False
            starts[field], sizes[field] = at + 4, _int32_at(data, at)
            at += 4 + max(sizes[field], 0)
        if at != ends[run]:
            return False
    return True


@inline
def _int32_at(data: np.ndarray, at: int) -> int:
    value = np.int64(np.int8(data[at]))
    for byte in range(1, 4):
        value = value * 256 + np.int64(data[at + byte])
    return int(value)
