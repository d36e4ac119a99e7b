"""Is the union of parts worth wider words or vector instructions?"""

from functools import partial

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import MB, gb_per_second, milliseconds, number, percent, size, span
from mppsim.bench.report.markdown import code_block, table
from mppsim.bench.workloads.kernels import memory_bound_ms
from mppsim.experiments.cells import matrix
from mppsim.experiments.findings import Findings
from mppsim.experiments.journal import distinct, grouped, middle, spread, where
from mppsim.experiments.lab import Lab
from mppsim.experiments.plots import draw_lines
from mppsim.experiments.task import CLASSIC, Task
from mppsim.microbench.disassembly import fold_loop
from mppsim.prices.engines import engine_of

_LOOPS = ("byte", "word", "vector")
_BOUND = "memory bound"
_PASSES = 3  # a fold reads the part, and reads and writes the union
# The authors' trace: three parts of 1 MB, folded this far apart, in an exchange this long.
_TRACED_SPACING_MS, _TRACED_EXCHANGE_MS, _TRACED_PARTS = 7.2, 34.0, 3


def study(lab: Lab) -> None:
    sizes = lab.scope.bitset_bytes
    lab.once(lab.journal(TASK.name, "loops"), "disassembly", _disassemble)
    for count in sizes:
        loops = {name: partial(_fold, lab, name, count) for name in _LOOPS}
        lab.repeat(
            lab.journal(TASK.name, "folds"), size(count), loops | {_BOUND: partial(_bound, count)}
        )
    for count in (MB, 2 * MB, 4 * MB):
        lab.repeat(
            lab.journal(TASK.name, "pickup"), size(count), {"base64": partial(_pickup, lab, count)}
        )


def _disassemble() -> list[Row]:
    loops = {name: fold_loop(name) for name in _LOOPS}
    return [
        {"variant": name, "width": loop.width, "instructions": "\n".join(loop.instructions)}
        for name, loop in loops.items()
    ]


def _fold(lab: Lab, loop: str, count: int) -> Row:
    call = f"anser_test_bench_fold({count}, {max(lab.scope.bitset_bytes) // count + 2})"
    (fold_ms,) = lab.select(call, {"anser.fold": loop}).values()
    return {"bytes": count, "ms": fold_ms}


def _bound(count: int) -> Row:
    return {"bytes": count, "ms": memory_bound_ms(count)}


def _pickup(lab: Lab, count: int) -> Row:
    return {"bytes": count, **lab.select(f"anser_test_bench_frame({count}, 50, 'base64')", CLASSIC)}


def figures(findings: Findings) -> dict[str, object]:
    folds = findings.rows("folds")
    large = max(distinct(folds, "bytes"))
    times = {n: middle(where(folds, bytes=large, variant=n), "ms") for n in (*_LOOPS, _BOUND)}
    classic = where(findings.measured, variant=findings.task.baseline)
    price = engine_of(findings.record.scope.engine).prices["fold_by_byte"]
    listings = [
        f"; {row['variant']}: the instructions are {row['width']} ones\n{row['instructions']}"
        for row in findings.rows("loops")
    ]
    return {
        "large": size(large),
        **{f"{name}_speedup": f"{times['byte'] / times[name]:.1f}" for name in _LOOPS[1:]},
        **{f"{name}_over_bound": f"{times[name] / times[_BOUND]:.2f}" for name in _LOOPS},
        "of_exchange": span((row["fold_ms"] / row["exchange_ms"] for row in classic), percent),
        "listed_ns": number(price.ns),
        "listed_range": span((price.ns / price.within, price.ns * price.within), number),
        "our_byte_ns": number(1e6 * times["byte"] / large),
        **_speeds(findings, folds),
        "listings": code_block("\n\n".join(listings), "asm"),
        "shares": _shares(findings),
        **_seven_milliseconds(findings.rows("pickup")),
    }


def _speeds(findings: Findings, folds: list[Row]) -> dict[str, str]:
    sizes, lines, curves = distinct(folds, "bytes"), [], {}
    for name in (*_LOOPS, _BOUND):
        runs = {count: where(folds, variant=name, bytes=count) for count in sizes}
        line = [name]
        for count, rows in runs.items():
            rate = gb_per_second(_PASSES * count, middle(rows, "ms"))
            line.append(f"{spread(rows, 'ms')}, {number(rate)} GB/s")
        lines.append(line)
        curves[name] = [(count / MB, middle(rows, "ms")) for count, rows in runs.items()]
    plot = draw_lines(findings.directory / "folds.png", {"": curves}, "Bitset, MB", "ms a union")
    return {"speeds": table(["Loop", *map(size, sizes)], lines), "speeds_plot": plot}


def _shares(findings: Findings) -> str:
    names, lines = distinct(findings.measured, "variant"), []
    for (keys,), rows in grouped(findings.measured, "build_keys").items():
        line = [number(keys), size(middle(rows, "filter_bytes"))]
        for own in (where(rows, variant=name) for name in names):
            fold, whole = middle(own, "fold_ms"), middle(own, "exchange_ms")
            line.append(f"{milliseconds(fold)} of {milliseconds(whole)}" if whole else "-")
        lines.append(line)
    return table(["Keys", "Filter", *names], lines, 2)


def _seven_milliseconds(pickups: list[Row]) -> dict[str, object]:
    times = {
        count: middle(where(pickups, bytes=count), "fold_wire_ms")
        for count in distinct(pickups, "bytes")
    }
    traced = where(pickups, bytes=MB)
    characters, share = traced[0]["wire_bytes"], times[MB] / _TRACED_SPACING_MS
    folding_ms = _TRACED_PARTS * middle(traced, "fold_dense_ms")
    return {
        "spacing": _TRACED_SPACING_MS,
        "explains": "It could: it is of the same order." if share > 0.25 else "Not at our speed.",
        "characters": number(characters),
        "traced_ns": number(_TRACED_SPACING_MS * 1e6 / characters),
        "pickup_times": ", ".join(f"{milliseconds(t)} ms for {size(n)}" for n, t in times.items()),
        "our_ns": number(times[MB] * 1e6 / characters),
        "of_spacing": percent(share),
        "of_traced_exchange": percent(folding_ms / _TRACED_EXCHANGE_MS),
    }


TASK = Task(
    name="fold",
    changes={"vector": {"anser.fold": "vector"}},
    cases=matrix,
    plot_rows=("rows", "build_keys"),
    rests_on=("fold_by_byte",),
)
