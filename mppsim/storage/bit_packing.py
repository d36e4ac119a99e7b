"""Integers in as few bits as their range needs, end to end, lowest bit first."""

from typing import Any

import msgspec
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from mppsim.columns.rows import Rows
from mppsim.kernels.intrinsics import element_address, intrinsic, load_word
from mppsim.kernels.jit import inline, kernel
from mppsim.kernels.regions import four_at, put_four

# A value starts at any bit of a byte, and must lie within one load of eight bytes.
MOST_BITS = 57

# Consecutive values are unpacked in groups, with SIMD if each lies within four bytes.
_GROUP = 16
_MOST_SIMD_BITS = 25
_SIMD_BYTES = 16


class Packed(msgspec.Struct, tag="packed"):
    """Value i is `low` plus the `bits` bits from bit `i * bits` on."""

    data: np.ndarray
    bits: int
    low: int
    dtype: str

    @classmethod
    def of(cls, values: np.ndarray, low: int, bits: int) -> "Packed":
        """`values` are integers or booleans, and none is below `low`."""
        # Padded, because unpacking reads whole groups and whole vectors.
        words = np.zeros(((len(values) + _GROUP) * bits // 8 + _SIMD_BYTES) // 8 + 1, np.uint64)
        _pack(_as_integers(values), low, bits, words)
        return cls(words.view(np.uint8), bits, low, values.dtype.name)

    def take(self, rows: Rows | slice) -> np.ndarray:
        if not isinstance(rows, slice):
            out = np.empty(len(rows), self.dtype)
            _gather(self.data, self.bits, self.low, rows, _as_integers(out))
            return out
        first = rows.start - rows.start % _GROUP
        out = np.empty(-(-rows.stop // _GROUP) * _GROUP - first, self.dtype)
        _unpack(self.data, self.bits, self.low, first, _as_integers(out))
        return out[rows.start - first : rows.stop - first]


def _as_integers(values: np.ndarray) -> np.ndarray:
    return values.view(np.int8) if values.dtype.kind == "b" else values


@kernel
def _pack(values: np.ndarray, low: int, bits: int, words: np.ndarray) -> None:
    word, used, at = np.uint64(0), 0, np.uint64(0)
    for i in range(len(values)):
        value = np.uint64(values[i] - low)
        word |= value << np.uint64(used)
        used += bits
        if used >= 64:
            words[at] = word
            at += np.uint64(1)
            used -= 64
            word = value >> np.uint64(bits - used)
    words[at] = word


@inline
def _value_at(data: np.ndarray, bits: int, low: int, row: int) -> np.int64:
    bit = np.uint64(row) * np.uint64(bits)
    word = load_word(data, bit >> np.uint64(3)) >> (bit & np.uint64(7))
    return np.int64(word & np.uint64((1 << bits) - 1)) + low


@kernel
def _gather(data: np.ndarray, bits: int, low: int, rows: Rows, out: np.ndarray) -> None:
    for at in range(len(rows) // 4):
        a, b, c, d = four_at(rows, at)
        a, b = _value_at(data, bits, low, a), _value_at(data, bits, low, b)
        c, d = _value_at(data, bits, low, c), _value_at(data, bits, low, d)
        put_four(out, at, (a, b, c, d))
    for i in range(len(rows) & -4, len(rows)):
        out[i] = _value_at(data, bits, low, rows[i])


@kernel
def _unpack(data: np.ndarray, bits: int, low: int, first: int, out: np.ndarray) -> None:
    if bits <= _MOST_SIMD_BITS:
        _unpack_groups(data, first * bits // 8, out, 0, bits, low, len(out) // _GROUP)
    else:
        for i in range(len(out)):
            out[i] = _value_at(data, bits, low, first + i)


@intrinsic
def _unpack_groups(
    typing_context: Any, data: Any, at: Any, out: Any, out_at: Any, bits: Any, low: Any, groups: Any
) -> Any:
    """A loop for each number of bits, since only a shuffle by constants is portable."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source = element_address(context, builder, signature, arguments, 0)
        target = element_address(context, builder, signature, arguments, 2)
        element = ir.IntType(out.dtype.bitwidth)
        low = context.cast(builder, arguments[5], numba.int64, out.dtype)
        done = builder.append_basic_block()
        switch = builder.switch(arguments[4], done)
        for width in range(min(_MOST_SIMD_BITS, element.width) + 1):
            switch.add_case(width, case := builder.append_basic_block())
            builder.position_at_end(case)
            with cgutils.for_range(builder, arguments[6]) as loop:
                origin, to = (
                    builder.gep(start, [builder.mul(loop.index, loop.index.type(size))])
                    for start, size in ((source, 2 * width), (target, 2 * element.width))
                )
                _emit_group(builder, origin, to, width, low)
            builder.branch(done)
        builder.position_at_end(done)

    integer = numba.int64
    return numba.void(data, integer, out, integer, integer, integer, integer), generate


def _emit_group(builder: Any, source: Any, target: Any, bits: int, low: Any) -> None:
    """Shuffle each value's bytes into a lane of its own, then shift and mask all lanes at once."""
    int32 = cgutils.int32_t

    def vector_at(start: Any, offset: int, type: ir.VectorType) -> Any:
        return builder.bitcast(builder.gep(start, [int32(offset)]), type.as_pointer())

    lane_bytes = 1 if bits in (0, 1, 2, 4, 8) else 2 if bits <= 9 else 4
    count = _SIMD_BYTES // lane_bytes
    octets = ir.VectorType(cgutils.int8_t, _SIMD_BYTES)
    lanes, values = (ir.VectorType(type, count) for type in (ir.IntType(8 * lane_bytes), low.type))
    lows = builder.insert_element(values(None), low, int32(0))
    lows = builder.shuffle_vector(lows, lows, ir.VectorType(int32, count)(None))
    for first in range(0, _GROUP, count):
        offset, skipped = divmod(first * bits, 8)
        starts = [skipped + lane * bits for lane in range(count)]
        places = [start // 8 + byte for start in starts for byte in range(lane_bytes)]
        loaded = builder.load(vector_at(source, offset, octets), align=1)
        spread = builder.shuffle_vector(loaded, loaded, ir.VectorType(int32, _SIMD_BYTES)(places))
        shifted = builder.lshr(builder.bitcast(spread, lanes), lanes([at % 8 for at in starts]))
        masked = builder.and_(shifted, lanes([(1 << bits) - 1] * count))
        if low.type != lanes.element:
            resize = builder.zext if low.type.width > lanes.element.width else builder.trunc
            masked = resize(masked, values)
        to = vector_at(target, first * low.type.width // 8, values)
        builder.store(builder.add(masked, lows), to, align=1)
