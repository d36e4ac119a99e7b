"""Three loops that OR a part into the merged filter, for the setting that compares them.

Each takes two byte arrays and `runs`, whose rows are (start, stop) ranges of the target. The source
holds the bytes for those ranges end to end. Every range is a whole number of 64-bit words.
"""

from collections.abc import Callable

import numpy as np

from mppsim.kernels.intrinsics import or_one_element
from mppsim.kernels.jit import Kernel, kernel

Fold = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


@kernel
def _or_one_at_a_time(target: np.ndarray, source: np.ndarray, runs: np.ndarray) -> None:
    read = np.uint64(0)
    for run in range(len(runs)):
        for at in range(runs[run, 0], runs[run, 1]):
            or_one_element(target, at, source[read])
            read += np.uint64(1)


@kernel
def _or_vectorized(target: np.ndarray, source: np.ndarray, runs: np.ndarray) -> None:
    read = np.uint64(0)
    for run in range(len(runs)):
        start, length = np.uint64(runs[run, 0]), np.uint64(runs[run, 1] - runs[run, 0])
        for i in range(length):
            target[start + i] |= source[read + i]
        read += length


def _fold(loop: Kernel, dtype: np.dtype) -> Fold:
    return lambda target, source, runs: loop(
        target.view(dtype), source.view(dtype), runs // dtype.itemsize
    )


# Each loop, and the element type as which it views the bytes.
FOLD_KERNELS: dict[str, tuple[Kernel, np.dtype]] = {
    "byte": (_or_one_at_a_time, np.dtype(np.uint8)),
    "word": (_or_one_at_a_time, np.dtype(np.uint64)),
    "vector": (_or_vectorized, np.dtype(np.uint8)),
}
FOLDS = {name: _fold(*how) for name, how in FOLD_KERNELS.items()}
