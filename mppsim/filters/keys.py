"""A batch's keys, as the words that filters hold."""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.hashing import key_words, value_words
from mppsim.columns.rows import gather, rows_where
from mppsim.columns.types import SqlType
from mppsim.columns.vector import Vector, either_null
from mppsim.filters.base import kernel_words


def words_and_nulls(
    vectors: Sequence[Vector], types: Sequence[SqlType]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's word, and where any column of the key is NULL; there the word means nothing."""
    if len(vectors) == 1:
        return kernel_words(value_words(vectors[0], types[0])), vectors[0].nulls
    nulls = None
    for vector in vectors:
        nulls = either_null(nulls, vector.nulls)
    return key_words([vector.with_nulls(None) for vector in vectors], types), nulls


def non_null_words(vectors: Sequence[Vector], types: Sequence[SqlType]) -> np.ndarray:
    """No filter holds a NULL key."""
    words, nulls = words_and_nulls(vectors, types)
    return words if nulls is None else gather(words, rows_where(~nulls))
