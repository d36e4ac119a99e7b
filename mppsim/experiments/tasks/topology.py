"""What does an exchange cost, and where do other topologies overtake the star?"""

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import duration, size, times
from mppsim.bench.report.markdown import table
from mppsim.bench.report.verdict import LEAST_GAIN
from mppsim.experiments.cells import fixed_sizes
from mppsim.experiments.decision import gains
from mppsim.experiments.findings import Findings
from mppsim.experiments.journal import distinct, grouped, where
from mppsim.experiments.plots import draw_lines
from mppsim.experiments.scope import clusters_of
from mppsim.experiments.task import NO_FILTER, Task

_STAR = "star"


def figures(findings: Findings) -> dict[str, object]:
    rows, names = findings.predicted, [_STAR, *findings.task.candidates]
    most, largest = max(distinct(rows, "segments")), max(distinct(rows, "planned_bytes"))
    extreme = where(rows, segments=most, planned_bytes=largest, gbit=10)
    star = where(extreme, variant=_STAR)[0]
    best = min((row for row in extreme if row["filters"]), key=lambda row: row["exchange_ms"])
    return {
        "extreme": f"Among {most:,.0f} processes at 10 Gbit, a filter of {size(largest)} takes "
        f"{duration(star['exchange_ms'])} in the star and {duration(best['exchange_ms'])} by "
        f"{best['variant']}.",
        "exchanges": _exchanges(rows, names),
        "overtaking": _overtaking(rows, names[1:]),
        "traffic": _traffic(findings.measured),
        "exchanges_plot": "\n\n".join(_plot(findings, gbit, names) for gbit in (1, 10)),
    }


def _exchanges(rows: list[Row], names: list[str]) -> str:
    lines, fast = [], where(rows, gbit=10)
    for (count, segments), group in grouped(fast, "planned_bytes", "segments").items():
        own = [where(group, variant=name)[0]["exchange_ms"] for name in names]
        plain = where(group, variant=NO_FILTER.name)[0]["ms"]
        lines.append([size(count), f"{segments:,.0f}", *map(duration, (*own, plain))])
    return table(["Filter", "Processes", *names, "Whole query, no filter"], lines, 2)


def _overtaking(rows: list[Row], names: list[str]) -> str:
    lines = []
    for (gbit, count), group in sorted(grouped(rows, "gbit", "planned_bytes").items()):
        stars, line = where(group, variant=_STAR), [f"{gbit:g} Gbit", size(count)]
        for name in names:
            pairs = zip(stars, where(group, variant=name), strict=True)
            ratios = {a["segments"]: b["exchange_ms"] / a["exchange_ms"] for a, b in pairs}
            behind = max((n for n in ratios if ratios[n] > 1 - LEAST_GAIN), default=0)
            ahead = [n for n in ratios if n > behind]
            line.append(f"{ahead[0]:,.0f} ({times(1 / ratios[ahead[-1]])})" if ahead else "never")
        paying = [row["segments"] for row in group if gains(row, "to_no_filter")]
        lines.append([*line, f"{max(paying):,.0f}" if paying else "never"])
    return table(["Link", "Filter", *names, "Some topology beats no filter up to"], lines, 2)


def _traffic(rows: list[Row]) -> str:
    lines = [
        [size(count), *(f"{size(r['wire_bytes'])}; {size(r['busiest_host_bytes'])}" for r in group)]
        for (count,), group in grouped(rows, "planned_bytes").items()
    ]
    return table(["Filter", *distinct(rows, "variant")], lines)


def _plot(findings: Findings, gbit: int, names: list[str]) -> str:
    by_size = grouped(where(findings.predicted, gbit=gbit), "planned_bytes")
    panels = {
        f"{size(count)}, {gbit} Gbit": {
            name: [(row["segments"], row["exchange_ms"]) for row in where(rows, variant=name)]
            for name in names
        }
        for (count,), rows in list(by_size.items())[::2]
    }
    path = findings.directory / f"exchange-{gbit}gbit.png"
    return draw_lines(path, panels, "Processes", "Predicted exchange, ms")


TASK = Task(
    name="topology",
    baseline=_STAR,
    setting="anser.topology",
    changes={name: {"anser.topology": name} for name in ("host_fold", "tree", "peer")},
    cases=fixed_sizes,
    plot_rows=("planned_bytes",),
    clusters=clusters_of(3, 24, 128, 1024),
)
