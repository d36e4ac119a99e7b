"""Machine operations that kernels need and numba does not offer. None checks its bounds."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import extending
from numba.core import cgutils

# Typed loosely, since a caller does not pass the typing context.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic


def element_address(context: Any, builder: Any, signature: Any, arguments: Any, first: int) -> Any:
    """The address of `arguments[first][arguments[first + 1]]`, for a contiguous array."""
    data = context.make_array(signature.args[first])(context, builder, arguments[first]).data
    index = context.cast(builder, arguments[first + 1], signature.args[first + 1], numba.intp)
    return builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]`. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        int32 = cgutils.int32_t
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        address = element_address(context, builder, signature, arguments, 0)
        builder.call(call, [address, int32(0), int32(3), int32(1)])

    return numba.void(array, index), generate


@intrinsic
def load_word(typing_context: Any, data: Any, offset: Any) -> Any:
    """The eight bytes at `data[offset]`, aligned or not, as a uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_address(context, builder, signature, arguments, 0)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(data, offset), generate


@intrinsic
def copy_bytes(
    typing_context: Any, target: Any, target_at: Any, source: Any, source_at: Any, size: Any
) -> Any:
    """memcpy from `source[source_at]` to `target[target_at]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.raw_memcpy(
            builder,
            element_address(context, builder, signature, arguments, 0),
            element_address(context, builder, signature, arguments, 2),
            context.cast(builder, arguments[4], signature.args[4], numba.intp),
            1,
        )

    return numba.void(target, target_at, source, source_at, size), generate


@intrinsic
def count_ones(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.uint64(numba.uint64), generate


@intrinsic
def swap_bytes(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bswap(arguments[0])

    return numba.uint64(numba.uint64), generate


@intrinsic
def or_one_element(typing_context: Any, target: Any, index: Any, bits: Any) -> Any:
    """`target[index] |= bits` with a store that the compiler may not widen or vectorize."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(target)(context, builder, arguments[0]).data
        address = builder.gep(data, [arguments[1]])
        merged = builder.or_(builder.load(address), arguments[2])
        builder.store_atomic(merged, address, "monotonic", target.dtype.bitwidth // 8)

    return numba.void(target, numba.intp, target.dtype), generate


@intrinsic
def multiply_high(typing_context: Any, left: Any, right: Any) -> Any:
    """The upper word of the product of two uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*[builder.zext(argument, wide) for argument in arguments])
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return numba.uint64(numba.uint64, numba.uint64), generate


@intrinsic
def multiply_add(typing_context: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend` of doubles, rounded only once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return numba.float64(numba.float64, numba.float64, numba.float64), generate


@intrinsic
def pick_equal(
    typing_context: Any, words: Any, words_at: Any, cells: Any, cells_at: Any, word: Any
) -> Any:
    """With SIMD: the sum of those of four 32-bit cells whose word, among four, equals `word`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load_four(first: int, bits: int) -> Any:
            address = element_address(context, builder, signature, arguments, first)
            pointer = ir.VectorType(ir.IntType(bits), 4).as_pointer()
            return builder.load(builder.bitcast(address, pointer), align=4)

        four_words, four_cells = load_four(0, 64), load_four(2, 32)
        zeros = four_cells.type(None)
        wanted = builder.insert_element(four_words, arguments[4], cgutils.int32_t(0))
        equal = builder.icmp_signed("==", four_words, builder.shuffle_vector(wanted, wanted, zeros))
        shape = ir.FunctionType(cgutils.int32_t, [four_cells.type])
        add = cgutils.get_or_insert_function(builder.module, shape, "llvm.vector.reduce.add.v4i32")
        total = builder.call(add, [builder.select(equal, four_cells, zeros)])
        return builder.zext(total, ir.IntType(64))

    return numba.uint64(words, words_at, cells, cells_at, numba.int64), generate


@intrinsic
def copy_eight_adding(
    typing_context: Any, target: Any, target_at: Any, source: Any, source_at: Any, amount: Any
) -> Any:
    """With SIMD: copy eight 32-bit integers, adding `amount` to each."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        eight = ir.VectorType(cgutils.int32_t, 8)
        to, origin = (
            builder.bitcast(
                element_address(context, builder, signature, arguments, first), eight.as_pointer()
            )
            for first in (0, 2)
        )
        amounts = builder.insert_element(eight(None), arguments[4], cgutils.int32_t(0))
        amounts = builder.shuffle_vector(amounts, amounts, eight(None))
        builder.store(builder.add(builder.load(origin, align=4), amounts), to, align=4)

    return numba.void(target, target_at, source, source_at, numba.uint32), generate


@intrinsic
def fill_eight(typing_context: Any, target: Any, target_at: Any, value: Any) -> Any:
    """With SIMD: set eight integers to `value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        eight = ir.VectorType(arguments[2].type, 8)
        one = builder.insert_element(eight(None), arguments[2], cgutils.int32_t(0))
        copies = builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, 8)(None))
        address = element_address(context, builder, signature, arguments, 0)
        builder.store(copies, builder.bitcast(address, eight.as_pointer()), align=1)

    return numba.void(target, target_at, target.dtype), generate
