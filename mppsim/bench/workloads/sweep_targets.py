"""Sweeping over `target.*`: a target that leaves the rows as they are needs no run of its own."""

from collections.abc import Sequence
from contextlib import suppress

from mppsim.bench.harness.session import FILTERS_OFF, Session
from mppsim.bench.harness.trials import Contender, Trial, add_predictions, take_turns
from mppsim.errors import SqlError


def race_or_predict(contenders: Sequence[Contender], sql: str, runs: int) -> list[Trial]:
    """As `race`, but a trial may come back with only a prediction."""
    trials, running = [Trial(contender) for contender in contenders], list[Trial]()
    for trial in trials:
        if any(other.contender.differs_only_in_target(trial.contender) for other in running):
            with suppress(SqlError):  # its run will show the failure
                trial.prediction = trial.contender.predict(sql, may_run=False)
        if trial.prediction is None:
            trial.run_once(sql)
            running.append(trial)
    take_turns(running, sql, runs)
    add_predictions(running, sql)
    return trials


def add_unfiltered(session: Session, trials: Sequence[Trial], sql: str) -> None:
    """The run with no filter is measured for one target only, so predict it for each."""
    if any(trial.failure for trial in trials if trial.contender.is_reference):
        return
    for trial in trials:
        if trial.prediction:
            with suppress(SqlError):  # it may time out
                unfiltered = session.contender("", {**trial.contender.settings, **FILTERS_OFF})
                trial.unfiltered = unfiltered.predict(sql)
