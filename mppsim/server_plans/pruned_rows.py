"""The range of the rows that each filter on a server's plan prunes."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mppsim.prediction.result import Prediction
from mppsim.prediction.work import Kind, Work, operators

_FALSE_POSITIVES_WITHIN = 0.15  # they come by the key, and not by the row


class PruningRange(NamedTuple):
    low_rows: float
    high_rows: float
    low_share: float  # of the rows that the consumer is given
    high_share: float


def pruning_ranges(predictions: Sequence[Prediction]) -> dict[int, PruningRange]:
    """By `FilterOutcome.number`, from the predictions for one `Bounds`.

    A filter prunes the most rows when those ahead of it prune least. Of two on one scan whose
    shares cannot be told apart, either may go first.
    """
    shares, given = {}, {}
    for outcomes in zip(*(each.filters for each in predictions), strict=True):
        lows, highs = [], []
        for each in outcomes:
            share = each.rows_pruned / (each.rows_checked or 1)
            doubt = _FALSE_POSITIVES_WITHIN * each.false_positive_rate * bool(share)
            lows.append(max(share - doubt, 0))
            highs.append(min(share + doubt, 1))
        shares[outcomes[0].number] = min(lows), max(highs)
        given[outcomes[0].number] = [each.rows_checked for each in outcomes]
    ranges = {}
    for stack in _stacks(predictions[0].work):
        for at, number in enumerate(stack):
            low, high = shares[number]
            alike = {n for n in stack if shares[n][0] <= high and low <= shares[n][1]} - {number}
            may_be_ahead = [1 - shares[n][1] for n in alike.union(stack[:at])]
            is_ahead = [1 - shares[n][0] for n in stack[:at] if n not in alike]
            fewest = min(given[stack[0]]) * math.prod(may_be_ahead)
            most = max(given[stack[0]]) * math.prod(is_ahead)
            ranges[number] = PruningRange(low * fewest, high * most, low, high)
    return ranges


def _stacks(work: Work) -> Iterator[list[int]]:
    """The numbers of consumers that stand directly on each other, the lowest first."""
    done: set[int] = set()
    for operator in operators(*work.steps):
        stack: list[int] = []
        while operator.kind is Kind.CONSUMER and operator.number not in done:
            stack.insert(0, operator.number)
            operator = operator.inputs[0]
        done.update(stack)
        yield stack
