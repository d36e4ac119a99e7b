"""Another server's plans, as subjects that need no cluster."""

import shlex
from pathlib import Path

from msgspec.structs import replace

from mppsim.advice.subject import DEFAULT_ENGINE, AsGiven, Estimate
from mppsim.bench.harness.trials import Assignments
from mppsim.bench.report.figures import duration
from mppsim.prediction.predict import predict
from mppsim.prediction.result import Prediction
from mppsim.prediction.target import Target
from mppsim.prediction.work import Work
from mppsim.server_plans import ServerPlan, server_settings
from mppsim.settings import ENGINES, Settings

# By the engine that printed the plan. PostgreSQL's has no motions, so it is priced as it ran.
_DEFAULTS = {
    "cloudberry": {"anser.strategy": "anser4"},
    "mppsim": {"target.engine": DEFAULT_ENGINE},
}
_ONE_HOST = (
    "A plan does not show its hosts or their link, so one host is assumed. If there are more, set"
    " target.hosts and target.link."
)


class Plan:
    """A `Subject`."""

    is_plan = True
    line: int | None = None

    def __init__(self, plan: ServerPlan, path: Path, number: int, settings: Assignments) -> None:
        self.name, self.sql = f"plan {number}", plan.sql
        self._plan, self._path = plan, path
        self._settings = Settings().set_all(_DEFAULTS.get(plan.engine, {})).set_all(settings)

    def setting(self, name: str) -> str:
        return self._settings.show(name)

    def as_given(self) -> AsGiven:
        target = self._plan.target(self._settings)
        estimate = Estimate(_predict(self._plan.as_given(target), target))
        return AsGiven(estimate, self._plan.measured_ms, self._against_measured())

    def predict(self, *layers: Assignments) -> Estimate:
        settings = self._settings
        for layer in layers:
            settings = settings.set_all(layer)
        target = self._plan.target(settings)
        least, likely, most = self._plan.with_filters(target)
        extremes = tuple(_predict(work, target) for work in (least, most) if likely.filters)
        lines = server_settings(settings, self._plan.engine)
        return Estimate(_predict(likely, target), extremes, tuple(lines))

    def _against_measured(self) -> str:
        if not (measured := self._plan.measured_ms):
            return "The plan has no times to check the prices against."
        target = self._plan.target(self._on_its_own_cluster())
        priced = predict(self._plan.as_given(target), target)
        is_within = priced.low_ms <= measured <= priced.high_ms
        text = (
            f"Measured on your server: {duration(measured)}. Priced for that cluster, the plan"
            f" comes to {duration(priced.ms)}, an error of {priced.ms / measured - 1:+.0%},"
            f" {'within' if is_within else 'which is beyond'} its range."
        )
        if target.settings.target_engine not in ENGINES:
            return text
        return (
            f'{text} To fit the prices to your server, run "mppsim calibrate'
            f' {shlex.quote(str(self._path))} --out my.toml" and add --set target.engine=my.toml.'
        )

    def _on_its_own_cluster(self) -> Settings:
        """Without the settings that ask about another engine, size or number of processes."""
        settings, others = self._settings, {"target.scale", "target.workers", "target.segments"}
        if settings.target_segments not in (0, self._plan.segments):
            others |= {"target.hosts", "target.cores", "target.shared_cores"}
        if settings.target_engine in ENGINES:
            others |= {"target.engine"}
        return Settings({k: v for k, v in settings.changed.items() if k not in others})


def _predict(work: Work, target: Target) -> Prediction:
    if target.segments > 1 and not target.settings.target_hosts:
        work = replace(work, notes=(*work.notes, _ONE_HOST))
    return predict(work, target)
