"""Which kind of filter to make, and how large, from settings and counts alone."""

import math
from functools import cached_property

from mppsim.filters.base import WORD_BYTES, Census, Shape
from mppsim.filters.bloom import BlockedBloom, FlatBloom
from mppsim.filters.exact import (
    CLEARED_BYTES_PER_KEY,
    AlwaysFalse,
    Bitmap,
    Equality,
    KeyList,
    MinMax,
    cheap_bitmap_bytes,
)
from mppsim.filters.kinds import KINDS
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.filters.static import StaticFilter
from mppsim.settings import Settings

HEADER_BYTES = 64  # Anser reserves this much of anser.max_info_size; our headers fit too

# Sending this much takes 1 ms at 1 Gbit, which is less than a second round to agree on a size.
ONE_ROUND_BYTES = 128 * 2**10

# A bitmap is exact and quicker to probe, so it may be this many times larger than a bloom filter.
_BITMAP_ALLOWANCE_SENT, _BITMAP_ALLOWANCE_LOCAL = 2, 4
# A key takes 8 bytes in a list and about 1.5 in a bloom filter. The list is still the better one
# to send if each key will meet this many probe rows, since it is probed as a bitmap.
_PROBE_ROWS_PER_LISTED_KEY = 2048
_LINE_BYTES = 64  # a plug-in's bitset is whole cache lines
REMOTE_KEYS = 10_000  # the longest list that is written into a remote query


def is_exchanged(spec: FilterSpec, settings: Settings) -> bool:
    """Whether parts travel between processes, so that every producer must run."""
    return spec.reach is not Reach.LOCAL or settings.anser_exchange == "always"


