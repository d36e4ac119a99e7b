"""One column's values, as positions on an axis, and how many rows have each."""

from bisect import bisect_right
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mppsim.stand_ins.profiles import TableProfile
from mppsim.stand_ins.rows.axes import Axis, common_step
from mppsim.stand_ins.rows.sorted_sets import is_among, union

_NONE = np.zeros(0, np.int64)
_ANALYZE_SAMPLE_ROWS = 30_000
_ROUNDING = 1e-4  # common values' shares that come so near to 1 cover all rows
_SMOOTHED_VALUES = 5
_FEWEST_FOR_GRID = 10  # fewer bounds may share a step by chance


class Frequencies(NamedTuple):
    values: np.ndarray  # sorted
    counts: np.ndarray
    # A random number for each value, the same in joined columns. Every column prefers the keys of
    # low rank, so the one with fewer keys is contained in the other.
    ranks: np.ndarray


class _Tier(IntEnum):
    """The order in which candidates are taken."""

    REQUIRED = 0
    KNOWN = 1
    PREFERRED = 2
    SPARE = 3


class StandInColumn:
    def __init__(
        self,
        table: TableProfile,
        name: str,
        axis: Axis,
        rows: int,
        distinct: int,
        random: np.random.Generator,
    ) -> None:
        """`rows`, which leaves out NULLs, and `distinct` are the stand-ins', not the target's."""
        self.profile = profile = table.column(name)
        self.axis, self.rows, self.distinct, self.random = axis, rows, distinct, random
        self.is_unique, target_distinct = table.is_unique(name), round(table.distinct(name))
        self._is_sampled = table.rows > _ANALYZE_SAMPLE_ROWS
        self._bounds = np.sort(axis.positions(profile.histogram))  # its collation may differ
        common = dict(zip(axis.positions(profile.common), profile.common.values(), strict=True))
        self._known = union(self._bounds, np.array(list(common), np.int64))
        self._constants = np.sort(axis.positions(profile.constants))
        # With a histogram that lists every value, a constant that is not listed does not occur.
        self._is_listed = len(self._known) >= target_distinct
        if self._is_listed:
            self._constants = np.intersect1d(self._constants, self._known)
        present = max(1 - profile.null_share, 1e-9)
        shares = {at: share / present for at, share in common.items() if share > 0}
        if self.is_unique:
            shares = {}
        elif self.distinct < target_distinct:
            # Among fewer keys each has more rows, so some common values are common no more.
            shares = {at: share for at, share in shares.items() if share * self.distinct > 1}
        self._common = dict(sorted(shares.items(), key=lambda item: -item[1])[: self.distinct])

    def as_owner(self, others: Sequence["StandInColumn"]) -> Frequencies:
        """Values for the column that owns a domain's keys. They include the known values of the
        `others`, which are joined to it."""
        if self._is_listed:
            others = ()
        if len(self._bounds) < 2:
            self._bounds = self._guessed_bounds(others)
        needed = [np.array([*other._common, *other._constants], np.int64) for other in others]
        required, known = (
            values[self._is_in_range(values)]
            for values in (union(*needed), union(*[other._known for other in others]))
        )
        return self._choose(
            (_Tier.REQUIRED, self._constants, None),
            (_Tier.REQUIRED, required, None),
            (_Tier.KNOWN, self._known, None),
            (_Tier.KNOWN, known, None),
            (_Tier.PREFERRED, self._made_up(), None),
        )

    def as_member(self, owner: "StandInColumn", keys: Frequencies) -> Frequencies:
        """Values for a column that is joined to the owner: some of `keys`, and made-up ones where
        its histogram reaches beyond the owner's range."""
        if not len(keys.values):
            return self.as_owner(())
        if len(self._bounds) < 2:
            self._bounds = keys.values[[0, -1]]
        is_usable = self.axis.fits(keys.values, self.profile.type)
        is_usable &= (keys.values >= self._bounds[0]) & (keys.values <= self._bounds[-1])
        made_up = union(self._known, self._made_up())
        is_outside = ~owner._is_in_range(made_up)
        needs_spares = self.is_unique or not is_usable.any()
        is_possible = is_among(self._constants, keys.values) | ~owner._is_in_range(self._constants)
        return self._choose(
            (_Tier.REQUIRED, self._constants[is_possible], None),
            (_Tier.PREFERRED, keys.values[is_usable], keys.ranks[is_usable]),
            (_Tier.PREFERRED, made_up[is_outside], None),
            (_Tier.SPARE, made_up if needs_spares else _NONE, None),
        )

    def _is_in_range(self, values: np.ndarray) -> np.ndarray:
        """A histogram from a sample misses the extremes, by less than a bucket."""
        ends = union(self._bounds, self._known)
        low, high = int(ends[0]), int(ends[-1])
        margin = (high - low) // len(ends) if self._is_sampled else 0
        # Below positive keys, 0 and -1 stand for "none".
        return (values >= max(low - margin, min(low, 1) if low > 0 else -(2**63))) & (
            values <= min(high + margin, 2**63 - 1)
        )

    def _guessed_bounds(self, others: Sequence["StandInColumn"]) -> np.ndarray:
        """Without a histogram, one bucket around whatever values are known."""
        axis = self.axis
        if not axis.is_evenly_spaced:
            return np.array([axis.lowest, axis.highest])
        known = union(self._known, *[other._known for other in others])
        asked = union(known, self._constants, axis.positions(self.profile.limits))
        if len(known) < 2:
            known = asked if len(asked) else np.array([min(1, axis.highest)])
        return self._widened(known[[0, -1]])

    def _widened(self, bounds: np.ndarray) -> np.ndarray:
        """With room for all the distinct values."""
        low, high = int(bounds[0]), int(bounds[-1])
        high = max(high, min(low + self.distinct - 1, self.axis.highest))
        low = min(low, max(high - self.distinct + 1, self.axis.lowest))
        return np.array([low, *bounds[1:-1], high], np.int64)

    def _made_up(self) -> np.ndarray:
        """Enough values, spread evenly over each bucket."""
        bounds = self._widened(self._bounds) if self.is_unique else self._bounds
        step = 1
        if self.axis.is_evenly_spaced and len(self.profile.histogram) >= _FEWEST_FOR_GRID:
            step = common_step(bounds)
            if (int(bounds[-1]) - int(bounds[0])) // step + 1 < self.distinct:
                step = 1
        widths = np.minimum(np.diff(bounds).view(np.uint64), 2**62).astype(np.int64) // step
        common = np.bincount(_buckets(bounds, np.array(list(self._common))), minlength=len(widths))
        counts = _level(self.distinct, np.zeros_like(widths), np.minimum(widths, self.distinct))
        counts = np.minimum(counts + common + 1, widths)
        bucket = np.repeat(np.arange(len(widths)), counts)
        number = np.arange(1, len(bucket) + 1) - (np.cumsum(counts) - counts)[bucket]
        stride, remainder = (part[bucket] for part in np.divmod(widths, np.maximum(counts, 1)))
        offsets = number * stride + number * remainder // counts[bucket]
        offsets -= self.random.integers(stride)  # or all keys could have the same parity
        return np.append(bounds[0], bounds[bucket] + offsets * step)

    def _choose(self, *groups: tuple[_Tier, np.ndarray, np.ndarray | None]) -> Frequencies:
        """Each group is a tier, its candidates, and their ranks if they have any yet."""
        common = np.array(list(self._common), np.int64)
        shares = np.array(list(self._common.values()), float)
        values = np.concatenate([values for _, values, _ in groups])
        tiers = np.concatenate([np.full(len(values), tier) for tier, values, _ in groups])
        ranks = np.concatenate(
            [self.random.random(len(values)) if r is None else r for _, values, r in groups]
        )
        first = np.unique(values, return_index=True)[1]
        first = first[~is_among(values[first], np.sort(common))]
        first = first[self.axis.fits(values[first], self.profile.type)]
        values, tiers, ranks = values[first], tiers[first], ranks[first]

        rest_rows = round(self.rows * (1 - shares.sum())) if shares.sum() < 1 - _ROUNDING else 0
        rest_rows = min(rest_rows, self.rows - len(common)) if len(values) else 0
        wanted = min(max(self.distinct - len(common), 1), rest_rows)
        chosen = _spread(wanted, _buckets(self._bounds, values), tiers, ranks)
        values, ranks = values[chosen], ranks[chosen]

        common_counts = _apportion(self.rows - rest_rows, shares)
        weights = self._weights(values, ranks, rest_rows, common_counts)
        values = np.concatenate([common, values])
        counts = np.concatenate([common_counts, _apportion(rest_rows, weights)])
        order = np.argsort(values, kind="stable")
        return Frequencies(values[order], counts[order], np.append(0 * shares, ranks)[order])

    def _weights(
        self, values: np.ndarray, ranks: np.ndarray, rows: int, common_counts: np.ndarray
    ) -> np.ndarray:
        """The rows of the values that are not common: each bucket has the same number."""
        if not len(values):
            return np.zeros(0)
        if self.profile.skew:
            return (np.argsort(np.argsort(ranks)) + 1.0) ** -self.profile.skew
        bucket = _buckets(self._bounds, values)
        sizes = np.bincount(bucket, minlength=len(self._bounds) - 1)
        # Whether a narrow bucket has two values or three is chance, so neighbors are averaged.
        padded = np.pad(1 / sizes[bucket], _SMOOTHED_VALUES // 2, "edge")
        weights = np.convolve(padded, np.full(_SMOOTHED_VALUES, 1 / _SMOOTHED_VALUES), "valid")
        nearest = values.searchsorted(self._bounds[1:][sizes == 0]).clip(0, len(values) - 1)
        weights += np.bincount(nearest, minlength=len(values))
        weights[is_among(values, self._constants)] = weights.mean()  # as planners estimate them
        most = max(common_counts.min() if len(common_counts) else rows, rows / len(values))
        for _ in range(10):  # no other value may overtake the common ones
            weights = np.minimum(weights * rows / weights.sum(), most)
        return weights


def _buckets(bounds: np.ndarray, values: np.ndarray) -> np.ndarray:
    return bounds.searchsorted(values).clip(1, len(bounds) - 1) - 1


def _spread(count: int, bucket: np.ndarray, tiers: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Which candidates to take: tier by tier, as evenly over the buckets as can be, by rank."""
    sizes = np.bincount(bucket)
    taken = np.zeros_like(sizes)
    for tier in _Tier:
        taken = _level(count, taken, np.bincount(bucket[tiers <= tier], minlength=len(sizes)))
    if (taken == sizes).all():
        return np.arange(len(bucket))
    order = np.argsort(bucket * len(_Tier) + tiers + ranks)
    return np.sort(order[np.arange(len(bucket)) < (np.cumsum(sizes) - sizes + taken)[bucket]])


def _level(total: int, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Whole numbers within limits, as equal as possible, whose sum is `total` if it can be."""
    if most.sum() <= total:
        return most
    # The largest number to which all can be raised, within their limits, without passing `total`.
    low = bisect_right(range(1, total + 1), total, key=lambda n: np.clip(n, least, most).sum())
    counts = np.clip(low, least, most)
    growing = np.flatnonzero(np.clip(low + 1, least, most) > counts)
    counts[growing[np.linspace(0, len(growing) - 1, total - counts.sum()).astype(int)]] += 1
    return counts


def _apportion(total: int, weights: np.ndarray) -> np.ndarray:
    """Whole numbers of at least 1, in proportion to `weights`, whose sum is `total`."""
    if not len(weights):
        return _NONE
    extra = np.cumsum(np.maximum(weights * total / weights.sum() - 1, 1e-9))
    return 1 + np.diff(np.rint(extra / extra[-1] * (total - len(weights))), prepend=0).astype(int)
