"""Level 1 of abandonment: builds that outgrow their estimate, made with the real filter code."""

import time
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from mppsim.bench.harness.trials import Row
from mppsim.filters.base import Filter
from mppsim.filters.kinds import build
from mppsim.microbench.inputs import random_keys
from mppsim.microbench.measures import bloom_shape
from mppsim.settings import Settings

UNDERESTIMATES = (1, 5, 20, 100)
_COPIES = (1, 4, 20)  # rows for each key
_CLASSIC = Settings().set("anser.profile", "classic")


def signals(rows: int, probes: int) -> Iterator[Row]:
    """What each trigger would see at the end of a build, beside what the filter was worth."""
    for underestimate, copies in product(UNDERESTIMATES, _COPIES):
        shape = bloom_shape(_CLASSIC, max(rows // underestimate, 1))
        keys = list(random_keys(0, rows // copies))
        bloom = build(shape, keys[:1])  # compiles the kernel
        started = time.perf_counter()
        for words in keys * copies:
            bloom.add(words)
        build_ms = 1000 * (time.perf_counter() - started)
        yield {
            "rows": rows,
            "rows_per_key": copies,
            "rows_per_estimate": underestimate,
            "rows_per_bit": rows / (8 * shape.size),
            "density": bloom.density(),
            "density_to_the_k": bloom.false_positive_rate(),
            "build_ms": build_ms,
            "false_positive_rate": _passing(bloom, random_keys(rows, rows + probes)),
        }


def one_hot_segment(segments: int, keys_expected: int, probes: int) -> Iterator[Row]:
    """Segment 0 gets more keys than its share. What can be saved of the filter?"""
    share = keys_expected // segments
    whole = bloom_shape(_CLASSIC, keys_expected)
    part = whole._replace(size=whole.size // segments)
    cool = [_keys_of(n, segments, n * share, share) for n in range(1, segments)]
    for underestimate in UNDERESTIMATES:
        hot = _keys_of(0, segments, keys_expected, underestimate * share)
        first_absent = keys_expected + len(hot)
        absent = [_keys_of(n, segments, first_absent, probes // segments) for n in range(segments)]
        passing = [
            _passing(build(part, [own]), [other])
            for own, other in zip(cool, absent[1:], strict=True)
        ]
        yield {
            "segments": segments,
            "underestimate": underestimate,
            "pruned_by_union": 1 - _passing(build(whole, [hot, *cool]), absent),
            "lost_without_hot_part": 1 - _passing(build(whole, cool), [hot]),
            "pruned_without_hot_partition": 1 - (1 + sum(passing)) / segments,
        }


def _keys_of(segment: int, segments: int, start: int, count: int) -> np.ndarray:
    """Keys lie on the segment that their remainder names."""
    words = np.concatenate(list(random_keys(start, start + count)))
    return words - words % segments + segment


def _passing(bloom: Filter, batches: Iterable[np.ndarray]) -> float:
    return float(np.concatenate([bloom.may_contain(words) for words in batches]).mean())
