"""Which variant wins, and the sentence that says so."""

from enum import StrEnum
from typing import NamedTuple

from mppsim.advice.comparison import AS_IT_STANDS, AS_SET, STRATEGY, Comparison, Variant
from mppsim.advice.subject import Ratio
from mppsim.bench.report.figures import duration, listed, times
from mppsim.bench.report.verdict import MOST_LOSS


class Effect(StrEnum):
    """Of one variant, against another."""

    QUICKER = "quicker"
    SLOWER = "slower"
    SAME = "no change"
    UNCLEAR = "cannot tell"


_OPENINGS = {
    Effect.QUICKER: "Use filters: with",
    Effect.SLOWER: "Use no filter: even with the best,",
    Effect.SAME: "Filters make no difference: with the best,",
    Effect.UNCLEAR: "Cannot tell whether filters pay: with the best,",
}


class Winner(NamedTuple):
    variant: Variant
    effect: Effect  # of the best filters, against no filter
    best_filtered: Variant | None  # None if no variant places a filter


def effect_of(speed_up: Ratio) -> Effect:
    if max(speed_up.high, 1 / speed_up.low) <= 1 + MOST_LOSS:
        return Effect.SAME
    if speed_up.low <= 1 <= speed_up.high:
        return Effect.UNCLEAR
    return Effect.QUICKER if speed_up.likely > 1 else Effect.SLOWER


def winner_of(comparison: Comparison) -> Winner | None:
    """None if the run with no filter failed."""
    if not (unfiltered := comparison.unfiltered):
        return None
    placing = [each for each in comparison.filtered if each.estimate.likely.filters]
    if not placing:
        return Winner(unfiltered, Effect.SAME, None)
    effects = {v.name: effect_of(v.estimate.speed_up(unfiltered.estimate)) for v in placing}
    # A gain that is certain goes before a greater one that is not.
    candidates = [each for each in placing if effects[each.name] is Effect.QUICKER] or placing
    least = min(each.estimate.ms for each in candidates)
    best = next(each for each in candidates if each.estimate.ms <= least * (1 + MOST_LOSS))
    effect = effects[best.name]
    is_ahead = effect is not Effect.SAME and best.estimate.ms < unfiltered.estimate.ms
    return Winner(best if is_ahead else unfiltered, effect, best)


def winner_on_server(comparison: Comparison) -> Winner | None:
    """Among the variants that a plan's own server has. None if none of those places a filter."""
    theirs = [each for each in comparison.filtered if _is_on_server(each)]
    winner = winner_of(Comparison(comparison.unfiltered, theirs))
    return winner if winner and winner.best_filtered else None


def advised(comparison: Comparison) -> Winner | None:
    """Prefers what the user's server has: the best of all may be a design that only mppsim has."""
    return winner_on_server(comparison) or winner_of(comparison)


def advice(comparison: Comparison, is_plan: bool) -> str:
    if not (winner := advised(comparison)):
        return "Cannot tell whether filters pay, because the run with no filter failed."
    assert comparison.unfiltered
    unfiltered, best = comparison.unfiltered.estimate, winner.best_filtered
    if best is None:
        tried = listed([each.name for each in comparison.filtered], "or")
        return f"Use no filter: none is placed{f' under {tried}' if tried else ''}."
    speed_up = best.estimate.speed_up(unfiltered)
    sentence = (
        f"{_OPENINGS[winner.effect]} {_how(best)}, it is predicted to take"
        f" {duration(best.estimate.ms)} against {duration(unfiltered.ms)} with no filter,"
        f" {times(speed_up.likely)} as quick ({times(speed_up.low)} to {times(speed_up.high)})"
    )
    if is_plan and not _is_on_server(best):
        return f"{sentence}; but no setting of your server places such filters."
    rivals = _rivals(comparison, best) if winner.effect is Effect.QUICKER else ""
    return f"{sentence}{rivals or _out_of_reach(comparison, best)}."


def _is_on_server(variant: Variant) -> bool:
    return bool(variant.estimate.server_settings) or variant.name == AS_IT_STANDS


def _how(variant: Variant) -> str:
    own = {AS_SET: AS_SET, AS_IT_STANDS: "the plan's own filters"}
    return own.get(variant.name) or f"{STRATEGY} = {variant.name}"


def _rivals(comparison: Comparison, best: Variant) -> str:
    close = [
        each.name
        for each in comparison.filtered
        if each is not best
        and _is_on_server(each) == _is_on_server(best)
        and effect_of(each.estimate.speed_up(best.estimate)) in (Effect.SAME, Effect.UNCLEAR)
    ]
    return f"; cannot tell it from {listed(close, 'or')}" if close else ""


def _out_of_reach(comparison: Comparison, best: Variant) -> str:
    """Names a variant that beats `best`, but that the plan's server does not have."""
    winner = winner_of(comparison)
    if not winner or winner.effect is not Effect.QUICKER:
        return ""
    if winner.variant is best or _is_on_server(winner.variant):
        return ""
    speed_up = comparison.speed_up(winner.variant)
    assert speed_up
    return f"; {winner.variant.name}, which your server lacks, would give {times(speed_up.likely)}"
