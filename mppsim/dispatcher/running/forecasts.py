"""A session's predictions, and the rows that its plans have counted."""

import hashlib
from functools import cached_property

from mppsim.dispatcher.running.job import Job
from mppsim.plan.tree import has_volatile
from mppsim.prediction.counted_filters import Counted
from mppsim.prediction.counting import work_of
from mppsim.prediction.planning import TargetPlan
from mppsim.prediction.predict import predict
from mppsim.prediction.result import Prediction

_MOST_REMEMBERED = 512


class Forecast:
    """It is worked out when first asked for, so that it adds nothing to the statement's time."""

    def __init__(self, planned: TargetPlan, counted: Counted) -> None:
        self._planned, self._counted = planned, counted

    @cached_property
    def prediction(self) -> Prediction:
        return predict(work_of(self._planned, self._counted), self._planned.target)


class Forecasts:
    def __init__(self) -> None:
        self._counted: dict[bytes, Counted] = {}

    def after(self, job: Job) -> Forecast | None:
        """For a job that has run. None if it had no target."""
        if (planned := job.ready.for_target) is None:
            return None
        counted = Counted(job.ready.plan.filters, planned.settings_here, job.measurements)
        if key := _key(job, planned):
            if len(self._counted) >= _MOST_REMEMBERED:
                del self._counted[next(iter(self._counted))]
            self._counted[key] = counted
        return Forecast(planned, counted)

    def without_running(self, job: Job) -> Forecast | None:
        """If a plan with the same rows has run on the same tables."""
        planned = job.ready.for_target
        counted = planned and self._counted.get(_key(job, planned))
        return Forecast(planned, counted) if planned and counted else None


def _key(job: Job, planned: TargetPlan) -> bytes:
    """Empty if another run might count other rows."""
    entries, roots = job.database.entries, [step.root for step in planned.plan.steps]
    if not job.ready.tables <= entries.keys() or job.ready.remote_scans or has_volatile(*roots):
        return b""
    files = [job.database.contents(oid).files for oid in sorted(job.ready.tables)]
    return hashlib.sha256(planned.rows_key + repr((job.parameters, files)).encode()).digest()
