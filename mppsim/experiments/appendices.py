"""The long tables that stand beside a report: every cell of Level 2, and Level 3 by query."""

from collections.abc import Callable, Sequence

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import (
    NOT_APPLICABLE,
    milliseconds,
    number,
    percent,
    size,
    with_spread,
)
from mppsim.bench.report.markdown import SPREAD_NOTE, section, table
from mppsim.bench.report.suite_tables import three_parts
from mppsim.bench.report.verdict import Comparison
from mppsim.experiments.findings import CONFIRMATION, Findings, times_of
from mppsim.experiments.journal import distinct
from mppsim.experiments.task import BASELINE, NO_FILTER
from mppsim.experiments.tpcds import ADAPTIVE


def _time(row: Row, baseline: Row) -> str:
    change = Comparison("", times_of(baseline), times_of(row)).change
    return with_spread(times_of(row)) + ("" if row is baseline else f" {change}")


def _plain(column: str, write: Callable[[float], str]) -> Callable[[Row, Row], str]:
    return lambda row, _: write(row[column])


def _throughput(row: Row, _: Row) -> str:
    has_probed = row["probe_ms"] > 0
    return number(row["rows_checked"] / row["probe_ms"] / 1000) if has_probed else NOT_APPLICABLE


_QUANTITIES: dict[str, Callable[[Row, Row], str]] = {
    "Query time, ms, and its change from classic": _time,
    "Rows pruned": _plain("rows_pruned", number),
    "False positives, of the rows without a partner": _plain("false_positive_rate", percent),
    "False negatives": _plain("false_negatives", number),
    "Filter bytes on the wire, both ways": _plain("wire_bytes", size),
    "Consumer wait, ms": _plain("wait_ms", milliseconds),
    "Pickup, ms": _plain("pickup_ms", milliseconds),
    "Fold, ms": _plain("fold_ms", milliseconds),
    "Probe throughput, M rows a second on one core": _throughput,
    "Peak memory, summed over processes": _plain("peak_bytes", size),
}


def every_cell(findings: Findings) -> str:
    confirming = f"At {findings.record.scope.confirming_rows:,} probe rows"
    blocks = [
        section(
            title,
            class_table(findings, findings.sweep, write),
            f"{confirming}:",
            class_table(findings, findings.rows(CONFIRMATION), write),
        )
        for title, write in _QUANTITIES.items()
    ]
    note = (
        f"{SPREAD_NOTE} A dash stands where there was no filter. With sequential keys and as many "
        "of them as probe rows, one row lacks a partner, so false positives are 0% or 100%."
    )
    return section(f"Level 2 of {findings.task.name}, cell by cell", note, *blocks, level=1)


def class_table(
    findings: Findings, rows: Sequence[Row], write: Callable[[Row, Row], str] = _time
) -> str:
    names = distinct(rows, "variant")
    found = {(row["case"], row["variant"], row["underestimate"]): row for row in rows}
    lines = []
    for (case, name, times), baseline in found.items():
        if name == BASELINE:
            line = [found[case, n, 1 if n == NO_FILTER.name else times] for n in names]
            lines.append([findings.class_name(baseline), *(write(row, baseline) for row in line)])
    return table(["Class", *names], lines)


def suite_comparisons(findings: Findings) -> list[tuple[str, str]]:
    """Each a baseline and a variant."""
    unfiltered = NO_FILTER.name
    return [(BASELINE, findings.winner), (unfiltered, BASELINE), (unfiltered, ADAPTIVE.name)]


def every_query(findings: Findings) -> str:
    blocks = [
        section(f"{variant} against {baseline}", three_parts(findings.queries(baseline, variant)))
        for baseline, variant in suite_comparisons(findings)
    ]
    note = f"{SPREAD_NOTE} Wait and rows pruned are sums over a query's filters."
    return section(f"Level 3 of {findings.task.name}, query by query", note, *blocks, level=1)