class Sizing:
    """The shapes of one filter and of its parts. Every process derives the same ones."""

    def __init__(self, spec: FilterSpec, settings: Settings) -> None:
        self.spec = spec
        self.settings = settings
        self.exchanged = is_exchanged(spec, settings)
        self.producers = spec.producers if self.exchanged else 1  # whose keys make one filter
        self.most_listed = max(settings.anser_in_list_threshold, spec.is_remote * REMOTE_KEYS)
        kinds = settings.anser_filter_type
        self._plugin = plugin = KINDS.get(kinds)
        self.static = plugin if plugin and issubclass(plugin, StaticFilter) else None
        self._bloom_only = kinds == "bf_only" or plugin is not None
        self._minmax_only = kinds == "minmax_only"
        self.is_exact = kinds == "exact"
        # Only then do the words sort like the keys, so that min/max, lists and bitmaps can serve.
        self.ordinal = len(spec.types) == 1 and spec.types[0].is_ordinal and not self._bloom_only

    @property
    def estimated_keys(self) -> float:
        keys = self.spec.estimated_rows or self.spec.estimated_keys
        keys *= self.settings.anser_estimate_scale
        return float(min(max(keys, 1), 2**31 - 1))

    @cached_property
    def planned(self) -> Shape | None:
        """The shape that is fixed before any key is seen, if filters are sized from estimates."""
        if self.settings.anser_size_from == "actual" or self._minmax_only or self.static:
            return None
        return self.bloom(Census(int(self.estimated_keys)))

    @property
    def partitioned(self) -> bool:
        """Whether large parts are joined end to end instead of ORed."""
        joins = self.static if self._plugin else self.settings.anser_layout == "blocked"
        return self.spec.reach is Reach.PARTITIONED and bool(joins)

    def whole(self, census: Census, probed_in_order: bool = False) -> Shape:
        """The filter for all producers' keys."""
        if not census.keys and (self.static or not self._bloom_only):
            return Shape(AlwaysFalse.kind, census)
        if self.ordinal and census.span == 1:
            return Shape(Equality.kind, census)
        if self._minmax_only:
            return Shape(MinMax.kind, census)
        if self.is_exact and (exact := self._exact(census)).size <= self._cap():
            return exact
        if not self.ordinal:
            return self.bloom(census)
        if census.keys <= self.most_listed:
            return KeyList.shape_for(census)
        bloom, bitmap = self.bloom(census), Bitmap.shape_for(census)
        if bitmap.size <= self._largest_bitmap(bloom, probed_in_order):
            return bitmap
        return KeyList.shape_for(census) if self._is_worth_listing(census) else bloom

    def whole_from_part(self, census: Census) -> Shape:
        """One producer's guess: partitions are of similar size; otherwise it may have all keys."""
        return self.whole(census.times(self.producers if self.partitioned else 1))

    def part(self, census: Census) -> Shape:
        """What a producer with these keys sends first; see also `is_count_only`."""
        if self.producers == 1 or self.static:
            return self.whole(census)
        if not census.keys:
            return Shape(AlwaysFalse.kind, census)
        if self._minmax_only:
            return Shape(MinMax.kind, census)
        if self.is_exact and self._exact(census).size * self.producers <= self._cap():
            return self._exact(census)
        whole, listed = self.whole(census.times(self.producers)), KeyList.shape_for(census)
        if census.keys <= self.most_listed or whole.kind == Equality.kind:
            return listed
        if whole.kind == Bitmap.kind and whole.size < listed.size:
            if self.partitioned or whole.size <= ONE_ROUND_BYTES:
                return Bitmap.shape_for(census)
        elif listed.size <= ONE_ROUND_BYTES:
            return listed
        elif self.partitioned:
            return self.bloom(census, share=self.producers)
        return Shape(MinMax.kind, census)

    def is_count_only(self, part: Shape) -> bool:
        """Whether the part is only a count, to be followed by a bitset of the `whole` shape."""
        return part.kind == MinMax.kind and not self._minmax_only

    def bloom(self, census: Census, share: int = 1) -> Shape:
        """A bloom filter, or a plug-in's kind, within the size limits divided by `share`."""
        settings = self.settings
        if self.static:
            return self.static.shape_for(census, settings.anser_bits_per_key)
        wanted = int(census.keys * settings.anser_bits_per_key / 8)
        floor = min(settings.anser_min_bytes, settings.anser_max_bytes)
        size = max(floor // share, min(wanted, self._cap() // share), WORD_BYTES)
        hashes = settings.anser_hash_count
        if self._plugin:
            return Shape(self._plugin.kind, census, size - size % _LINE_BYTES, hashes)
        if settings.anser_layout == "blocked":
            return Shape(BlockedBloom.kind, census, size - size % WORD_BYTES, hashes)
        size = 1 << (size.bit_length() - 1)
        return Shape(
            FlatBloom.kind, census, size, _flat_hashes(8 * size / max(census.keys, 1), hashes)
        )

    def _exact(self, census: Census) -> Shape:
        """The smaller of the two kinds. A key that is not one integer is listed by its hash."""
        listed, bitmap = KeyList.shape_for(census), Bitmap.shape_for(census)
        return bitmap if self.ordinal and bitmap.size < listed.size else listed

    def _is_worth_listing(self, census: Census) -> bool:
        """Keys that are too sparse to be sent as a bitmap, but will be probed as one."""
        return (
            self.exchanged
            and self.spec.estimated_probe_rows >= _PROBE_ROWS_PER_LISTED_KEY * census.keys
            and KeyList.shape_for(census).size <= min(ONE_ROUND_BYTES, self._cap())
            and Bitmap.shape_for(census).size <= cheap_bitmap_bytes(census.keys)
        )

    def _cap(self) -> int:
        settings = self.settings
        return int(min(settings.anser_max_bytes, settings.anser_max_info_size - HEADER_BYTES))

    def _largest_bitmap(self, bloom: Shape, probed_in_order: bool) -> int:
        if self.exchanged:
            return min(_BITMAP_ALLOWANCE_SENT * bloom.size, self._cap())
        cheap = cheap_bitmap_bytes(bloom.census.keys)
        if probed_in_order:
            # Sorted probes read the bitmap sequentially, so it need not fit the cache. Each saves
            # about as much time, against a bloom filter, as clearing one byte takes.
            probes = int(self.spec.estimated_probe_rows / self.spec.producers)
            cheap = max(cheap, CLEARED_BYTES_PER_KEY * bloom.census.keys // 4, probes)
        return min(max(_BITMAP_ALLOWANCE_LOCAL * bloom.size, cheap), self._cap())


def _flat_hashes(bits_per_key: float, most: int) -> int:
    if most == 3:  # the core runtime filter's limit, which comes with a rule of its own
        return 3 if bits_per_key >= 3.5 else 2
    return min(max(round(math.log(2) * bits_per_key), 1), most)
