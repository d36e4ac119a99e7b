"""Sets of integers as sorted arrays. numpy's own functions hash, which is several times slower."""

import numpy as np


def union(*arrays: np.ndarray) -> np.ndarray:
    values = np.sort(np.concatenate([np.zeros(0, np.int64), *arrays]))
    return np.delete(values, np.flatnonzero(values[1:] == values[:-1]))


def is_among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return ordered.searchsorted(values) < ordered.searchsorted(values, "right")
