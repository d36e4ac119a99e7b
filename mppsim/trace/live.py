"""An exchange re-enacted by real processes, slowed to the costs of the recorded cluster."""

import statistics
import time
from typing import NamedTuple

from mppsim.cluster.local import Cluster
from mppsim.errors import SqlError, SqlState
from mppsim.settings import Settings, Value
from mppsim.storage.directory import DataDirectory
from mppsim.trace.costs import MIB, Costs, fit
from mppsim.trace.exchange import Exchange, Outcome, Times
from mppsim.trace.predict import Prediction, Volume, recorded_volume
from mppsim.trace.read import read_trace
from mppsim.trace.scenario import recorded_scenario
from mppsim.trace.traffic import Traffic

_RUNS = 7
_SECONDS = 3.0  # slow exchanges are run less often
_CALIBRATIONS = 3
_PLANNED_KEYS = 10_000  # the size of a planned filter is set, so its keys hardly matter
_JOIN = "SELECT count(*) FROM probe JOIN build USING (k)"
# One filter, through the coordinator, however little it would prune.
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
    times: Times  # of the median run
    volume: Volume
    runs: int
    delays: dict[str, float]  # the settings that slowed it down


class Stage:
    """Two tables on a cluster, whose join makes one exchange."""

    def __init__(self, cluster: Cluster, keys: int) -> None:
        self._cluster = cluster
        for table, rows in (("build", keys), ("probe", 2 * keys + 1000)):
            cluster.sql(
                f"CREATE TABLE {table} AS SELECT n * 2654435761::bigint % 1099511627791 AS k"
                f" FROM generate_series(1, {rows}) AS n DISTRIBUTED RANDOMLY"
            )

    def run(self, settings: Settings, runs: int = _RUNS) -> list[Exchange]:
        """The runs' exchanges, quickest first."""
        settings = Settings(settings.changed | _STAGE_SETTINGS)
        for name in sorted(settings.changed, key=lambda name: name != "anser.profile"):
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


def reenact(prediction: Prediction) -> Enactment:
    scenario = prediction.scenario
    values, keys = scenario.settings.changed, scenario.keys
    if planned := scenario.sizing.planned:
        values = values | {"anser.min_bytes": planned.size, "anser.max_bytes": planned.size}
        keys = min(keys, _PLANNED_KEYS)
    with Cluster(scenario.segments) as cluster:
        stage = Stage(cluster, keys)
        delays = _calibrate(stage, prediction, Settings(values | {"netem.link": ""}))
        exchanges = stage.run(Settings({"netem.link": ""} | values | delays))
    median = exchanges[len(exchanges) // 2]
    volume = recorded_volume(median, recorded_scenario(median))
    return Enactment(median.times, volume, len(exchanges), delays)


def _calibrate(stage: Stage, prediction: Prediction, settings: Settings) -> dict[str, float]:
    """The delays that bring this machine's steps up to the fitted ones; none can be negative."""
    traffic = prediction.traffic
    wanted = _paces(prediction.costs, traffic)
    stage.run(settings, runs=2)  # loads the kernels
    delays: dict[str, float] = {}
    for _ in range(_CALIBRATIONS):  # a delay changes who competes for a core, so look again
        runs = stage.run(Settings(settings.changed | delays))
        paces = [_paces(fit(run, recorded_scenario(run)), traffic) for run in runs]
        delays = {
            name: settings[name] + max(pace - statistics.median(it[name] for it in paces), 0)
            for name, pace in wanted.items()
        }
    return {name: round(delay, 3) for name, delay in delays.items()}


def _paces(costs: Costs, traffic: Traffic) -> dict[str, float]:
    """Costs, in the units of the settings that add to them."""
    part, size, steps = traffic.rounds[-1], traffic.filter_size, costs.steps
    scan = statistics.fmean(costs.scans or [0.0])
    return {
        "anser.build_delay_ms": scan + steps["encode"].of(part.framed),
        "anser.pickup_ms_per_mb": steps["pickup"].of(part.framed) * MIB / part.size,
        "anser.push_ms_per_mb": steps["push"].of(size) * MIB / size,
    }
