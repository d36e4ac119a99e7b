"""The forms of a stored array. Each gives any of its rows without decoding the others."""

from collections.abc import Callable

import msgspec
import numpy as np

from mppsim.columns.masks import SET_COUNTS, Mask, bits_from, empty_mask
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.kernels.intrinsics import count_ones
from mppsim.kernels.jit import inline, kernel
from mppsim.kernels.regions import four_at, put_four
from mppsim.storage.bit_packing import MOST_BITS, Packed

# A plain array is read in place, so packing must leave at most this share of its bits.
_MOST_PACKED_SHARE = 0.8
# Expanding short runs takes twice as long as unpacking, though filtering them takes half as long.
_BITS_SAVED_BY_RUNS = 6  # so they must save this many bits per row
# Runs of at least this length expand as quickly as anything unpacks.
_LONG_RUN = 512
_RUN_BITS_PER_ROW = 1.5  # for `Runs.starts` and `Runs.before`

# For each byte of `Runs.starts`, a byte for each of its bits: how many are set up to there.
_STARTS_SO_FAR = (
    np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    .cumsum(axis=1, dtype=np.uint8)
    .view(np.uint64)
    .reshape(-1)
)


def _deposits() -> np.ndarray:
    """At `256 * places + bits`: the lowest of `bits`, moved to where `places` has its set bits."""
    places, bits = np.divmod(np.arange(256 * 256), 256)
    moved = np.zeros_like(bits)
    for place in range(8):
        is_set = places >> place & 1
        moved |= (bits & is_set) << place
        bits >>= is_set
    return moved.astype(np.uint8)


_DEPOSITS = _deposits()


class Plain(msgspec.Struct, tag="plain"):
    values: np.ndarray

    def take(self, rows: Rows | slice) -> np.ndarray:
        return self.values[rows] if isinstance(rows, slice) else gather(self.values, rows)


class RowNumbers(msgspec.Struct, tag="row numbers"):
    """The codes of text that has a string for each row."""

    def take(self, rows: Rows | slice) -> np.ndarray:
        if isinstance(rows, slice):
            return first_rows(rows.stop)[rows].view(np.int32)
        return rows.astype(np.int32)


class Runs(msgspec.Struct, tag="runs"):
    """One value for each run of equal rows."""

    values: Plain | Packed
    starts: np.ndarray  # words with a bit for each row but the first, set where a run starts
    before: np.ndarray  # for each of those words and for their end, the set bits before it

    @classmethod
    def of(cls, values: np.ndarray, changes: np.ndarray, low: int, high: int) -> "Runs":
        starts = np.zeros(-(-len(values) // 64), np.uint64)
        starts.view(np.uint8)[: -(-len(values) // 8)] = np.packbits(changes, bitorder="little")
        before = np.zeros(len(starts) + 1, np.uint32)
        np.bitwise_count(starts).cumsum(dtype=np.uint32, out=before[1:])
        firsts = np.concatenate((values[:1], gather(values, rows_where(changes))))
        return cls(packed_or_plain(firsts, low, high), starts, before)

    def take(self, rows: Rows | slice) -> np.ndarray:
        if not isinstance(rows, slice):
            runs = np.empty(len(rows), np.uint32)
            _runs_at(self.starts, self.before, rows, runs)
            return self.values.take(runs)
        first, stop = rows.start // 64, -(-rows.stop // 64)
        values = self._values_in(first, stop)
        out = np.empty(64 * (stop - first), values.dtype)
        _expand(self.starts[first:stop], values, out)
        return out[rows.start - 64 * first : rows.stop - 64 * first]

    def mask(self, test: Callable[[np.ndarray], Mask], rows: slice) -> Mask:
        """Tests each run once. The rows start at a multiple of 64."""
        first, stop = rows.start // 64, -(-rows.stop // 64)
        mask = empty_mask(rows.stop - rows.start)
        _expand_mask(self.starts[first:stop], test(self._values_in(first, stop)), mask)
        return mask

    def _values_in(self, first_word: int, stop_word: int) -> np.ndarray:
        runs = slice(self.before.item(first_word), self.before.item(stop_word) + 1)
        return self.values.take(runs)


StoredArray = Plain | Packed | Runs | RowNumbers


def store_integers(values: np.ndarray, low: int, high: int) -> StoredArray:
    """Whichever form is best for integers from `low` to `high`."""
    changes = np.zeros(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    runs_per_row = (np.count_nonzero(changes) + 1) / len(values)
    saved = (high - low).bit_length() * (1 - runs_per_row) - _RUN_BITS_PER_ROW
    if saved >= (0 if runs_per_row * _LONG_RUN <= 1 else _BITS_SAVED_BY_RUNS):
        return Runs.of(values, changes, low, high)
    return packed_or_plain(values, low, high)


def packed_or_plain(values: np.ndarray, low: int, high: int) -> Plain | Packed:
    bits = (high - low).bit_length()
    if bits <= min(8 * values.itemsize * _MOST_PACKED_SHARE, MOST_BITS):
        return Packed.of(values, low, bits)
    return Plain(values)


@inline
def _run_of(starts: np.ndarray, before: np.ndarray, row: int) -> np.uint64:
    word = np.uint64(row) >> np.uint64(6)
    return before[word] + count_ones(starts[word] << (~np.uint64(row) & np.uint64(63)))


@kernel
def _runs_at(starts: np.ndarray, before: np.ndarray, rows: Rows, runs: np.ndarray) -> None:
    for at in range(len(rows) // 4):
        a, b, c, d = four_at(rows, at)
        a, b = _run_of(starts, before, a), _run_of(starts, before, b)
        c, d = _run_of(starts, before, c), _run_of(starts, before, d)
        put_four(runs, at, (a, b, c, d))
    for i in range(len(rows) & -4, len(rows)):
        runs[i] = _run_of(starts, before, rows[i])


@kernel
def _expand(starts: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    run = np.uint64(0)
    for word in range(len(starts)):
        bits = starts[word]
        if bits == 0:
            value = values[run]
            for row in range(64):
                out[np.uint64(64 * word + row)] = value
            continue
        for byte in range(8):
            counts = _STARTS_SO_FAR[(bits >> np.uint64(8 * byte)) & np.uint64(255)]
            for row in range(8):
                step = (counts >> np.uint64(8 * row)) & np.uint64(255)
                out[np.uint64(64 * word + 8 * byte + row)] = values[run + step]
            run += counts >> np.uint64(56)


@kernel
def _expand_mask(starts: np.ndarray, by_run: Mask, by_row: Mask) -> None:
    """Mark the rows at which the outcome flips; a running XOR then gives each row its outcome."""
    run, one = np.uint64(0), np.uint64(1)
    for word in range(len(starts)):
        outcomes, places = bits_from(by_run, run), starts[word]
        flips, bits = outcomes ^ bits_from(by_run, run + one), outcomes & one
        for step in range(8):
            byte = (places >> np.uint64(8 * step)) & np.uint64(255)
            moved = _DEPOSITS[byte << np.uint64(8) | flips & np.uint64(255)]
            bits ^= np.uint64(moved) << np.uint64(8 * step)
            flips >>= np.uint64(SET_COUNTS[byte])
        for step in range(6):
            bits ^= bits << np.uint64(1 << step)
        by_row[word] = bits
        run += count_ones(places)
