"""Machine operations that kernels need and numba does not offer. None checks its bounds."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import extending, float64, int64, intp, uint32, uint64, void
from numba.core import cgutils

Intrinsic = Callable[..., Any]

# Typed loosely, since a caller does not pass the typing context.
intrinsic: Callable[..., Intrinsic] = extending.intrinsic

# For `instruction`: any contiguous array, and the type of the first argument's elements.
ARRAY, ELEMENT = "array", "element"

INT8, INT32, INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Intrinsic]:
    """Makes an intrinsic of a function `emit(builder, *arguments)` that writes its LLVM code.

    Numbers come cast to the types of `parameters`, and an array as a pointer to its first element.
    """

    def decorate(emit: Callable[..., Any]) -> Intrinsic:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = list(arguments)
            for at, type in enumerate(signature.args):
                if parameters[at] is ARRAY:
                    values[at] = context.make_array(type)(context, builder, values[at]).data
            return emit(builder, *values)

        @wraps(emit)
        def define(typing_context: Any, *given: Any) -> Any:
            def resolve(declared: Any, actual: Any = None) -> Any:
                if declared is ELEMENT:
                    return given[0].dtype
                return actual if declared is ARRAY else declared

            return resolve(result)(*map(resolve, parameters, given)), generate

        return intrinsic(define)

    return decorate


def address(builder: Any, array: Any, index: Any, type: Any = INT8) -> Any:
    """Of `array[index]`, as a pointer to `type`."""
    return builder.bitcast(builder.gep(array, [index]), type.as_pointer())


def splat(builder: Any, value: Any, lanes: int) -> Any:
    """A SIMD vector with `value` in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, lanes)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def element_address(context: Any, builder: Any, signature: Any, arguments: Any, first: int) -> Any:
    """The address of `arguments[first][arguments[first + 1]]`, for a contiguous array."""
    data = context.make_array(signature.args[first])(context, builder, arguments[first]).data
    index = context.cast(builder, arguments[first + 1], signature.args[first + 1], intp)
    return builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)


@instruction(void, ARRAY, intp)
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start loading `array[index]`. Any index is safe."""
    options = INT32(0), INT32(3), INT32(1)  # for reading, into every level of the data cache
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address(builder, array, index), *options)


@instruction(uint64, ARRAY, intp)
def load_word(builder: Any, data: Any, offset: Any) -> Any:
    """The eight bytes at `data[offset]`, aligned or not."""
    return builder.load(address(builder, data, offset, INT64), align=1)


@instruction(void, ARRAY, intp, ARRAY, intp, intp)
def copy_bytes(builder: Any, target: Any, target_at: Any, source: Any, at: Any, size: Any) -> None:
    """memcpy from `source[at]` to `target[target_at]`."""
    to = address(builder, target, target_at)
    cgutils.raw_memcpy(builder, to, address(builder, source, at), size, 1)


@instruction(uint64, uint64)
def count_ones(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@instruction(uint64, uint64)
def lowest_set_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, cgutils.false_bit)


@instruction(uint64, uint64)
def swap_bytes(builder: Any, word: Any) -> Any:
    return builder.bswap(word)


@instruction(void, ARRAY, intp, ELEMENT)
def or_one_element(builder: Any, target: Any, index: Any, bits: Any) -> None:
    """`target[index] |= bits` with a store that the compiler may not widen or vectorize."""
    element = builder.gep(target, [index])
    merged = builder.or_(builder.load(element), bits)
    builder.store_atomic(merged, element, "monotonic", bits.type.width // 8)


@instruction(uint64, uint64, uint64)
def multiply_high(builder: Any, left: Any, right: Any) -> Any:
    """The upper word of the product."""
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(left, wide), builder.zext(right, wide))
    return builder.trunc(builder.lshr(product, wide(64)), INT64)


@instruction(float64, float64, float64, float64)
def multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, rounded only once."""
    return builder.fma(left, right, addend)


@instruction(uint64, ARRAY, intp, ARRAY, intp, int64)
def pick_equal(builder: Any, words: Any, at: Any, cells: Any, cells_at: Any, word: Any) -> Any:
    """With SIMD: the sum of those of four 32-bit cells whose word, among four, equals `word`."""
    words = builder.load(address(builder, words, at, ir.VectorType(INT64, 4)), align=4)
    cells = builder.load(address(builder, cells, cells_at, ir.VectorType(INT32, 4)), align=4)
    equal = builder.icmp_signed("==", words, splat(builder, word, 4))
    picked = builder.select(equal, cells, cells.type(None))
    return builder.zext(_call(builder, "llvm.vector.reduce.add.v4i32", INT32, picked), INT64)


@instruction(void, ARRAY, intp, ARRAY, intp, uint32)
def copy_eight_adding(
    builder: Any, target: Any, target_at: Any, source: Any, at: Any, amount: Any
) -> None:
    """With SIMD: copy eight 32-bit integers, adding `amount` to each."""
    amounts = splat(builder, amount, 8)
    to = address(builder, target, target_at, amounts.type)
    values = builder.load(address(builder, source, at, amounts.type), align=4)
    builder.store(builder.add(values, amounts), to, align=4)


@instruction(void, ARRAY, intp, ELEMENT)
def fill_eight(builder: Any, target: Any, at: Any, value: Any) -> None:
    """With SIMD: set eight integers to `value`."""
    copies = splat(builder, value, 8)
    builder.store(copies, address(builder, target, at, copies.type), align=1)
