"""Every kind of filter, by name. Plug-ins add to them."""

from collections.abc import Iterable

import numpy as np

from mppsim.filters.base import Filter, Shape
from mppsim.filters.bloom import BlockedBloom, FlatBloom, PartitionedBloom
from mppsim.filters.exact import AlwaysFalse, Bitmap, Equality, KeyList, MinMax

KINDS: dict[str, type[Filter]] = {
    kind.kind: kind
    for kind in (
        AlwaysFalse,
        Equality,
        KeyList,
        Bitmap,
        MinMax,
        BlockedBloom,
        PartitionedBloom,
        FlatBloom,
    )
}


def build(shape: Shape, chunks: Iterable[np.ndarray] = ()) -> Filter:
    return KINDS[shape.kind].build(shape, chunks)
