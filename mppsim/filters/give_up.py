"""Rules for abandoning a filter. Each check raises `GiveUp` or returns."""

from collections.abc import Callable

from mppsim.filters.base import Filter, Shape
from mppsim.filters.sizing import Sizing

# doc/experiments/abandon.md: density tells useless filters from useful ones, and rows do not.
_MOST_FALSE_POSITIVES = 0.5
# With fewer bits for each build row than this, a part may be near that limit, so count its bits.
_CROWDED_BITS_PER_ROW = 4
_FEWEST_BITS_PER_KEY = 2.0  # doc/experiments/sizing.md: a filter with 0.8 passes 70% of the rows


class GiveUp(Exception):
    """The filter is abandoned; the message tells anser.debug why."""


class GiveUpRule:
    """One process's judge of one filter. This one never gives up."""

    def __init__(self, sizing: Sizing, may_pay: Callable[[Shape], bool]) -> None:
        """`may_pay`: whether exchanging a filter of that shape could save more than it costs."""
        self.sizing = sizing
        self.may_pay = may_pay

    def before_build(self, shape: Shape) -> None:
        """Judge the whole filter's shape. Where keys are counted first, also as the count grows."""

    def during_build(self, part: Filter, rows: int) -> None:
        """Judge a part that was sized from an estimate, after each batch of its `rows`."""

    def after_build(self, part: Filter) -> None:
        pass

    def after_merge(self, merged: Filter) -> None:
        pass


class CoreRule(GiveUpRule):
    """Cloudberry's RuntimeFilter node. It counts rows, not distinct keys."""

    _FEWEST_BITS = 1.6

    def before_build(self, shape: Shape) -> None:
        _require_bits(shape, self._FEWEST_BITS)

    def during_build(self, part: Filter, rows: int) -> None:
        most = int(8 * part.shape.size / self._FEWEST_BITS)
        if rows > most:
            raise GiveUp(f"abandoning the build: {rows} rows, above the limit of {most}")


class AnserRule(GiveUpRule):
    """Anser from V3a on. It has no check in the middle of a build."""

    def before_build(self, shape: Shape) -> None:
        _require_bits(shape, 4.0)

    def after_build(self, part: Filter) -> None:
        _require_selective(part)

    def after_merge(self, merged: Filter) -> None:
        fill = merged.density() if merged.shape.hashes else None
        if fill is not None and fill > 0.95:
            raise GiveUp(
                f"merged filter is {fill:.1%} full, above the 95% limit; not worth delivering"
            )


class AdaptiveRule(GiveUpRule):
    """Gives up as soon as a filter is seen to be saturated, or to cost more than it can save."""

    _judged_at = 0  # rows

    def before_build(self, shape: Shape) -> None:
        if not self.sizing.settings.anser_cost_gate:
            return
        _require_bits(shape, _FEWEST_BITS_PER_KEY)
        if self.sizing.exchanged and not self.may_pay(shape):
            raise GiveUp(
                f"not building a filter for {shape.census.keys} key(s) in {shape.size} bytes: "
                "it would cost more than it saves"
            )

    def during_build(self, part: Filter, rows: int) -> None:
        # Duplicates set no bits, so a high count only prompts a look at the bits themselves.
        if rows > max(8 * part.shape.size / _CROWDED_BITS_PER_ROW, 1.25 * self._judged_at):
            self._judged_at = rows
            _require_selective(part)

    def after_build(self, part: Filter) -> None:
        if self._judged_at:
            _require_selective(part)

    def after_merge(self, merged: Filter) -> None:
        _require_selective(merged)


def _require_bits(shape: Shape, fewest: float) -> None:
    if shape.hashes and shape.bits_per_key < fewest:
        raise GiveUp(
            f"not building a filter for {shape.census.keys} key(s) in {shape.size} bytes: "
            f"{shape.bits_per_key:.2f} bits/key, below the {fewest:.1f} floor"
        )


def _require_selective(bloom: Filter) -> None:
    rate = bloom.false_positive_rate()
    if rate > _MOST_FALSE_POSITIVES:
        raise GiveUp(
            f"publishing a cancel: filter is {bloom.density():.1%} full, "
            f"est. FPR {rate:.1%} above the {_MOST_FALSE_POSITIVES:.0%} limit"
        )


GIVE_UP_RULES: dict[str, type[GiveUpRule]] = {
    "never": GiveUpRule,
    "core": CoreRule,
    "anser": AnserRule,
    "adaptive": AdaptiveRule,
}


def rule_for(sizing: Sizing, may_pay: Callable[[Shape], bool]) -> GiveUpRule:
    return GIVE_UP_RULES[sizing.settings.anser_abandon](sizing, may_pay)
