"""An exchange re-enacted by real processes, slowed to the costs of the recorded cluster."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from mppsim.cluster.launch import Plugins
from mppsim.cluster.local import Cluster
from mppsim.errors import SqlError, SqlState
from mppsim.filters.spec import Reach
from mppsim.prediction.exchange import Costs, simulate
from mppsim.settings import Settings, Value, presets_first
from mppsim.storage.directory import DataDirectory
from mppsim.trace.costs import MIB
from mppsim.trace.exchange import Exchange, Outcome
from mppsim.trace.predict import Observed, Prediction, observe
from mppsim.trace.read import read_trace
from mppsim.trace.scenario import Changes, Scenario, recorded_scenario

_RUNS = 15
_SECONDS = 2.0  # slow exchanges are run less often
_CALIBRATIONS = 5
_DELAYS = ("anser.build_delay_ms", "anser.pickup_ms_per_mb", "anser.push_ms_per_mb")
_LONGEST = 1e4  # that all three accept
_PLANNED_KEYS = 1000  # the size of a planned filter is set, so its keys hardly matter
_JOIN = "SELECT count(*) FROM probe JOIN build USING (k)"
# One exchanged filter, however little it would prune.
_STAGE_SETTINGS: dict[str, Value] = {
    "anser.debug": True,
    "anser.cost_gate": False,
    "anser.exchange": "always",
    "anser.transfer": "off",
    "anser.abandon": "never",
    "anser.timeout_ms": 2**31 - 1,
    "optimizer_enable_motion_broadcast": False,
}


class Enactment(NamedTuple):
    median: Observed
    runs: int
    delays: dict[str, float]  # the settings that slowed it down


class Stage:
    """Two tables on a cluster, whose join makes one exchange."""

    def __init__(self, cluster: Cluster, keys: int, is_partitioned: bool = False) -> None:
        self._cluster = cluster
        for table, rows in (("build", keys), ("probe", 2 * keys + 1000)):
            placing = "BY (k)" if is_partitioned and table == "build" else "RANDOMLY"
            cluster.sql(
                f"CREATE TABLE {table} AS SELECT n * 2654435761::bigint % 1099511627791 AS k"
                f" FROM generate_series(1, {rows}) AS n DISTRIBUTED {placing}"
            )

    def run(self, settings: Settings, runs: int = _RUNS) -> list[Exchange]:
        """The runs' exchanges, quickest first."""
        settings = Settings(settings.changed | _STAGE_SETTINGS)
        for name in presets_first(settings.changed):
            self._cluster.sql(f"SET {name} = '{settings.changed[name]}'")
        done, deadline = 0, time.monotonic() + _SECONDS
        while done < runs and time.monotonic() < deadline:
            self._cluster.sql(_JOIN)
            done += 1
        trace = read_trace(DataDirectory(self._cluster.data_dir).log_files())
        exchanges = [trace.exchange(number) for number in trace.select()[-done:]]
        if len(exchanges) < done or any(it.outcome is not Outcome.DELIVERED for it in exchanges):
            raise SqlError(
                SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
                "could not re-enact the exchange: no filter was delivered under these settings",
            )
        return sorted(exchanges, key=lambda exchange: exchange.times.total_ms or 0)


def reenact(prediction: Prediction, plugins: Plugins = ()) -> Enactment:
    """Calibrated under the recorded conditions, so that under others it is a second opinion."""
    scenario, recorded = prediction.scenario, prediction.recorded
    unlimited = Changes({"netem.link": ""}, min(recorded.segments, scenario.segments))
    with _staged(scenario, plugins) as (stage, settings):
        delays = _calibrate(recorded.changed(unlimited), prediction.costs, plugins)
        settings = _slowed(settings, delays)
        exchanges = stage.run(settings)
    median = exchanges[len(exchanges) // 2]
    used = {name: float(settings.value(name)) for name in _DELAYS}
    return Enactment(observe(median, recorded_scenario(median)), len(exchanges), used)


@contextmanager
def _staged(scenario: Scenario, plugins: Plugins) -> Iterator[tuple[Stage, Settings]]:
    """A warm stage, and the settings under which it makes the scenario's filter."""
    values, keys = {"netem.link": "", **scenario.settings.changed}, scenario.keys
    if planned := scenario.sizing.planned:
        values |= {"anser.min_bytes": planned.size, "anser.max_bytes": planned.size}
        keys = min(keys, _PLANNED_KEYS)
    with Cluster(scenario.segments, hosts=scenario.hosts, plugins=plugins) as cluster:
        stage = Stage(cluster, keys, scenario.reach is Reach.PARTITIONED)
        stage.run(Settings(values | {"netem.link": ""}), runs=2)
        yield stage, Settings(values)


def _calibrate(scenario: Scenario, costs: Costs, plugins: Plugins) -> np.ndarray:
    """The `_DELAYS` with which this machine takes as long as the recorded cluster."""
    run = simulate(scenario.conditions, costs)
    wanted = np.array(run.times)
    # The milliseconds that one unit of each delay adds to its phase.
    effects = np.array([1, max(run.folded_bytes, 1) / MIB, max(run.pushed_bytes, 1) / MIB])
    added, suggestions = np.zeros(3), []
    with _staged(scenario, plugins) as (stage, settings):
        for _ in range(_CALIBRATIONS):  # a delay changes who competes for a core, so look again
            runs = stage.run(_slowed(settings, added / effects), _RUNS // 2)
            *phases, total = wanted - np.median(
                np.array([run.times for run in runs], float), axis=0
            )
            budget = max(added.sum() + total, 0)
            # No delay can shorten a phase, so one that is too slow here takes from the others.
            added = np.maximum(added + phases, 0)
            added *= budget / (added.sum() or 1)
            suggestions.append(added / effects)
    return np.median(suggestions, axis=0)


def _slowed(settings: Settings, delays: np.ndarray) -> Settings:
    longer = {
        name: min(round(float(settings.value(name)) + delay, 3), _LONGEST)
        for name, delay in zip(_DELAYS, delays.tolist(), strict=True)
    }
    return Settings(settings.changed | longer)
