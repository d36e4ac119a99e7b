"""Timings as a table that grows while the benchmark runs, a summary, and CSV."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from mppsim.bench.timing import Timing


def format_ms(milliseconds: float) -> str:
    return f"{milliseconds:.{2 if milliseconds < 10 else 1 if milliseconds < 1000 else 0}f}"


def format_spread(times: Sequence[float]) -> str:
    return f"{format_ms(min(times))}-{format_ms(max(times))}"


def format_bytes(size: float) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= factor:
            return f"{size / factor:.1f} {unit}"
    return f"{size:.0f} B"


# The heading and the format of each counter. CSV has cpu_ms too.
_COUNTERS: dict[str, tuple[str, Callable[[float], str]]] = {
    "planning_ms": ("planning", format_ms),
    "link_bytes": ("on links", format_bytes),
    "filter_bytes": ("filters", format_bytes),
    "exchange_ms": ("exchange", format_ms),
}
_CSV_COUNTERS = (*_COUNTERS, "cpu_ms", "rows_pruned", "wait_ms")
_HEADINGS = ("median", "min-max", "ratio", "first", *(name for name, _ in _COUNTERS.values()))
_WIDTHS = (8, 13, 6, 8, 8, 8, 8, 8)


@dataclass(frozen=True)
class Case:
    name: str
    timings: Sequence[Timing]
    facts: Mapping[str, object]  # more columns for the CSV
    injected: frozenset[str]  # the contenders that are known to plan a runtime filter for it


@dataclass(frozen=True)
class Workload:
    """What a written report says was run."""

    name: str
    ddl: str
    rows: Mapping[str, str]  # of each table
    oracle: str
    settings: Mapping[str, str]  # the benchmark's own
    is_suite: bool
    scale: float | None = None


class Report:
    """Each ratio is a median over that of the first contender."""

    def __init__(
        self, workload: Workload, case_names: Sequence[str], contender_names: Sequence[str]
    ) -> None:
        self.workload = workload
        self.cases: list[Case] = []
        self._case_width = max(map(len, case_names))
        self._name_width = max(map(len, contender_names))

    def add(self, case: Case) -> None:
        if not self.cases:
            self._print_line("", "", _HEADINGS)
        self.cases.append(case)
        for timing in case.timings:
            label = case.name if timing is case.timings[0] else ""
            self._print_line(label, timing.contender.name, _figures(timing, case.timings[0]))

    def _print_line(self, case: str, name: str, figures: Sequence[str]) -> None:
        cells = [figure.rjust(width) for figure, width in zip(figures, _WIDTHS, strict=False)]
        line = "  ".join([case.ljust(self._case_width), name.ljust(self._name_width), *cells])
        print(line.rstrip(), flush=True)

    def failures(self) -> list[str]:
        """The cases that a server failed or got wrong."""
        return [
            case.name
            for case in self.cases
            if any(timing.failure and not timing.contender.is_peer for timing in case.timings)
        ]

    def print_summary(self) -> None:
        print()
        columns = list(zip(*(case.timings for case in self.cases), strict=True))
        for column in columns:
            _print_totals(column, self._name_width)
        ours = [column for column in columns if not column[0].contender.is_peer]
        peers = [column for column in columns if column[0].contender.is_peer]
        for column in columns[1:]:
            self._print_ratios(column[0].contender.name, column, columns[0])
        if len(peers) > 1:
            fastest = [
                min(row, key=lambda timing: float("inf") if timing.failure else timing.median_ms)
                for row in zip(*peers, strict=True)
            ]
            for column in ours:
                self._print_ratios("Fastest peer", fastest, column)

    def _print_ratios(self, name: str, timings: Sequence[Timing], bases: Sequence[Timing]) -> None:
        ratios = sorted(
            (timing.median_ms / base.median_ms, case.name)
            for case, timing, base in zip(self.cases, timings, bases, strict=True)
            if not (timing.failure or base.failure)
        )
        if ratios:
            mean = geometric_mean(ratio for ratio, _ in ratios)
            ends = [f"{ratio:.2f} ({case})" for ratio, case in (ratios[0], ratios[-1])]
            print(
                f"{name} / {bases[0].contender.name}: geometric mean {mean:.2f} "
                f"of {len(ratios)}, from {ends[0]} to {ends[1]}"
            )

    def csv_rows(self) -> list[dict[str, object]]:
        return [
            {"case": case.name, **case.facts, "contender": t.contender.name, **timing_columns(t)}
            for case in self.cases
            for t in case.timings
        ]


def _figures(timing: Timing, base: Timing) -> list[str]:
    if timing.failure:
        return [f"FAILED: {timing.failure}"]
    counters = [
        "" if (value := timing.counter(name)) is None else format(value)
        for name, (_, format) in _COUNTERS.items()
    ]
    return [
        format_ms(timing.median_ms),
        format_spread(timing.warm_ms),
        "" if base.failure else f"{timing.median_ms / base.median_ms:.2f}",
        format_ms(timing.first_ms),
        *counters,
    ]


def _print_totals(timings: Sequence[Timing], name_width: int) -> None:
    good = [timing for timing in timings if not timing.failure]
    parts = [f"{len(good)} of {len(timings)} ran"]
    if good:
        medians = [timing.median_ms for timing in good]
        parts.append(f"geometric mean {format_ms(geometric_mean(medians))} ms")
        parts.append(f"total {format_ms(sum(medians))} ms")
    if good and good[0].counter("planning_ms") is not None:
        planning = sorted(timing.counter("planning_ms") or 0 for timing in good)
        parts.append(
            f"planning {format_ms(planning[len(planning) // 2])} ms at the median "
            f"and {format_ms(planning[-1])} at worst"
        )
        parts.append(f"{format_bytes(sum(t.counter('link_bytes') or 0 for t in good))} on links")
    print(f"{timings[0].contender.name:<{name_width}}  {'; '.join(parts)}")


def timing_columns(timing: Timing) -> dict[str, object]:
    ran = bool(timing.warm_ms)
    return {
        "median_ms": round(timing.median_ms, 3) if ran else None,
        "first_ms": round(timing.first_ms, 3) if ran else None,
        "runs_ms": " ".join(f"{milliseconds:.3f}" for milliseconds in timing.warm_ms),
        **{name: timing.counter(name) for name in _CSV_COUNTERS},
        "failure": timing.failure,
    }
