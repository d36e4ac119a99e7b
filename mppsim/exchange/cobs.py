"""Consistent overhead byte stuffing (Cheshire and Baker, 1999): no NULs, for at most 0.4% more.

The text is a chain of groups. A group's first byte is its length; it stands for the bytes that
follow it and then a NUL, unless it is the last group or 255 long.
"""

import numpy as np

from mppsim.filters.base import DamagedFilter
from mppsim.kernels.jit import kernel

_LONGEST = np.uint64(255)
_ONE = np.uint64(1)


def cobs_encode(data: np.ndarray) -> memoryview:
    text = np.empty(len(data) + len(data) // 254 + 2, np.uint8)
    return text[: _encode(data, text)].data


def cobs_decode(text: np.ndarray) -> np.ndarray:
    data = np.empty(len(text), np.uint8)
    size = _decode(text, data) if text.all() else -1
    if size < 0:
        raise DamagedFilter("bad byte stuffing")
    return data[:size]


@kernel
def _encode(data: np.ndarray, text: np.ndarray) -> int:
    group, written = np.uint64(0), _ONE
    for i in range(len(data)):
        # Without a branch on the byte, which a half-empty filter makes unpredictable.
        byte = data[i]
        text[written] = byte
        text[group] = written - group
        group = group if byte else written
        written += _ONE
        if written - group == _LONGEST:
            text[group] = _LONGEST
            group = written
            written += _ONE
    text[group] = written - group
    return int(written)


@kernel
def _decode(text: np.ndarray, data: np.ndarray) -> int:
    if not len(text):
        return -1
    written, length = np.uint64(0), np.uint64(text[0])
    group_end = length
    for i in range(1, len(text)):
        byte, starts_group = np.uint64(text[i]), np.uint64(i) == group_end
        data[written] = np.uint64(0) if starts_group else byte
        written += np.uint64((not starts_group) | (length != _LONGEST))
        length = byte if starts_group else length
        group_end = np.uint64(i) + byte if starts_group else group_end
    return int(np.int64(written)) if group_end == np.uint64(len(text)) else -1
