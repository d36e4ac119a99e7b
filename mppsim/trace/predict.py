"""What a recorded exchange would do under other conditions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from mppsim.errors import SqlError, SqlState
from mppsim.exchange.messages import Action
from mppsim.exchange.port import COORDINATOR
from mppsim.exchange.reports import Traffic
from mppsim.exchange.summary import busiest_host_bytes
from mppsim.exchange.times import Times, Volume
from mppsim.filters.give_up import GiveUp, rule_for
from mppsim.filters.spec import Reach
from mppsim.prediction.exchange import Costs, ListPrices, Run, simulate
from mppsim.settings import MOST_SEGMENTS
from mppsim.trace.costs import fit, samples
from mppsim.trace.exchange import Exchange, Outcome
from mppsim.trace.messages import Step
from mppsim.trace.scenario import Changes, Scenario, recorded_scenario

_REGARDLESS = "The figures are for a filter that is delivered regardless."


class Alternative(NamedTuple):
    """What the adaptive profile would move through a star, for so many keys."""

    keys: int
    merged: Volume
    partitioned: Volume  # if the build table is distributed by the key


class Observed(NamedTuple):
    """What a trace shows of an exchange. A predicted `Run` has the same fields."""

    times: Times
    topology: str
    volume: Volume
    busiest_host_bytes: int


@dataclass(frozen=True)
class Prediction:
    recorded: Scenario
    observed: Observed
    scenario: Scenario
    costs: Costs
    run: Run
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

    def predict(self, exchange: Exchange, changes: Changes) -> Prediction:
        recorded = self._recorded(exchange)
        scenario = recorded.changed(changes)
        costs = _with_pulls_fitted(fit(exchange, recorded, self._samples), exchange, recorded)
        run, per_part = simulate(scenario.conditions, costs), costs.all_per_part()
        outcome, warning = _outcome(scenario, run)
        other_run = run if per_part == costs else simulate(scenario.conditions, per_part)
        return Prediction(
            recorded=recorded,
            observed=observe(exchange, recorded),
            scenario=scenario,
            costs=costs,
            run=run,
            times_if_per_part=other_run.times,
            outcome=outcome,
            warning=warning,
            adaptive=_alternatives(scenario, costs),
        )

    def _recorded(self, exchange: Exchange) -> Scenario:
        scenario = recorded_scenario(exchange, self._recorded_link)
        if scenario.segments > MOST_SEGMENTS:
            message = f"cannot model {exchange.name}, which has more than {MOST_SEGMENTS} producers"
            raise SqlError(SqlState.PROGRAM_LIMIT_EXCEEDED, message)
        return scenario


def observe(exchange: Exchange, scenario: Scenario) -> Observed:
    volume, last = _volume(exchange, scenario), scenario.segments - 1
    traffic = [
        Traffic(min(hop.sender, last), min(hop.receiver, last), Action.UP, bytes=hop.size)
        for hop in exchange.hops
    ]
    busiest = max(*volume, busiest_host_bytes(traffic, scenario.cluster))
    return Observed(exchange.times, exchange.topology, volume, busiest)


def _volume(exchange: Exchange, scenario: Scenario) -> Volume:
    """A log gives sizes before framing, so bytes in are worked out."""
    work, parts = ListPrices(scenario.conditions), exchange.part_sizes
    if exchange.hops:
        parts = [event.message.size for event in exchange.steps(Step.FOLDED)]
        into = sum(hop.size for hop in exchange.hops if hop.receiver == COORDINATOR)
        out = sum(hop.size for hop in exchange.hops if hop.sender == COORDINATOR)
        return Volume(into + sum(work.framed(size, False) for size in parts), out)
    announced = sum(
        int(event.message.text.split()[-2]) for event in exchange.steps(Step.DELIVERING)
    )
    pushes = max(announced, *(len(exchange.steps(it)) for it in (Step.PUSHED, Step.RECEIVED)))
    into = sum(work.framed(size, exchange.ends_with_bitsets) for size in parts)
    return Volume(into, pushes * exchange.filter_size)


def _with_pulls_fitted(costs: Costs, exchange: Exchange, recorded: Scenario) -> Costs:
    """Where a filter was pulled in chunks, only the whole delivery is timed: scale to that."""
    wanted = exchange.times.delivery_ms
    if not wanted or not exchange.steps(Step.CHUNK):
        return costs

    def scaled(factor: float) -> Costs:
        down = {name: costs.steps[name].scaled(factor) for name in ("push", "receive")}
        fitted = {name: cost._replace(fitted=True) for name, cost in down.items()}
        return costs._replace(steps=costs.steps | fitted)

    free, listed = (
        simulate(recorded.conditions, scaled(factor)).times.delivery_ms or 0 for factor in (0, 1)
    )
    return scaled(max(wanted - free, 0) / (listed - free)) if listed > 1.1 * free else costs


def _outcome(scenario: Scenario, run: Run) -> tuple[Outcome, str | None]:
    sizing, shape = scenario.sizing, scenario.shape
    try:
        rule_for(sizing, lambda shape: True).before_build(shape._replace(census=scenario.census()))
    except GiveUp as reason:
        return Outcome.CANCELLED, f"The filter would be given up: {reason}. {_REGARDLESS}"
    if not run.is_delivered:
        return Outcome.CANCELLED, "The filter would be cancelled: it is above anser.max_info_size."
    timeout = scenario.settings.anser_timeout_ms
    if run.longest_wait_ms <= timeout:
        return Outcome.DELIVERED, None
    return Outcome.TIMED_OUT, (
        f"Consumers would give up: the last waits {run.longest_wait_ms:,.0f} ms, and"
        f" anser.timeout_ms is {timeout:,}. {_REGARDLESS}"
    )


def _alternatives(scenario: Scenario, costs: Costs) -> list[Alternative]:
    """For the trace's keys and, lest that flatter, for as many as the filter has room for."""
    if scenario.sizing.planned is None:
        return []
    room = int(8 * scenario.sizing.planned.size / scenario.settings.anser_bits_per_key)
    adaptive = {"anser.profile": "adaptive", "anser.topology": "star", "anser.delivery": "push"}
    alternatives = []
    for keys in [scenario.keys] + [room] * (room > 2 * scenario.keys):
        merged = scenario.changed(Changes(adaptive | {"netem.link": ""}, keys=keys))
        cases = (merged, replace(merged, reach=Reach.PARTITIONED))
        alternatives.append(
            Alternative(keys, *(simulate(it.conditions, costs).volume for it in cases))
        )
    return alternatives
