"""From a statement's work to its time on the target."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

from mppsim.exchange.reports import FilterState
from mppsim.prediction.filters import Fate, fate_of
from mppsim.prediction.flow import Flow, flows
from mppsim.prediction.pipelines import Pipelines
from mppsim.prediction.result import FilterOutcome, OperatorOutcome, Prediction, Span, range_factor
from mppsim.prediction.simulator import critical_path, run
from mppsim.prediction.target import Target
from mppsim.prediction.tasks import EXCHANGE, LINK, WAIT, Tasks
from mppsim.prediction.work import Kind, Operator, Work, operators

_LINK_WITHIN = 1.3  # the rate is given, but the bytes are worked out from another run
_PULLED_TIMEOUTS = 4  # while chunks keep coming, a consumer waits so many times its timeout


def predict(work: Work, target: Target) -> Prediction:
    nodes = list(operators(*work.steps))
    in_order = {node.filter for node in nodes if node.kind is Kind.CONSUMER and node.is_ordered}
    fates = {
        node.filter: fate_of(work.filters[node.filter], node, target, node.filter in in_order)
        for node in nodes
        if node.kind is Kind.PRODUCER and node.filter is not None
    }
    while True:  # a filter that times out prunes nothing, which may make others late too
        rows = flows(work, fates, target)
        tasks = Tasks(work, Pipelines(work, rows, fates, target).all, fates, target)
        run(tasks.all)
        if not (late := list(_late(tasks, fates, target))):
            break
        fates |= {n: fates[n]._replace(state=FilterState.TIMED_OUT) for n in late}
    exchanges = set(tasks.exchanges.values())
    last = max((t for t in tasks.all if t not in exchanges), key=lambda t: t.end)
    path = list(critical_path(last))
    by_price, by_operator = Counter[str](), Counter[int | None]()
    for task in path:
        slowed = (task.end - task.start) / task.ms if task.ms else 0.0
        for (number, price), ms in task.parts.items():
            by_price.update({price: ms * slowed})
            by_operator.update({number: ms * slowed})
    doubts = _doubts(by_price, target)
    factor = range_factor(dict(by_price), doubts)
    return Prediction(
        target=str(target),
        ms=last.end,
        low_ms=last.end / factor,
        high_ms=last.end * factor,
        link_bytes=tasks.link_bytes,
        operators={
            n: OperatorOutcome(flow.rows, tasks.cpu_ms[n], by_operator[n])
            for n, flow in rows.items()
        },
        filters=tuple(
            _outcome(node, work, fates[node.filter], rows[node.number], tasks)
            for node in nodes
            if node.kind is Kind.CONSUMER and node.filter is not None
        ),
        timeline=tuple(
            Span(
                t.title, t.lane, t.start, t.end, t.bound_by, t in path, t.operators, t in exchanges
            )
            for t in tasks.all
        ),
        ms_by_price=dict(by_price),
        doubts=doubts,
        notes=(*work.notes, *target.notes, *_unknowns(nodes, work, tasks, target)),
        work=work,
    )


def _late(tasks: Tasks, fates: Mapping[int, Fate], target: Target) -> Iterator[int]:
    """The filters that a consumer would not wait for."""
    timeout = target.settings.anser_timeout_ms
    for number, consumers in tasks.asking.items():
        journey = fates[number].journey
        assert journey is not None
        asked = min(max(task.end for task in earlier) for earlier in consumers)
        wait = tasks.exchanges[number].end - asked
        if target.settings.anser_delivery == "pull":
            wait = max(wait - journey.delivery_ms, wait / _PULLED_TIMEOUTS)
        if wait > timeout and fates[number].is_usable:
            yield number


def _doubts(by_price: Mapping[str, float], target: Target) -> dict[str, float]:
    engine = target.engine
    within = {name: figure.within for name, figure in engine.prices.items()}
    within |= {LINK: _LINK_WITHIN, WAIT: 1.0, EXCHANGE: within["unescape_byte"]}
    unknown = max(within.values())
    doubts = {name: math.log(within.get(name, unknown)) for name in by_price}
    on_processors = 1 - by_price.get(LINK, 0) / (sum(by_price.values()) or 1)
    return doubts | {"model": math.log(engine.model_within) * max(on_processors, 0.5)}


def _outcome(node: Operator, work: Work, fate: Fate, flow: Flow, tasks: Tasks) -> FilterOutcome:
    assert node.filter is not None
    spec, exchange = work.filters[node.filter].spec, tasks.exchanges.get(node.filter)
    return FilterOutcome(
        number=node.number,
        cond=spec.cond,
        source=spec.source,
        target=node.tests or node.inputs[0].title,
        kind=fate.shape.kind,
        state=fate.state,
        keys=fate.keys,
        filter_bytes=fate.shape.size,
        false_positive_rate=fate.false_positive_rate,
        rows_checked=flow.examined,
        rows_pruned=max(flow.examined - flow.rows, 0),
        topology=fate.journey and fate.journey.topology,
        exchange_ms=exchange.end - exchange.start if exchange else 0.0,
        link_bytes=fate.journey.link_bytes if fate.journey else 0.0,
    )


def _unknowns(nodes: list[Operator], work: Work, tasks: Tasks, target: Target) -> Iterator[str]:
    if titles := sorted({node.title for node in nodes if node.kind is Kind.UNKNOWN}):
        yield f"The model does not know {', '.join(titles)}; it prices only the rows passing."
    if tasks.unpriced:
        names = ", ".join(sorted(tasks.unpriced))
        yield f"{target.engine.name} has no price for {names}; that of output_row stands in."
    if target.settings.plugins and work.filters:
        yield (
            f"A plug-in's own processor time is unknown ({target.settings.plugins}); that of the"
            " built-in counterpart stands in."
        )
