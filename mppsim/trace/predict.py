"""What a recorded exchange would do under other conditions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from mppsim.errors import SqlError, SqlState
from mppsim.filters.give_up import GiveUp, rule_for
from mppsim.filters.spec import Reach
from mppsim.trace.costs import Costs, fit, samples
from mppsim.trace.exchange import Exchange, Outcome, Times
from mppsim.trace.messages import Step
from mppsim.trace.scenario import Scenario, recorded_scenario
from mppsim.trace.simulate import simulate
from mppsim.trace.traffic import Traffic, sized_traffic, traffic_for

MOST_SEGMENTS = 1024


class Volume(NamedTuple):
    """Bytes of parts and filters through the coordinator."""

    bytes_in: int
    bytes_out: int


class Alternative(NamedTuple):
    """What the adaptive profile would move for so many keys."""

    keys: int
    merged: Volume
    partitioned: Volume  # if the build table is distributed by the key


@dataclass(frozen=True)
class Prediction:
    recorded: Scenario
    recorded_volume: Volume
    scenario: Scenario
    traffic: Traffic
    volume: Volume
    costs: Costs
    times: Times
    times_if_per_part: Times  # differs where the trace cannot tell costs per byte from per part
    outcome: Outcome
    warning: str | None  # why the outcome is not a delivery; times are those of one regardless
    adaptive: list[Alternative]


class Predictor:
    """`peers`, exchanges of the same trace, show how costs vary with size."""

    def __init__(self, peers: Iterable[Exchange] = (), recorded_link: str | None = None) -> None:
        self._recorded_link = recorded_link
        self._samples = [
            samples(peer, self._recorded(peer))
            for peer in peers
            if peer.outcome is Outcome.DELIVERED
        ]

    def predict(
        self,
        exchange: Exchange,
        changes: Mapping[str, str],
        segments: int | None = None,
        keys: int | None = None,
    ) -> Prediction:
        recorded = self._recorded(exchange)
        scenario = recorded.changed(changes, segments, keys)
        traffic = traffic_for(scenario, exchange, recorded)
        costs = fit(exchange, recorded, self._samples)
        run = simulate(scenario, traffic, costs)
        outcome, warning = _outcome(scenario, traffic, run.longest_wait_ms)
        return Prediction(
            recorded=recorded,
            recorded_volume=recorded_volume(exchange, recorded),
            scenario=scenario,
            traffic=traffic,
            volume=_volume(scenario, traffic),
            costs=costs,
            times=run.times,
            times_if_per_part=simulate(scenario, traffic, costs.all_per_part()).times,
            outcome=outcome,
            warning=warning,
            adaptive=_alternatives(scenario, traffic),
        )

    def _recorded(self, exchange: Exchange) -> Scenario:
        scenario = recorded_scenario(exchange, self._recorded_link)
        if scenario.segments > MOST_SEGMENTS:
            message = f"cannot model {exchange.name}, which has more than {MOST_SEGMENTS} producers"
            raise SqlError(SqlState.PROGRAM_LIMIT_EXCEEDED, message)
        return scenario


def recorded_volume(exchange: Exchange, scenario: Scenario) -> Volume:
    """A log gives sizes before framing, so bytes in are worked out."""
    part = traffic_for(scenario, exchange, scenario).rounds[-1]
    announced = sum(
        int(event.message.text.split()[-2]) for event in exchange.steps(Step.DELIVERING)
    )
    pushes = max(announced, *(len(exchange.steps(it)) for it in (Step.PUSHED, Step.RECEIVED)))
    return Volume(
        round(sum(exchange.part_sizes) * part.framed / part.size), pushes * exchange.filter_size
    )


def _volume(scenario: Scenario, traffic: Traffic) -> Volume:
    sent = sum(part.framed for part in traffic.rounds)
    return Volume(sent * scenario.producers, traffic.filter_size * scenario.segments)


def _outcome(scenario: Scenario, traffic: Traffic, wait_ms: float) -> tuple[Outcome, str | None]:
    try:
        if traffic.shape:
            rule_for(scenario.sizing).before_build(traffic.shape)
    except GiveUp as reason:
        return Outcome.CANCELLED, f"The filter would be given up: {reason}."
    timeout = scenario.settings["anser.timeout_ms"]
    if wait_ms <= timeout:
        return Outcome.DELIVERED, None
    return Outcome.TIMED_OUT, (
        f"Consumers would give up: the last waits {wait_ms:,.0f} ms, and anser.timeout_ms is"
        f" {timeout:,}."
    )


def _alternatives(scenario: Scenario, traffic: Traffic) -> list[Alternative]:
    """For the trace's keys and, lest that flatter, for as many as the filter has room for."""
    if scenario.sizing.planned is None:
        return []
    room = int(8 * scenario.sizing.planned.size / scenario.settings["anser.bits_per_key"])
    alternatives = []
    for keys in [scenario.keys] + [room] * (room > 2 * scenario.keys):
        merged = scenario.changed({"anser.profile": "adaptive"}, keys=keys)
        cases = (merged, replace(merged, reach=Reach.PARTITIONED))
        alternatives.append(Alternative(keys, *(_volume(it, sized_traffic(it)) for it in cases)))
    return alternatives
