"""A prediction beside what was recorded, as text and as JSON."""

from collections.abc import Iterator, Mapping
from functools import partial

from mppsim.trace.costs import Cost
from mppsim.trace.exchange import Exchange, Times
from mppsim.trace.export import Json
from mppsim.trace.live import Enactment, reenact
from mppsim.trace.predict import Prediction, Predictor, Volume
from mppsim.trace.read import Trace
from mppsim.trace.replay import Forecast
from mppsim.trace.scenario import Scenario
from mppsim.trace.terminal import bullet, columns
from mppsim.trace.words import byte_size, milliseconds

_ROWS = (
    "", "segments", "link", "profile", "framing", "build", "pickup", "delivery", "total",
    "bytes in", "bytes out", "through the coordinator",
)  # fmt: skip
_PEERS = 100  # exchanges sampled to see how costs vary with size


class Forecaster:
    """Predicts for other settings, segments and keys; what is left out stays as recorded."""

    def __init__(
        self,
        trace: Trace,
        settings: Mapping[str, str],
        *,
        segments: int | None,
        keys: int | None,
        recorded_link: str | None,
        live: bool,
    ) -> None:
        peers = map(trace.exchange, range(0, len(trace), len(trace) // _PEERS + 1))
        predictor = Predictor(peers, recorded_link)
        self._predict = partial(predictor.predict, changes=settings, segments=segments, keys=keys)
        self._live = live

    def __call__(self, exchange: Exchange, worst: bool) -> Forecast:
        """Only the worst exchange is re-enacted."""
        prediction = self._predict(exchange)
        live = reenact(prediction) if self._live and worst else None
        return Forecast(list(_text(exchange, prediction, live)), _json(prediction, live))


def _json(prediction: Prediction, live: Enactment | None) -> Json:
    result = {
        **prediction.recorded_volume._asdict(),
        "predicted": {
            **_figures(prediction.times, prediction.volume),
            "segments": prediction.scenario.segments,
            "link": prediction.scenario.settings["netem.link"],
            "outcome": prediction.outcome,
            "filter_bytes": prediction.traffic.filter_size,
            "if_costs_are_per_part": prediction.times_if_per_part._asdict(),
            "costs": {
                name: {"ms_per_part": it.per_part, "ms_per_mib": it.per_mib, "fitted": it.fitted}
                for name, it in prediction.costs.steps.items()
            },
            "adaptive": [
                {"keys": it.keys, "bytes": sum(it.merged), "if_partitioned": sum(it.partitioned)}
                for it in prediction.adaptive
            ],
        },
    }
    if live:
        result["live"] = _figures(live.times, live.volume) | {"settings": live.delays}
    return result


def _figures(times: Times, volume: Volume) -> Json:
    return times._asdict() | volume._asdict() | {"coordinator_bytes": sum(volume)}


def _text(exchange: Exchange, prediction: Prediction, live: Enactment | None) -> Iterator[str]:
    ranges = list(map(_range, prediction.times, prediction.times_if_per_part))
    table = [
        _ROWS,
        _column(
            "recorded",
            prediction.recorded,
            list(map(milliseconds, exchange.times)),
            prediction.recorded_volume,
        ),
        _column("predicted", prediction.scenario, ranges, prediction.volume),
    ]
    if live:
        times = list(map(milliseconds, live.times))
        table.append(_column("live", prediction.scenario, times, live.volume))
    yield "Prediction"
    yield from (f"  {line}" for line in columns(list(zip(*table, strict=True))))
    yield ""
    for remark in _remarks(prediction, live, ranged=any(" to " in it for it in ranges)):
        yield from (f"  {line}" for line in bullet(remark))


def _column(title: str, scenario: Scenario, times: list[str], volume: Volume) -> tuple[str, ...]:
    settings = scenario.settings
    return (
        title,
        str(scenario.segments),
        settings["netem.link"] or "no limit",
        settings["anser.profile"],
        settings["anser.framing"],
        *times,
        *map(byte_size, (*volume, sum(volume))),
    )


def _range(one: float | None, other: float | None) -> str:
    low, high = map(milliseconds, sorted((one or 0, other or 0)))
    return high if low == high else f"{low.removesuffix(' ms')} to {high}"


def _remarks(prediction: Prediction, live: Enactment | None, ranged: bool) -> Iterator[str]:
    if prediction.warning:
        yield f"{prediction.warning} The figures are for a filter that is delivered regardless."
    for keys, merged, partitioned in prediction.adaptive:
        whose = "the" if keys == prediction.scenario.keys else "a full filter's"
        moved = byte_size(sum(merged))
        if partitioned != merged:
            moved += f", or {byte_size(sum(partitioned))} if the build table is distributed by key"
        yield f"For {whose} {keys:,} keys, anser.profile = adaptive would move {moved}."
    costs = prediction.costs
    if fitted := [_cost(name, cost) for name, cost in costs.steps.items() if cost.fitted]:
        yield f"Fitted, for bytes on the wire: {'; '.join(fitted)}."
    if ranged:
        yield (
            "All parts in this trace have about one size, so a cost per byte cannot be told from a"
            " cost per part. Each range has one at either end; per byte gives"
            f" {milliseconds(prediction.times.total_ms)} in all."
        )
    assumed = [_cost(name, cost) for name, cost in costs.steps.items() if not cost.fitted]
    assumed.append("scans take as long as recorded" if costs.scans else "scans take no time")
    assumed.append("each process has a core and a host to itself")
    if not prediction.recorded.settings["netem.link"]:
        assumed.append("the recorded network took no time (see --recorded-link)")
    if (
        prediction.scenario.settings["anser.framing"]
        != prediction.recorded.settings["anser.framing"]
    ):
        assumed.append("every framing costs the same for a byte on the wire")
    yield f"Assumed: {'; '.join(assumed)}."
    if live:
        delays = ", ".join(f"{name} = {value:g}" for name, value in live.delays.items())
        yield (
            f"Live is the median of {live.runs} run(s) on this machine, slowed by {delays}"
            " so as to match the recorded cluster under the recorded conditions."
        )


def _cost(name: str, cost: Cost) -> str:
    text = f"{name} {cost.per_mib:,.2f} ms/MiB"
    if cost.either is not None:
        return f"{text} or {cost.either:,.2f} ms a part"
    return f"{text} plus {cost.per_part:,.2f} ms a part" if cost.per_part else text
