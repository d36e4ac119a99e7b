"""Putting the producers' parts together.

A merged filter is made of *pieces*. Most have one, the union of all parts. A partitioned filter
has a piece for each producer, and so has a plug-in's kind that cannot be ORed.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from mppsim.filters.base import Census, DamagedFilter, Filter, Shape
from mppsim.filters.bloom import BlockedBloom, PartitionedBloom
from mppsim.filters.exact import Bitmap, KeyList
from mppsim.filters.kinds import build
from mppsim.filters.sizing import Sizing


class Piece(NamedTuple):
    shape: Shape
    contributors: tuple[int, ...]  # the processes that have keys for it


def plan_pieces(parts: Mapping[int, Shape], sizing: Sizing, has_all_data: bool) -> list[Piece]:
    """From each producer's first part. Without `has_all_data`, some have yet to send their keys."""
    producers = sorted(parts)
    whole = sizing.whole(reduce(Census.plus, [shape.census for shape in parts.values()]))
    if len(parts) == 1 or (sizing.static and whole.census.keys):
        return [Piece(parts[producer], (producer,)) for producer in producers]
    if not has_all_data and whole.kind == KeyList.kind:  # lists cannot be ORed
        whole = sizing.bloom(whole.census)
    kinds = [shape.kind for shape in parts.values()] + ([] if has_all_data else [whole.kind])
    if not (sizing.partitioned and BlockedBloom.kind in kinds):
        return [Piece(whole, tuple(producers))]
    if producers != list(range(sizing.producers)):
        raise DamagedFilter("parts are not one for each partition")
    return [Piece(sizing.bloom(parts[n].census, sizing.producers), (n,)) for n in producers]


def union(shape: Shape, parts: Sequence[Filter]) -> Filter:
    """A filter of this shape, with the keys of one such filter or of any number of exact ones."""
    if len(parts) == 1 and parts[0].shape == shape:
        return parts[0]
    if not shape.size:
        return build(shape)
    aligned = [part for part in parts if isinstance(part, Bitmap) and shape.kind == Bitmap.kind]
    merged = build(shape, (_words(part) for part in parts if part not in aligned))
    if isinstance(merged, Bitmap):
        for bitmap in aligned:
            merged.add_bitmap(bitmap)
    return merged


def concatenate(pieces: Sequence[Filter], sizing: Sizing) -> Filter:
    if len(pieces) == 1:
        return pieces[0]
    if sizing.static:
        return sizing.static.join(pieces, sizing.partitioned)
    return PartitionedBloom.join(pieces)


def _words(part: Filter) -> np.ndarray:
    if not part.exact:
        raise DamagedFilter(f"a {part.kind} part cannot be merged")
    return part.words()
