"""How many bits a key, how many hashes, and how large a cap?"""

from functools import partial
from statistics import geometric_mean

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import MB, number, percent, size, span, with_spread
from mppsim.bench.report.markdown import table
from mppsim.bench.workloads.join_cells import Cell
from mppsim.bench.workloads.options import Keys
from mppsim.experiments.findings import Findings
from mppsim.experiments.joins import Case, Order, false_positive_rates, measure_joins
from mppsim.experiments.journal import distinct, middle, where
from mppsim.experiments.lab import ANY_PAYLOAD, Lab
from mppsim.experiments.plots import draw_lines
from mppsim.experiments.task import BASELINE, CLASSIC, Task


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
    "core profile": {"anser.profile": "aggressive"},
    "blocked 12/4": _shape(12, 4, "blocked"),
}
_LAYOUTS = {
    **{f"flat, k={k}": _shape(16, k) for k in (10, 8, 6, 3)},
    **{f"blocked, k={k}": _shape(16, k, "blocked") for k in (6, 4, 2)},
}
_BITS_A_KEY = (4, 8, 12, 16, 24)
_SEGMENT_COUNTS = (3, 8, 32)
_FEW_FALSE_POSITIVES = 0.05


def study(lab: Lab) -> None:
    for count in (lab.scope.bitset_bytes[0] // 8, *lab.scope.bitset_bytes):
        rates = {name: partial(_rates, lab, layout, count) for name, layout in _LAYOUTS.items()}
        lab.repeat(lab.journal(TASK.name, "rates"), size(count), rates)
    for bits in _BITS_A_KEY:
        lab.once(lab.journal(TASK.name, "accuracy"), f"{bits} bits", partial(_accuracy, lab, bits))
    _size_from_one_segments_estimate(lab)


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


def _size_from_one_segments_estimate(lab: Lab) -> None:
    """On S segments that estimate is 1/S of the keys that the merged filter gets."""
    scope, journal = lab.scope, lab.journal(TASK.name, "per-segment")
    variants = [TASK.variant(BASELINE, segments) for segments in (1, *_SEGMENT_COUNTS)]
    cells = [Cell(Keys.SCATTERED, keys, 1, scope.probes) for keys in scope.build_keys]
    orders = [Order(Case(scope.shapes[-1], cell, ""), variants, journal) for cell in cells]
    measure_joins(lab, "Per-segment estimates", orders, runs=1)


def figures(findings: Findings) -> dict[str, object]:
    rates, estimates = findings.rows("rates"), findings.rows("per-segment")
    accuracy = findings.rows("accuracy")
    largest = max(distinct(findings.sweep, "build_keys"))
    at_largest = where(estimates, variant=BASELINE, build_keys=largest)
    small, *_, large = distinct(rates, "bytes")

    def probe_ns(layout: str, count: float) -> str:
        return number(middle(where(rates, variant=layout, bytes=count), "probe_ns"))

    return {
        "change": f"{findings.mean_ratio(findings.winner) - 1:+.0%}",
        "by_build_size": _by_build_size(findings),
        "largest_keys": number(largest),
        "sized_for_all": percent(middle(where(at_largest, underestimate=1), "false_positive_rate")),
        "sized_for_one": percent(middle(where(at_largest, underestimate=3), "false_positive_rate")),
        "filters": _filters(findings),
        "probes": number(findings.record.scope.probes),
        "lost_keys": number(sum(row["false_negatives"] for row in accuracy)),
        "false_positives": _false_positives(accuracy),
        "per_segment": _per_segment(estimates),
        **_rates_by_size(findings, rates),
        "small": size(small),
        "large": size(large),
        "small_k10": probe_ns("flat, k=10", small),
        "large_k10": probe_ns("flat, k=10", large),
        "large_k3": probe_ns("flat, k=3", large),
        "large_blocked": probe_ns("blocked, k=4", large),
        "refusals": _refusals(findings),
        "selective": _fastest_selective(findings),
    }


def _refusals(findings: Findings) -> str:
    refused = where(findings.sweep, variant=findings.winner, states="abandoned")
    sizes = " and ".join(map(number, distinct(refused, "build_keys")))
    return f"At {sizes} keys it wins by building no filter at all." if refused else ""


def _fastest_selective(findings: Findings) -> str:
    selective = [
        name
        for name in findings.task.candidates
        if max(false_positive_rates(where(findings.sweep, variant=name))) < _FEW_FALSE_POSITIVES
    ]
    if not selective:
        return ""
    name = min(selective, key=findings.mean_ratio)
    return (
        f"Of the candidates that keep false positives under {_FEW_FALSE_POSITIVES:.0%} everywhere, "
        f"the fastest is {name}, at {findings.mean_ratio(name) - 1:+.0%}."
    )


def _by_build_size(findings: Findings) -> str:
    pairs, parts = findings.pairs(findings.winner), []
    for keys in distinct(findings.sweep, "build_keys"):
        ratio = geometric_mean(p.times.ratio for p in pairs if p.variant["build_keys"] == keys)
        parts.append(f"{ratio - 1:+.0%} at {number(keys)} keys")
    return ", ".join(parts)


def _filters(findings: Findings) -> str:
    lines = []
    for keys in distinct(findings.sweep, "build_keys"):
        for name in (BASELINE, *findings.task.candidates):
            rows = where(findings.sweep, variant=name, build_keys=keys)
            made = where(rows, states="delivered")
            lines.append(
                [
                    number(keys),
                    name,
                    size(middle(made, "filter_bytes")) if made else "refused",
                    percent(middle(made, "density")),
                    span(false_positive_rates(rows), percent),
                    size(middle(rows, "wire_bytes")),
                ]
            )
    headings = ["Keys", "Variant", "Filter", "Bits set", "False positives", "On the wire"]
    return table(headings, lines, 2)


def _false_positives(rows: list[Row]) -> str:
    lines = [
        [name, *(percent(row["false_positive_rate"]) for row in where(rows, variant=name))]
        for name in _LAYOUTS
    ]
    return table(["Layout", *map(str, _BITS_A_KEY)], lines)


def _per_segment(estimates: list[Row]) -> str:
    lines = [
        [
            number(row["build_keys"]),
            "all" if row["underestimate"] == 1 else f"one of {row['underestimate']:g}",
            size(row["filter_bytes"]),
            percent(row["density"]),
            percent(row["false_positive_rate"]),
        ]
        for row in where(estimates, variant=BASELINE)
    ]
    return table(["Keys", "Segments counted", "Filter", "Bits set", "False positives"], lines, 2)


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


TASK = Task(name="sizing", setting="anser.filter_type", changes=_CANDIDATES, resource="wire_bytes")
