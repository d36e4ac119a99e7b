"""Comparing an engine's predictions with measured times."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mppsim.prediction.predict import predict
from mppsim.prediction.result import Prediction
from mppsim.prediction.target import Target
from mppsim.prediction.work import Work
from mppsim.prices.engines import Engine

_MOST_WITHIN = 100


class Case(NamedTuple):
    """A statement that has been timed."""

    name: str
    work: Work
    target: Target  # the cluster that it ran on
    ms: float

    def predicted_by(self, engine: Engine) -> Prediction:
        cores = self.target.settings.target_cores or engine.cores or None
        return predict(self.work, dataclasses.replace(self.target, engine=engine, cores=cores))


class Score(NamedTuple):
    name: str
    measured_ms: float
    predicted_ms: float
    is_in_range: bool

    @property
    def error(self) -> float:
        """As a share of the measured time; negative if the prediction is too low."""
        return self.predicted_ms / self.measured_ms - 1


def scores(cases: Iterable[Case], engine: Engine) -> list[Score]:
    predicted = ((case, case.predicted_by(engine)) for case in cases)
    return [Score(c.name, c.ms, p.ms, p.low_ms <= c.ms <= p.high_ms) for c, p in predicted]


def within(scored: Sequence[Score]) -> float:
    """The factor by which nine in ten predictions are off at most."""
    factors = [max(1 + each.error, 1 / (1 + each.error)) for each in scored]
    return round(min(float(np.quantile(factors or [1], 0.9)), _MOST_WITHIN), 2)


def summary(scored: Sequence[Score]) -> str:
    median, most = np.quantile([abs(each.error) for each in scored], [0.5, 0.9])
    held = sum(each.is_in_range for each in scored)
    return (
        f"median error {median:.0%}, nine in ten within {most:.0%};"
        f" the range holds {held} of {len(scored)}"
    )
