"""How many bits a key, how many hashes, and how large a cap?"""

from functools import partial

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import MB, change, listed, number, percent, size, with_spread
from mppsim.bench.report.markdown import table
from mppsim.experiments.cells import matrix
from mppsim.experiments.findings import Findings
from mppsim.experiments.journal import distinct, grouped, mean_ratio, middle, where
from mppsim.experiments.lab import ANY_PAYLOAD, Lab
from mppsim.experiments.plots import draw_lines
from mppsim.experiments.task import CLASSIC, Task


def _shape(bits: int, hashes: int, layout: str = "flat") -> dict[str, str]:
    return {
        "anser.bits_per_key": str(bits),
        "anser.hash_count": str(hashes),
        "anser.layout": layout,
    }


_CANDIDATES = {
    **{f"{bits}/{k}": _shape(bits, k) for bits, k in ((12, 8), (9, 3), (8, 6), (4, 3))},
    "cap 8 MB": {"anser.max_bytes": "8MB"},
    "cap 2 MB": {"anser.max_bytes": "2MB"},
    "floor 8 kB": {"anser.min_bytes": "8kB"},
    "core profile": {"anser.profile": "aggressive"},
    "blocked 12/4": _shape(12, 4, "blocked"),
}
_LAYOUTS = {
    **{f"flat, k={k}": _shape(16, k) for k in (10, 8, 6, 3)},
    **{f"blocked, k={k}": _shape(16, k, "blocked") for k in (6, 4, 2)},
}
_BITS_PER_KEY = (4, 8, 12, 16, 24)


def study(lab: Lab) -> None:
    for count in (lab.scope.bitset_bytes[0] // 8, *lab.scope.bitset_bytes):
        rates = {name: partial(_rates, lab, layout, count) for name, layout in _LAYOUTS.items()}
        lab.repeat(lab.journal(TASK.name, "rates"), size(count), rates)
    for bits in _BITS_PER_KEY:
        lab.once(lab.journal(TASK.name, "accuracy"), f"{bits} bits", partial(_accuracy, lab, bits))


def _fixed(layout: dict[str, str], count: int) -> dict[str, str]:
    """With an estimate of one key, such a filter has all the hashes that its layout allows."""
    return CLASSIC | layout | {"anser.min_bytes": str(count), "anser.max_bytes": str(count)}


def _rates(lab: Lab, layout: dict[str, str], count: int) -> Row:
    keys, settings = lab.scope.probes // 4, _fixed(layout, count)
    (add_ms,) = lab.select(f"anser_test_bench_add(1, {ANY_PAYLOAD}, {keys})", settings).values()
    probed = lab.select(f"anser_test_bench_probe(1, {ANY_PAYLOAD}, {keys}, 1)", settings)
    return {"bytes": count, "add_ns": add_ms, "probe_ns": probed["hit_ms"] * 1e6 / keys}


def _accuracy(lab: Lab, bits: int) -> list[Row]:
    call = f"anser_test_bench_probe(1, {ANY_PAYLOAD}, {8 * MB // bits}, {lab.scope.probes})"
    return [
        {"variant": name, "bits_per_key": bits, **lab.select(call, _fixed(layout, MB))}
        for name, layout in _LAYOUTS.items()
    ]


def figures(findings: Findings) -> dict[str, object]:
    rates, accuracy = findings.rows("rates"), findings.rows("accuracy")
    small, *_, large = distinct(rates, "bytes")

    def probe_ns(layout: str, count: float) -> str:
        return number(middle(where(rates, variant=layout, bytes=count), "probe_ns"))

    by_size = grouped(where(findings.predicted, variant=findings.winner.name), "build_keys")
    changes = [f"{change(mean_ratio(rows))} at {number(n)} keys" for (n,), rows in by_size.items()]
    return {
        "by_build_size": listed(changes, "and"),
        "filters": _filters(findings),
        "predicted_by_size": _predicted_by_size(findings),
        "probes": number(findings.record.scope.probes),
        "lost_keys": number(sum(row["false_negatives"] for row in accuracy)),
        "false_positives": _false_positives(accuracy),
        **_rates_by_size(findings, rates),
        "small": size(small),
        "large": size(large),
        "small_k10": probe_ns("flat, k=10", small),
        "large_k10": probe_ns("flat, k=10", large),
        "large_k3": probe_ns("flat, k=3", large),
        "large_blocked": probe_ns("blocked, k=4", large),
    }


def _filters(findings: Findings) -> str:
    lines = []
    for (keys, name), rows in grouped(findings.measured, "build_keys", "variant").items():
        made = where(rows, states="delivered")
        shape = size(middle(made, "filter_bytes")) if made else "none"
        shares = percent(middle(made, "density")), percent(middle(rows, "false_positive_rate"))
        lines.append([number(keys), name, shape, *shares, size(middle(rows, "wire_bytes"))])
    headings = ["Keys", "Variant", "Filter", "Bits set", "False positives", "On the wire"]
    return table(headings, lines, 2)


def _predicted_by_size(findings: Findings) -> str:
    sizes = distinct(findings.predicted, "build_keys")
    lines = [
        [name, *(change(mean_ratio(where(rows, build_keys=keys))) for keys in sizes)]
        for (name,), rows in grouped(findings.predicted, "variant").items()
    ]
    return table(["Variant", *(f"{number(keys)} keys" for keys in sizes)], lines)


def _false_positives(rows: list[Row]) -> str:
    lines = [
        [name, *(percent(row["false_positive_rate"]) for row in where(rows, variant=name))]
        for name in _LAYOUTS
    ]
    return table(["Layout", *map(str, _BITS_PER_KEY)], lines)


def _rates_by_size(findings: Findings, rates: list[Row]) -> dict[str, str]:
    sizes = distinct(rates, "bytes")
    runs = {name: [where(rates, variant=name, bytes=count) for count in sizes] for name in _LAYOUTS}
    lines = [
        [name, *(with_spread([1000 / row["probe_ns"] for row in rows]) for rows in by_size)]
        for name, by_size in runs.items()
    ]
    panels = {
        title: {
            name: [(rows[0]["bytes"] / MB, middle(rows, column)) for rows in by_size]
            for name, by_size in runs.items()
        }
        for title, column in (("Adding", "add_ns"), ("Probing", "probe_ns"))
    }
    plot = draw_lines(findings.directory / "rates.png", panels, "Filter, MB", "ns a key")
    return {"rates": table(["Layout", *map(size, sizes)], lines), "rates_plot": plot}


TASK = Task(
    name="sizing",
    setting="anser.filter_type",
    changes=_CANDIDATES,
    cases=matrix,
    plot_rows=("rows", "build_keys", "match_percent"),
)
