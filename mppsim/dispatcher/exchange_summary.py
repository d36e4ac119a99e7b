"""The rows of anser_last_query."""

from collections.abc import Sequence

from mppsim.dispatcher.exchange import Exchange
from mppsim.filters.audit import false_positives
from mppsim.plan.nodes import FilterConsumer
from mppsim.plan.runtime_filters import FilterReport, FilterState, FilterSummary


def summarize_consumer(
    node: FilterConsumer, reports: Sequence[FilterReport], exchange: Exchange | None
) -> FilterSummary:
    """From the reports of every process that had a share in the node's filter.

    Where each process made a filter of its own, the largest is described.
    """
    work = [one for report in reports for one in report.consumers if one.node == node.number]
    states = [report.state for report in reports if report.state is not None]
    keys = [report.keys for report in reports] or [0]
    shown = max(
        (report for report in reports if report.kind is not None),
        key=lambda report: (report.filter_bytes, report.keys),
        default=FilterReport(node.spec.cond),
    )
    published = [report.published_at for report in reports if report.published_at is not None]
    received = [report.received_at for report in reports if report.received_at is not None]
    last_fold = exchange.last_fold_at if exchange else None
    return FilterSummary(
        node=node.number,
        cond=node.spec.cond,
        source=node.spec.source,
        target=node.target,
        kind=shown.kind,
        state=max(states, key=list(FilterState).index, default=FilterState.CANCELLED),
        keys=sum(keys) if exchange else max(keys),
        filter_bytes=shown.filter_bytes,
        wire_bytes=exchange.wire_bytes if exchange else 0,
        density=shown.density,
        rows_checked=sum(one.rows_checked for one in work),
        rows_pruned=sum(one.rows_pruned for one in work),
        wait_ms=max((one.wait_ms for one in work), default=0.0),
        probe_ms=sum(one.probe_ms for one in work),
        pickup_ms=_ms_between(max(published, default=None), last_fold),
        fold_ms=1000 * exchange.fold_seconds if exchange else 0.0,
        exchange_ms=_ms_between(min(published, default=None), max(received, default=None)),
        plugins=node.spec.plugins,
        false_positives=_false_positives(node, reports, exchanged=exchange is not None),
        rows_unchecked=sum(one.rows_unchecked for one in work),
    )


def _false_positives(
    node: FilterConsumer, reports: Sequence[FilterReport], exchanged: bool
) -> int | None:
    """A filter that stayed local answers for its own process's keys alone."""
    counts = []
    for group in [reports] if exchanged else [[report] for report in reports]:
        work = [one for report in group for one in report.consumers if one.node == node.number]
        if passed := [one.passed for one in work if one.passed is not None]:
            counts.append(false_positives(passed, [r.added for r in group if r.added is not None]))
    return sum(counts) if counts else None


def _ms_between(start: float | None, end: float | None) -> float:
    return 0.0 if start is None or end is None else max(1000 * (end - start), 0.0)
