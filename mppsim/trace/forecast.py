"""A prediction beside what was recorded, as text and as JSON."""

from collections.abc import Iterator

from mppsim.cluster.launch import Plugins
from mppsim.prediction.exchange import Cost, Run
from mppsim.trace.exchange import Exchange
from mppsim.trace.export import Json
from mppsim.trace.live import Enactment, reenact
from mppsim.trace.predict import Observed, Prediction, Predictor
from mppsim.trace.read import Trace
from mppsim.trace.replay import Forecast, Forecasts
from mppsim.trace.scenario import Changes, Scenario
from mppsim.trace.terminal import bullet, columns
from mppsim.trace.words import byte_size, milliseconds

_ROWS = (
    "", "segments", "hosts", "link", "keys", "profile", "framing", "topology", "build", "pickup",
    "delivery", "total", "bytes in", "bytes out", "through the coordinator", "busiest host",
)  # fmt: skip
_PEERS = 100  # exchanges sampled to see how costs vary with size


def forecaster(
    trace: Trace,
    changes: Changes,
    recorded_link: str | None = None,
    live: bool = False,
    plugins: Plugins = (),
) -> Forecasts:
    """With `live`, the worst exchange is also re-enacted."""
    peers = map(trace.exchange, range(0, len(trace), len(trace) // _PEERS + 1))
    predictor = Predictor(peers, recorded_link)

    def forecast(exchange: Exchange, is_worst: bool) -> Forecast:
        prediction = predictor.predict(exchange, changes)
        enacted = reenact(prediction, plugins) if live and is_worst else None
        return Forecast(list(_text(exchange, prediction, enacted)), _json(prediction, enacted))

    return forecast


def _json(prediction: Prediction, live: Enactment | None) -> Json:
    result = {
        **prediction.observed.volume._asdict(),
        "predicted": {
            **_figures(prediction.run),
            "topology": prediction.run.topology,
            "busiest_host_bytes": prediction.run.busiest_host_bytes,
            "keys": prediction.scenario.keys,
            "hosts": prediction.scenario.cluster.hosts,
            "segments": prediction.scenario.segments,
            "link": prediction.scenario.settings.netem_link,
            "outcome": prediction.outcome,
            "filter_bytes": prediction.run.filter_bytes,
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
        result["live"] = _figures(live.median) | {"settings": live.delays}
    return result


def _figures(run: Run | Observed) -> Json:
    return run.times._asdict() | run.volume._asdict() | {"coordinator_bytes": sum(run.volume)}


def _text(exchange: Exchange, prediction: Prediction, live: Enactment | None) -> Iterator[str]:
    ranges = list(map(_range, prediction.run.times, prediction.times_if_per_part))
    table = [
        _ROWS,
        _column("recorded", prediction.recorded, prediction.observed),
        _column("predicted", prediction.scenario, prediction.run, ranges),
    ]
    if live:
        table.append(_column("live", prediction.scenario, live.median))
    yield "Prediction"
    yield from (f"  {line}" for line in columns(list(zip(*table, strict=True))))
    yield ""
    for remark in _remarks(exchange, prediction, live, ranged=any(" to " in it for it in ranges)):
        yield from (f"  {line}" for line in bullet(remark))


def _column(
    title: str, scenario: Scenario, run: Run | Observed, ranges: list[str] | None = None
) -> tuple[str, ...]:
    settings = scenario.settings
    return (
        title,
        str(scenario.segments),
        str(scenario.cluster.hosts),
        settings.netem_link or "no limit",
        f"{scenario.keys:,}",
        settings.anser_profile,
        settings.anser_framing,
        run.topology + ", pulled" * (run.topology == "star" and settings.anser_delivery == "pull"),
        *(ranges or map(milliseconds, run.times)),
        *map(byte_size, (*run.volume, sum(run.volume), run.busiest_host_bytes)),
    )


def _range(one: float | None, other: float | None) -> str:
    low, high = map(milliseconds, sorted((one or 0, other or 0)))
    return high if low == high else f"{low.removesuffix(' ms')} to {high}"


def _remarks(
    exchange: Exchange, prediction: Prediction, live: Enactment | None, ranged: bool
) -> Iterator[str]:
    if prediction.warning:
        yield prediction.warning
    for keys, merged, partitioned in prediction.adaptive:
        whose = "the" if keys == prediction.scenario.keys else "a full filter's"
        moved = byte_size(sum(merged))
        if partitioned != merged:
            moved += f", or {byte_size(sum(partitioned))} if the build table is distributed by key"
        yield f"For {whose} {keys:,} keys in a star, anser.profile = adaptive would move {moved}."
    costs = prediction.costs
    if fitted := [_cost(name, cost) for name, cost in costs.steps.items() if cost.fitted]:
        yield f"Fitted, for bytes on the wire: {'; '.join(fitted)}."
    if ranged:
        yield (
            "All parts in this trace have about one size, so a cost per byte cannot be told from a"
            " cost per part. Each range has one at either end; per byte gives"
            f" {milliseconds(prediction.run.times.total_ms)} in all."
        )
    assumed = [_cost(name, cost) for name, cost in costs.steps.items() if not cost.fitted]
    assumed.append("scans take as long as recorded" if costs.scans else "scans take no time")
    if prediction.scenario.cores is None:
        assumed.append("each process has a core to itself (see --cores)")
    if not exchange.native and exchange.planned_keys and exchange.parts > 1:
        whose = "one segment's" if exchange.planned_shares > 1 else "all segments'"
        assumed.append(f"the logged elems={exchange.planned_keys} are {whose} keys (see --keys)")
    if not prediction.recorded.settings.netem_link:
        assumed.append("the recorded network took no time (see --recorded-link)")
    if prediction.scenario.settings.anser_framing != prediction.recorded.settings.anser_framing:
        assumed.append("framings differ in cost as they do in mppsim")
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
