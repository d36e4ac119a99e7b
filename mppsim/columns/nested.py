"""Taking Arrow's lists, maps and structs apart. A *leaf* is an array inside them that is none."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def items_of(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Where each list starts and the last ends, and all their items. A map is a list of pairs."""
    if pa.types.is_map(lists.type):
        lists = lists.cast(pa.large_list(lists.type.field(0)))
    counts = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.append(0, counts.cumsum(dtype=np.int64)), lists.flatten()


def leaves(array: pa.Array) -> Iterator[pa.Array]:
    """In the order in which Parquet stores them."""
    if pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from leaves(field)
    elif pa.types.is_nested(array.type):
        yield from leaves(items_of(array)[1])
    else:
        yield array


def map_leaves(array: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """`change` sees the leaves in their order."""
    if not pa.types.is_nested(array.type):
        return change(array)
    if pa.types.is_struct(array.type):
        fields = [map_leaves(field, change) for field in array.flatten()]
        return pa.StructArray.from_arrays(fields, array.type.names, mask=array.is_null())
    firsts, items = items_of(array)
    items = map_leaves(items, change)
    if pa.types.is_map(array.type):
        return pa.MapArray.from_arrays(firsts, *items.flatten(), mask=array.is_null())
    return pa.LargeListArray.from_arrays(firsts, items, mask=array.is_null())
