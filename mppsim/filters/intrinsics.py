"""Machine operations that only filters need."""

from typing import Any

import numba
from numba.extending import intrinsic


@intrinsic
def count_ones(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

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
