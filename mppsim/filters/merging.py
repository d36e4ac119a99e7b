"""Putting together the first parts of producers that counted their keys."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from mppsim.filters.base import Census, DamagedFilter, Filter
from mppsim.filters.bloom import BlockedBloom, PartitionedBloom
from mppsim.filters.exact import Bitmap
from mppsim.filters.give_up import GiveUpRule
from mppsim.filters.kinds import build
from mppsim.filters.sizing import Sizing


def merge(parts: Mapping[int, Filter], rule: GiveUpRule) -> tuple[Filter, list[int]]:
    """One filter from a part for each segment, and the segments whose keys it still lacks.

    Those sent only an offer. Each must now send a bitset of the filter's shape, to be ORed in.
    """
    sizing = rule.sizing
    if sizing.producers == 1:
        return next(iter(parts.values())), []
    if sizing.static and any(part.shape.census.keys for part in parts.values()):
        return sizing.static.join([parts[at] for at in sorted(parts)], sizing.partitioned), []
    if any(isinstance(part, BlockedBloom) for part in parts.values()):
        return _end_to_end(parts, sizing), []
    shape = sizing.whole(reduce(Census.plus, [part.shape.census for part in parts.values()]))
    if not shape.size:
        return build(shape), []
    offers = [segment for segment, part in parts.items() if sizing.is_offer(part.shape)]
    if offers:
        rule.before_build(shape)
    exact = [part for segment, part in parts.items() if segment not in offers]
    aligned = [part for part in exact if isinstance(part, Bitmap) and shape.kind == Bitmap.kind]
    merged = build(shape, (_words(part) for part in exact if part not in aligned))
    if isinstance(merged, Bitmap):
        for bitmap in aligned:
            merged.add_bitmap(bitmap)
    return merged, offers


def _end_to_end(parts: Mapping[int, Filter], sizing: Sizing) -> Filter:
    if not sizing.partitioned or sorted(parts) != list(range(sizing.producers)):
        raise DamagedFilter("parts are not one for each partition")
    blooms = [
        part
        if isinstance(part, BlockedBloom)
        else build(sizing.bloom(part.shape.census, sizing.producers), [_words(part)])
        for _, part in sorted(parts.items())
    ]
    return PartitionedBloom.join(blooms)


def _words(part: Filter) -> np.ndarray:
    if not part.exact:
        raise DamagedFilter(f"a {part.kind} part cannot be merged")
    return part.words()
