"""Cutting a filter's data into chunks, so that receiving, folding and passing on can overlap."""

from functools import lru_cache
from typing import NamedTuple

from mppsim.exchange.routes import Routes
from mppsim.filters.base import WORD_BYTES

# A message costs as much processor time as about 100 kB of data, so chunks are not much smaller.
_CHUNKS_PER_FILTER, _SMALLEST_CHUNK, _LARGEST_CHUNK = 16, 2**17, 2**20
_SMALLEST_STRIPE = 2**14


class Chunk(NamedTuple):
    piece: int
    start: int  # bytes into that piece
    stop: int
    stripe: int


def stripes_used(size: int, routes: Routes) -> int:
    """By a filter of this size. Rounded to a power of two, so that `load_of` caches few cases."""
    return min(routes.stripes, 1 << max((size // _SMALLEST_STRIPE).bit_length() - 1, 0))


def chunks_in(size: int, whole_size: int) -> int:
    """Into how many chunks a stripe or a piece is cut."""
    usual = min(max(whole_size // _CHUNKS_PER_FILTER, _SMALLEST_CHUNK), _LARGEST_CHUNK)
    return max(round(size / usual), 1)


@lru_cache(16)
def cut(sizes: tuple[int, ...], routes: Routes) -> list[Chunk]:
    """A filter of one piece is spread over the stripes. A partitioned one has a piece for each
    segment, which travels on the stripe of that segment's host. Sizes are whole words."""
    chunks, whole_size = [], sum(sizes)
    for piece, size in enumerate(sizes):
        if len(sizes) == 1:
            stripes = list(range(stripes_used(size, routes)))
        else:
            stripes = [routes.cluster.host(piece) % routes.stripes]
        count = len(stripes) * chunks_in(size // len(stripes), whole_size) if size else 0
        words = size // WORD_BYTES
        for n in range(count):
            start, stop = (WORD_BYTES * (words * at // count) for at in (n, n + 1))
            chunks.append(Chunk(piece, start, stop, stripes[n % len(stripes)]))
    return chunks
