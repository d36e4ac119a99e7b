"""How should a part be made into the text of a NOTIFY?"""

from functools import partial
from itertools import product

import numpy as np

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import change, milliseconds, number, percent, size
from mppsim.bench.report.markdown import table
from mppsim.experiments.cells import matrix
from mppsim.experiments.findings import Findings
from mppsim.experiments.journal import distinct, grouped, middle, spread, where
from mppsim.experiments.lab import Lab
from mppsim.experiments.plots import draw_bars, draw_lines
from mppsim.experiments.suites import SPARSE
from mppsim.experiments.task import CLASSIC, Task

_CANDIDATES = {name: {"anser.framing": name} for name in ("cobs", "sparse_cobs", "zstd_cobs")}
_FRAMINGS = ("base64", *_CANDIDATES)
_DENSITIES = (0.001, 0.01, 0.1, 1, 10, 50)  # percent; Anser's authors ask for the last three
_SPARSE_DENSITY = 0.001  # above it, hardly a block of 4,096 bits is empty
_BIN_EDGES = (0.0001, 0.001, 0.01, 0.1, 0.4)
_BIN_NAMES = ("under 0.01%", "to 0.1%", "to 1%", "to 10%", "to 40%", "over 40%")


def study(lab: Lab) -> None:
    for count, density in product(lab.scope.bitset_bytes[:2], _DENSITIES):
        framings = {name: partial(_frame, lab, count, density, name) for name in _FRAMINGS}
        lab.repeat(lab.journal(TASK.name, "frames"), f"{size(count)} at {density:g}%", framings)


def _frame(lab: Lab, count: int, density: float, framing: str) -> Row:
    measured = lab.select(f"anser_test_bench_frame({count}, {density}, '{framing}')", CLASSIC)
    return {"bytes": count, "density_percent": density, **measured}


def figures(findings: Findings) -> dict[str, object]:
    frames = findings.rows("frames")
    smallest = where(frames, bytes=min(distinct(frames, "bytes")))

    def sent(framing: str, density: float) -> str:
        row = where(smallest, variant=framing, density_percent=density)[0]
        return percent(row["wire_bytes"] / row["bytes"])

    return {
        "exchanged": _exchanged(findings),
        "sparse_on_suite": _sparse_on_suite(findings),
        **_histogram(findings),
        "wire_bytes": _wire_bytes(frames),
        "wire_bytes_plot": _wire_bytes_plot(findings, smallest),
        "cpu": _cpu(frames),
        "sparse_at_hundredth": sent("sparse_cobs", 0.01),
        "sparse_at_tenth": sent("sparse_cobs", 0.1),
        "sparse_at_1": sent("sparse_cobs", 1),
        **{f"zstd_at_{density}": sent("zstd_cobs", density) for density in (1, 10, 50)},
        **{f"repays_at_{d}": _repaying_rate(where(smallest, density_percent=d)) for d in (1, 10)},
    }


def _exchanged(findings: Findings) -> str:
    names = distinct(findings.measured, "variant")
    lines = [
        [number(keys), *(size(middle(where(rows, variant=name), "wire_bytes")) for name in names)]
        for (keys,), rows in grouped(findings.measured, "build_keys").items()
    ]
    return table(["Keys", *names], lines)


def _densities(runs: list[Row]) -> list[float]:
    """Of all their filters."""
    return [float(text) for row in runs for text in row["densities"].split()]


def _sparse_on_suite(findings: Findings) -> str:
    runs = [where(findings.counted["tpcds"], variant=n) for n in (findings.task.baseline, SPARSE)]
    before, after = (sum(row["wire_bytes"] for row in rows) for rows in runs)
    densities = _densities(runs[0])
    if not before:
        return "No query of the suite has a filter."
    return (
        f"On TPC-DS, {sum(d < _SPARSE_DENSITY for d in densities)} of {len(densities)} filters "
        f"have under {percent(_SPARSE_DENSITY)} of their bits set, and block-sparse framing "
        f"changes the measured bytes of all exchanges by {change(after / before)}."
    )


def _histogram(findings: Findings) -> dict[str, str]:
    groups = {}
    for name, rows in (("Level 2", findings.measured), ("TPC-DS", findings.counted["tpcds"])):
        if densities := _densities(where(rows, variant=findings.task.baseline)):
            bins = np.searchsorted(_BIN_EDGES, densities)
            groups[name] = np.bincount(bins, minlength=len(_BIN_NAMES)).tolist()
    lines = [[name, *counts] for name, counts in groups.items()]
    return {
        "histogram": table(["Filters", *_BIN_NAMES], lines),
        "histogram_plot": draw_bars(findings.directory / "density.png", _BIN_NAMES, groups),
    }


def _wire_bytes(frames: list[Row]) -> str:
    lines = []
    for case in distinct(frames, "case"):
        base, *others = (where(frames, case=case, variant=n)[0]["wire_bytes"] for n in _FRAMINGS)
        lines.append([case, size(base), *(f"{size(n)} ({change(n / base)})" for n in others)])
    return table(["Bitset", *_FRAMINGS], lines)


def _wire_bytes_plot(findings: Findings, frames: list[Row]) -> str:
    curves = {
        name: [
            (row["density_percent"], 100 * row["wire_bytes"] / row["bytes"])
            for row in where(frames, variant=name, run=1)
        ]
        for name in _FRAMINGS
    }
    panels = {f"A bitset of {size(frames[0]['bytes'])}": curves}
    return draw_lines(findings.directory / "bytes.png", panels, "Bits set, %", "Sent, % of it")


def _cpu(frames: list[Row]) -> str:
    shown = [row for row in frames if not _DENSITIES[0] < row["density_percent"] < 1]
    lines = []
    for case, name in product(distinct(shown, "case"), _FRAMINGS):
        rows = where(shown, case=case, variant=name)
        ratio = middle(rows, "ms") / middle(where(shown, case=case, variant="base64"), "ms")
        from_dense = middle(rows, "decode_ms") + middle(rows, "fold_dense_ms")
        steps = (middle(rows, "encode_ms"), middle(rows, "fold_wire_ms"), from_dense)
        lines.append([case, name, spread(rows, "ms"), change(ratio), *map(milliseconds, steps)])
    headings = ["Bitset", "Framing", "All", "Change", "Encode", "Fold from wire", "Fold from dense"]
    return table(headings, lines, 2)


def _repaying_rate(frames: list[Row]) -> str:
    """The link rate below which zstd saves more time in sending than it takes."""
    plain, packed = (where(frames, variant=name) for name in ("cobs", "zstd_cobs"))
    saved_bits = 8 * (plain[0]["wire_bytes"] - packed[0]["wire_bytes"])
    extra_ms = middle(packed, "ms") - middle(plain, "ms")
    return f"below {saved_bits / extra_ms / 1e6:.1f} Gbit" if extra_ms > 0 else "at any rate"


TASK = Task(
    name="framing",
    setting="anser.framing",
    changes=_CANDIDATES,
    cases=matrix,
    plot_rows=("rows", "build_keys"),
    rests_on=("zstd_pack_byte", "zstd_unpack_byte", "sparse_pack_byte"),
)
