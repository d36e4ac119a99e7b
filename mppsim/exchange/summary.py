"""The rows of anser_last_query, from every process's reports."""

from collections import Counter
from collections.abc import Iterable, Sequence

from mppsim.exchange.port import ClusterShape
from mppsim.exchange.reports import FilterReport, FilterState, FilterSummary, Traffic
from mppsim.filters.audit import false_positives
from mppsim.filters.spec import FilterSpec


def summarize(
    spec: FilterSpec, node: int, target: str, reports: Sequence[FilterReport], cluster: ClusterShape
) -> FilterSummary:
    """For one consumer node. Where each process made its own filter, the largest is described."""
    work = [one for report in reports for one in report.consumers if one.node == node]
    states = [report.state for report in reports if report.state is not None]
    keys = [report.keys for report in reports] or [0]
    shown = max(
        (report for report in reports if report.kind is not None),
        key=lambda report: (report.filter_bytes, report.keys),
        default=FilterReport(spec.cond),
    )
    published = [report.published_at for report in reports if report.published_at is not None]
    folded = [report.folded_at for report in reports if report.folded_at is not None]
    received = [report.received_at for report in reports if report.received_at is not None]
    traffic = [each for report in reports for each in report.sent]
    is_exchanged = bool(published or traffic)
    return FilterSummary(
        node=node,
        cond=spec.cond,
        source=spec.source,
        target=target,
        kind=shown.kind,
        state=max(states, key=list(FilterState).index, default=FilterState.CANCELLED),
        keys=sum(keys) if is_exchanged else max(keys),
        filter_bytes=shown.filter_bytes,
        wire_bytes=sum(each.bytes for each in between_hosts(traffic, cluster)),
        density=shown.density,
        rows_checked=sum(one.rows_checked for one in work),
        rows_pruned=sum(one.rows_pruned for one in work),
        wait_ms=max((one.wait_ms for one in work), default=0.0),
        probe_ms=sum(one.probe_ms for one in work),
        pickup_ms=_ms_between(max(published, default=None), max(folded, default=None)),
        fold_ms=1000 * max((report.fold_seconds for report in reports), default=0.0),
        exchange_ms=_ms_between(min(published, default=None), max(received, default=None)),
        plugins=spec.plugins,
        topology=topology_used(spec, reports) if is_exchanged else None,
        busiest_host_bytes=busiest_host_bytes(traffic, cluster),
        hops=sum(each.messages for each in traffic),
        pass_name=spec.pass_name.value,
        traffic=traffic,
        false_positives=_false_positives(node, reports, is_exchanged),
        rows_unchecked=sum(one.rows_unchecked for one in work),
        rows_skipped=sum(one.rows_skipped for one in work),
    )


def topology_used(spec: FilterSpec, reports: Iterable[FilterReport]) -> str:
    return next((report.rerouted_to for report in reports if report.rerouted_to), spec.topology)


def between_hosts(traffic: Iterable[Traffic], cluster: ClusterShape) -> list[Traffic]:
    return [each for each in traffic if cluster.host(each.sender) != cluster.host(each.receiver)]


def busiest_host_bytes(traffic: Iterable[Traffic], cluster: ClusterShape) -> int:
    """The most that one host sent, or received."""
    sizes: Counter[tuple[int, bool]] = Counter()
    for each in between_hosts(traffic, cluster):
        sizes[cluster.host(each.sender), True] += each.bytes
        sizes[cluster.host(each.receiver), False] += each.bytes
    return max(sizes.values(), default=0)


def _false_positives(node: int, reports: Sequence[FilterReport], is_exchanged: bool) -> int | None:
    """A filter that stayed local is compared with its own process's keys alone."""
    counts = []
    for group in [reports] if is_exchanged else [[report] for report in reports]:
        work = [one for report in group for one in report.consumers if one.node == node]
        if passed := [one.passed for one in work if one.passed is not None]:
            counts.append(false_positives(passed, [r.added for r in group if r.added is not None]))
    return sum(counts) if counts else None


def _ms_between(start: float | None, end: float | None) -> float:
    return 0.0 if start is None or end is None else max(1000 * (end - start), 0.0)
