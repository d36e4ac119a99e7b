"""Finding the prices with which the simulator best predicts some measured times.

This is Bayesian regression on logarithms, so that prices stay positive and a short statement counts
as much as a long one. The prior is the base engine: each price within its stated uncertainty, and
all of them times one factor for the machine's speed. A price that the times say little about stays
near the prior and keeps a wide range. Outliers, such as a run that was disturbed, get less weight.

A prediction is the sum of what its critical path spends on each price, and so is linear in the
prices until another path becomes critical. Each round predicts once and solves that linear model.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from mppsim.calibration.scoring import Case
from mppsim.prices.engines import Engine, Figure

FITTED, SCALED = "calibrated", "scaled"  # the sources of the new figures
_SCALED_TEXT = "Not measured: {}'s figure, times the factor common to those that were."

# The simulator times a filter's messages as a whole, so these cannot be told apart.
_MESSAGE_PRICES = frozenset(
    {"wake_up", "message", "send_byte", "receive_byte", "escape_byte", "unescape_byte"}
    | {"sparse_pack_byte", "zstd_pack_byte", "zstd_unpack_byte"}
    | {"fold_by_byte", "fold_by_word", "fold_by_vector"}
)
_NINE_IN_TEN = 1.645  # standard deviations
_LEAST_PRIOR_WITHIN = 2.0  # however well the base was measured, that was another server
_LEAST_WITHIN = 1.05
_MOST_NS = 1e12  # that an engine's file may hold
_SPEED_DEVIATION = 1.0  # of the logarithm of the factor common to all prices
_TAIL = 4  # degrees of freedom of Student's t, which the errors are taken to follow
_LEAST_NOISE = 0.03
_MEASURED_SHARE = 0.02  # of some statement's time; a price below that has not been measured
_ROUNDS, _STEPS_PER_ROUND, _LONGEST_STEP = 3, 30, 0.5


class _Solution(NamedTuple):
    changes: np.ndarray  # the logarithm of each price over the base's
    deviations: np.ndarray  # their standard deviations
    shares: np.ndarray  # the most that each has of a statement's time
    misfit: float


def fit(cases: Sequence[Case], base: Engine, source: str) -> Engine:
    """`base` with new prices. `source` is a sentence on where the times come from."""
    priced = (name for name, figure in base.prices.items() if figure.ns)
    names = [name for name in priced if name not in _MESSAGE_PRICES]
    candidates = [replace(base, cores=cores) for cores in _possible_cores(cases, base)]
    solved = [(_solve(cases, each, names), each) for each in candidates]
    solution, engine = min(solved, key=lambda pair: pair[0].misfit)
    prices = dict(base.prices)
    for name, change, deviation, share in zip(names, *solution[:3], strict=True):
        within = max(math.exp(_NINE_IN_TEN * deviation), _LEAST_WITHIN)
        ns = min(float(f"{base.prices[name].ns * math.exp(change):.3g}"), _MOST_NS)
        prices[name] = Figure(ns, round(within, 2), FITTED if share >= _MEASURED_SHARE else SCALED)
    sources = {FITTED: source, SCALED: _SCALED_TEXT.format(base.name)}
    return replace(engine, prices=prices, sources=base.sources | sources)


def _possible_cores(cases: Sequence[Case], base: Engine) -> list[float]:
    """Too few cores show only if some statements had parallel workers and others had none."""
    workers = {case.target.workers for case in cases}
    if base.has_segments or 1 not in workers:
        return [base.cores]
    return [0, *(cores for cores in (1, 2, 3, 4, 6, 8, 12) if cores < max(workers))]


def _solve(cases: Sequence[Case], base: Engine, names: list[str]) -> _Solution:
    withins = [max(base.prices[name].within, _LEAST_PRIOR_WITHIN) for name in names]
    prior = np.linalg.inv(np.diag((np.log(withins) / _NINE_IN_TEN) ** 2) + _SPEED_DEVIATION**2)
    measured = np.log([case.ms for case in cases])
    expected_noise = math.log(base.model_within) / _NINE_IN_TEN
    changes, noise = np.zeros(len(names)), 1.0
    for _ in range(_ROUNDS):
        at_base, rest = _linear_model(cases, base, names, changes)
        for _ in range(_STEPS_PER_ROUND):
            parts = at_base * np.exp(changes)
            predicted = parts.sum(axis=1) + rest
            errors, shares = measured - np.log(predicted), parts / predicted[:, None]
            weights = (_TAIL + 1) / (_TAIL + (errors / noise) ** 2)
            weighted = shares.T * weights / noise**2
            covariance = np.linalg.inv(weighted @ shares + prior)
            step = covariance @ (weighted @ errors - prior @ changes)
            changes += step / max(np.abs(step).max() / _LONGEST_STEP, 1)
            # Errors show the noise only as far as the prices could not bend to remove them.
            freedom = len(cases) - np.trace(covariance @ weighted @ shares)
            squares = weights @ errors**2 + expected_noise**2
            noise = max(math.sqrt(squares / (freedom + 1)), _LEAST_NOISE)
    misfit = (_TAIL + 1) * np.log1p((errors / expected_noise) ** 2 / _TAIL).sum()
    misfit += changes @ prior @ changes
    return _Solution(changes, np.sqrt(np.diag(covariance)), shares.max(axis=0), misfit)


def _linear_model(
    cases: Sequence[Case], base: Engine, names: list[str], changes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each case's ms for each name at the base's price, and its ms for all else."""
    factors = np.exp(changes)
    prices = {
        name: replace(base.prices[name], ns=base.prices[name].ns * float(factor))
        for name, factor in zip(names, factors, strict=True)
    }
    engine = replace(base, prices=base.prices | prices)
    predictions = [case.predicted_by(engine) for case in cases]
    parts = np.array([[each.ms_by_price.get(name, 0.0) for name in names] for each in predictions])
    rest = np.array([each.ms for each in predictions]) - parts.sum(axis=1)
    return parts / factors, np.maximum(rest, 0)
