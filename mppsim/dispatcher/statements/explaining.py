"""EXPLAIN's rows for a job, with its prediction if it has a target."""

from mppsim.dispatcher.running.dispatch import Dispatcher
from mppsim.dispatcher.running.job import Job
from mppsim.plan.explain import explain
from mppsim.prediction.explaining import annotations
from mppsim.sql.statements import Explain


def explained(job: Job, options: Explain, dispatcher: Dispatcher) -> list[str]:
    """Without ANALYZE, the plan is the target's, and is predicted if its rows are known."""
    measurements = job.measurements if options.analyze else None
    if (planned := job.ready.for_target) is None:
        return explain(job.ready.plan, options, measurements)
    forecasts = dispatcher.forecasts
    forecast = forecasts.after(job) if options.analyze else forecasts.without_running(job)
    added = annotations(planned.target, forecast.prediction if forecast else None)
    return explain(
        job.ready.plan if options.analyze else planned.plan, options, measurements, added
    )
