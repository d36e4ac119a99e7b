"""The hot loops of filters, joins and motions on one core, beside the speed of its memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mppsim.bench.harness.trials import Contender, race
from mppsim.bench.report.figures import gb_per_second, size
from mppsim.bench.report.text_table import TextTable
from mppsim.columns.rows import BATCH_ROWS
from mppsim.columns.types import BIGINT
from mppsim.columns.vector import Vector
from mppsim.executor.keys.index import KeyIndex
from mppsim.files.generated import scatter_numbers
from mppsim.filters.base import WORD_BYTES, Shape
from mppsim.filters.bloom import BlockedBloom, FlatBloom
from mppsim.filters.building import census_of
from mppsim.filters.folds import FOLDS
from mppsim.runtime.motion import partition

_BITS_PER_KEY = 16
_HASHES = 6
_SEGMENTS = (2, 16)
_MEMORY_WORDS = 2**25  # far more than a processor's cache holds


class Loop(NamedTuple):
    name: str
    words: int  # of input, 8 bytes each
    run: Callable[[], object]
    keys: int = 0  # in its filter or table
    nbytes: int = 0  # of those


def memory_bound_ms(nbytes: int, runs: int = 5) -> float:
    """What numpy takes to add one array of this size to another, which is the traffic of a fold."""
    *_, update = _memory_loops(*np.ones((2, nbytes // WORD_BYTES), np.int64))
    return _median_ms(update, runs)


def report_kernels(key_counts: Sequence[int], rows: int, runs: int) -> None:
    print(f"One core; medians of {runs} runs. A word is 8 bytes of input. Half the probes match.\n")
    headings = ["", "keys", "size", "ns a word", "GB/s", "of read"]
    table, read_ns = TextTable(headings, widths=[20, 11, 8, 9, 6]), 0.0
    for loop in _loops(key_counts, rows):
        ns = _median_ms(loop, runs) * 1e6 / loop.words
        read_ns = read_ns or ns
        sizes = (f"{loop.keys:,}", size(loop.nbytes)) if loop.keys else ("", "")
        speed = f"{ns:.2f}", f"{gb_per_second(WORD_BYTES, ns / 1e6):.2f}", f"{read_ns / ns:.0%}"
        table.print([[loop.name, *sizes, *speed]])


def _median_ms(loop: Loop, runs: int) -> float:
    def run(_sql: str) -> None:
        loop.run()  # what it builds is freed at once, so the next run can use the same memory

    return race([Contender(loop.name, run)], "", runs)[0].median_ms


def _loops(key_counts: Sequence[int], rows: int) -> Iterator[Loop]:
    """The first reads memory."""
    yield from _streaming_loops()
    random = np.random.default_rng(1)
    for segments in _SEGMENTS:
        words = _batches(random.integers(0, 2**63, rows))
        yield Loop(
            f"partition in {segments}", rows, _on_each(partial(partition, segments=segments), words)
        )
    for count in key_counts:
        keys = scatter_numbers(np.arange(count))
        probes = scatter_numbers(random.integers(0, 2 * count, rows))
        yield from _bloom_loops(keys, probes)
        yield from _hash_loops(keys, probes)


def _memory_loops(source: np.ndarray, target: np.ndarray) -> Iterator[Loop]:
    yield Loop("memory read", len(source), source.max)
    yield Loop("memory copy", len(source), partial(np.copyto, target, source))
    yield Loop("memory update", len(source), partial(np.add, target, source, out=target))


def _streaming_loops() -> Iterator[Loop]:
    source, target = np.ones((2, _MEMORY_WORDS), np.int64)
    yield from _memory_loops(source, target)
    whole = np.array([[0, source.nbytes]])
    for name, fold in FOLDS.items():
        run = partial(fold, target.view(np.uint8), source.view(np.uint8), whole)
        yield Loop(f"fold by {name}", len(source), run)


def _bloom_loops(keys: np.ndarray, probes: np.ndarray) -> Iterator[Loop]:
    # A flat filter's size must be a power of two.
    nbytes = max(1 << (len(keys) * _BITS_PER_KEY // 8 - 1).bit_length(), WORD_BYTES)
    for kind in (BlockedBloom, FlatBloom):
        build = partial(
            kind.build, Shape(kind.kind, census_of(keys), nbytes, _HASHES), _batches(keys)
        )
        yield Loop(f"{kind.kind} insert", len(keys), build, len(keys), nbytes)
        probe = _on_each(build().may_contain, _batches(probes))
        yield Loop(f"{kind.kind} probe", len(probes), probe, len(keys), nbytes)


def _hash_loops(keys: np.ndarray, probes: np.ndarray) -> Iterator[Loop]:
    pieces = [[Vector(words)] for words in _batches(keys)]
    build = partial(KeyIndex, [BIGINT], pieces, len(probes), lambda: None)
    index = build()
    yield Loop("hash build", len(keys), build, len(keys), index.nbytes)
    batches = _batches(probes, max(index.batch_rows, BATCH_ROWS))
    probe = _on_each(lambda words: index.match([Vector(words)]), batches)
    yield Loop("hash probe", len(probes), probe, len(keys), index.nbytes)


def _batches(words: np.ndarray, rows: int = BATCH_ROWS) -> list[np.ndarray]:
    return [words[start : start + rows] for start in range(0, len(words), rows)]


def _on_each(step: Callable[[np.ndarray], object], batches: list[np.ndarray]) -> Callable[[], None]:
    def run() -> None:
        for words in batches:
            step(words)

    return run
