"""What a filter costs and what it saves, in nanoseconds on the slowest process."""

from mppsim.filters.base import Shape
from mppsim.filters.bloom import CACHED_BYTES
from mppsim.filters.exact import Bitmap
from mppsim.filters.sizing import Sizing
from netem import parse_link

# Measured on one Arm core; a probe includes selecting the rows that pass. The bloom filter's
# figures, in the cache and out of it, are the Level 1 rates of doc/experiments/sizing.md.
_BUILD_NS, _BLOOM_PROBE_NS, _BITMAP_PROBE_NS, _RANGE_PROBE_NS = 1.5, 1.8, 0.6, 0.5
_GATHER_NS = 1.5  # for a row that passes: its columns are no longer read in one piece
_CACHE_MISS_NS = 20.0  # even with prefetching
_UP_NS_A_BYTE, _DOWN_NS_A_BYTE = 2.0, 0.7  # framing (doc/experiments/framing.md) and copies

# Keys that need a bloom filter need a hash table too, so a pruned row saves at least its probe.
_TABLE_PROBE_NS, _TABLE_BYTES_A_KEY = 4.0, 16
# A filter that costs less than this share of what it might save is tried whatever the estimates.
_AFFORDABLE_SHARE = 0.01
# Nor is one weighed that is built sooner than it could be judged.
FEW_KEYS = 2**15


class Costs:
    def __init__(self, sizing: Sizing) -> None:
        self._sizing = sizing
        spec = sizing.spec
        link = parse_link(sizing.settings["netem.link"])
        self._link_ns_a_byte = 1e9 / link.rate if link and link.rate else 0.0
        self._saved_on_link_ns = spec.saved_bytes_per_row * self._link_ns_a_byte
        self.probe_rows = spec.estimated_probe_rows / spec.producers  # in one process

    def gain_per_row(self, shape: Shape, rejected: float) -> float:
        """Of probing a filter that rejects this share of the rows."""
        saved = self._sizing.spec.saved_ns_per_row or _TABLE_PROBE_NS
        if shape.hashes:
            table_bytes = _TABLE_BYTES_A_KEY * shape.census.keys / self._sizing.producers
            saved = max(saved, _TABLE_PROBE_NS + _missing_ns(table_bytes))
        spent = _probe_ns(shape) + (1 - rejected) * _GATHER_NS
        return rejected * (saved + self._saved_on_link_ns) - spent

    def making(self, shape: Shape) -> float:
        """Of building the whole filter and bringing it to its consumers."""
        sizing = self._sizing
        cost = shape.census.keys / sizing.producers * (_BUILD_NS + _uncached_ns(shape))
        if sizing.exchanged:
            uploads = 1 if sizing.partitioned and shape.kind != Bitmap.kind else sizing.producers
            cost += shape.size * uploads * (_UP_NS_A_BYTE + self._link_ns_a_byte)
            cost += shape.size * sizing.producers * (_DOWN_NS_A_BYTE + self._link_ns_a_byte)
        return cost

    def may_pay(self, shape: Shape) -> bool:
        """Whether to exchange a filter, which must be decided before any probe row is seen."""
        if shape.census.keys <= FEW_KEYS or not shape.size or not self.probe_rows:
            return True
        spec, cost = self._sizing.spec, self.making(shape)
        if cost <= _AFFORDABLE_SHARE * self.probe_rows * self.gain_per_row(shape, 1):
            return True
        # Duplicates inflate the count, so the lowest figure is believed.
        keys = min(shape.census.keys, shape.census.span, spec.estimated_keys)
        matched = min(keys / spec.estimated_probe_keys, 1) if spec.estimated_probe_keys else 0
        return cost <= self.probe_rows * self.gain_per_row(shape, 1 - matched)


def _missing_ns(size: float) -> float:
    """What a random access to so many bytes loses to cache misses."""
    return _CACHE_MISS_NS * (1 - CACHED_BYTES / size) if size > CACHED_BYTES else 0.0


def _uncached_ns(shape: Shape) -> float:
    """Dense keys mostly come in runs, and where they do not, the join misses more than a bitmap."""
    return _missing_ns(shape.size) if shape.hashes else 0.0


def _probe_ns(shape: Shape) -> float:
    if not shape.size:
        return _RANGE_PROBE_NS
    return (_BLOOM_PROBE_NS if shape.hashes else _BITMAP_PROBE_NS) + _uncached_ns(shape)
