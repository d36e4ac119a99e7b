"""MD5 (RFC 1321) as a kernel, since it is the usual way to make millions of rows of test text."""

import numpy as np

from mppsim.columns.pool import Pool
from mppsim.columns.vector import Vector
from mppsim.kernels.intrinsics import copy_bytes
from mppsim.kernels.jit import inline, kernel
from mppsim.values.text import spans_of

_START = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476], np.uint32)
_SINES = (abs(np.sin(np.arange(1, 65))) * 2**32).astype(np.int64)
_ROTATIONS = np.array([7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21])
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_BLOCK, _DIGITS = 64, 32


def md5(text: Vector) -> Vector:
    out = np.empty(len(text) * _DIGITS, np.uint8)
    block = np.empty(_BLOCK, np.uint8)
    _digests(*spans_of(text), block, block.view(np.uint32), _START.copy(), out)
    return Vector.of_pool(Pool(np.arange(len(text) + 1) * _DIGITS, out), len(text))


@inline
def _absorb(words: np.ndarray, state: np.ndarray) -> None:
    a, b, c, d = np.int64(state[0]), np.int64(state[1]), np.int64(state[2]), np.int64(state[3])
    for step in range(64):
        if step < 16:
            mixed, word = (b & c) | (~b & d), step
        elif step < 32:
            mixed, word = (d & b) | (~d & c), 5 * step + 1
        elif step < 48:
            mixed, word = b ^ c ^ d, 3 * step + 5
        else:
            mixed, word = c ^ (b | ~d), 7 * step
        total = (a + mixed + _SINES[step] + words[word & 15]) & 0xFFFFFFFF
        rotation = _ROTATIONS[(step >> 4) * 4 + (step & 3)]
        a, b, c, d = d, b + (total << rotation | total >> (32 - rotation)), b, c
    state[0], state[1], state[2], state[3] = state[0] + a, state[1] + b, state[2] + c, state[3] + d


@kernel
def _digests(
    data: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    block: np.ndarray,
    words: np.ndarray,
    state: np.ndarray,
    out: np.ndarray,
) -> None:
    """`words` is another view of `block`."""
    for row in range(len(starts)):
        size = stops[row] - starts[row]
        for word in range(4):
            state[word] = _START[word]
        for done in range(0, size + 9, _BLOCK):
            for word in range(16):
                words[word] = 0
            copy_bytes(block, 0, data, starts[row] + done, min(max(size - done, 0), _BLOCK))
            if 0 <= size - done < _BLOCK:
                block[size - done] = 0x80
            if size - done < _BLOCK - 8:
                words[14], words[15] = size << 3, size >> 29
            _absorb(words, state)
        for digit in range(_DIGITS):
            out[row * _DIGITS + digit] = _HEX[
                np.int64(state[digit >> 3]) >> 4 * (digit & 7 ^ 1) & 15
            ]
