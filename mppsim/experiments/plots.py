"""The figures of the reports. Each function saves one and returns the Markdown that shows it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator

from mppsim.experiments.findings import Findings, Pair
from mppsim.experiments.joins import link_word

Lines = Mapping[str, Sequence[tuple[float, float]]]

_MARKERS = "osD^vPX*"
_FULL_COLOUR = 1.5  # the base 2 logarithm of a ratio


def draw_lines(path: Path, panels: Mapping[str, Lines], x_label: str, y_label: str) -> str:
    """On logarithmic axes, so points at zero are left out."""
    figure = Figure(figsize=(2 + 4.5 * len(panels), 3.8), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, lines) in zip(row, panels.items(), strict=True):
        axes.set(xscale="log", yscale="log", title=title, xlabel=x_label)
        for marker, (label, points) in zip(_MARKERS, lines.items(), strict=False):
            xs, ys = np.where(np.array(points) > 0, points, np.nan).T
            axes.plot(xs, ys, marker=marker, label=label, fillstyle="none")
        ticks = sorted({x for points in lines.values() for x, _ in points if x > 0})
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_xticks([], minor=True)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_formatter(FuncFormatter(lambda *_: ""))
        axes.grid(alpha=0.3, which="both")
    bottom, top = row[0].get_ylim()
    row[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if top < 1000 * bottom else (1,)))
    row[0].set_ylabel(y_label)
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside right upper")
    return _save(figure, path, f"{y_label} against {x_label}")


def draw_bars(path: Path, labels: Sequence[str], groups: Mapping[str, Sequence[float]]) -> str:
    """A histogram of each group, in percent of it."""
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(groups)
    for number, (name, counts) in enumerate(groups.items()):
        places = np.arange(len(labels)) + width * (number - (len(groups) - 1) / 2)
        shares = 100 * np.array(counts) / max(sum(counts), 1)
        axes.bar_label(axes.bar(places, shares, width, label=name), [f"{n:g}" for n in counts])
    axes.set_xticks(range(len(labels)), labels)
    axes.set(xlabel="Bits set", ylabel="% of filters (their count above)")
    axes.margins(y=0.12)
    axes.legend()
    return _save(figure, path, "Histogram of density")


def draw_changes(findings: Findings) -> str:
    """Every class of Level 2: a panel for each shape and link, a column for each candidate."""
    panels: dict[str, dict[str, list[Pair]]] = {}
    is_varied = len(findings.task.underestimates) > 1
    for name in findings.task.candidates:
        for pair in findings.pairs(name):
            row = pair.variant
            title = f"{row['shape']} shape, {link_word(row['link'])}"
            column = f"{name}, {row['underestimate']:g}x" if is_varied else name
            panels.setdefault(title, {}).setdefault(column, []).append(pair)
    columns = next(iter(panels.values()))
    cells, across = len(next(iter(columns.values()))), min(len(panels), 2)
    down = len(panels) // across
    size = (2 + across * max(0.5 * len(columns), 2.6), 0.4 + down * (1.3 + 0.22 * cells))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(down, across, sharey=True, squeeze=False)
    for axes, (title, pairs) in zip(grid.flat, panels.items(), strict=True):
        _draw_panel(axes, title, pairs)
    figure.suptitle("Query time against classic, %. Grey: within the spread.", fontsize=10)
    return _save(figure, findings.directory / "changes.png", "Change in query time in each class")


def _draw_panel(axes: Axes, title: str, columns: Mapping[str, Sequence[Pair]]) -> None:
    rows = list(zip(*columns.values(), strict=True))
    colours = [[np.log2(p.times.ratio) * p.times.is_measurable for p in row] for row in rows]
    axes.imshow(colours, cmap="RdBu_r", vmin=-_FULL_COLOUR, vmax=_FULL_COLOUR, aspect="auto")
    for y, row in enumerate(rows):
        for x, pair in enumerate(row):
            ink = "white" if abs(colours[y][x]) > 0.6 * _FULL_COLOUR else "black"
            change = f"{round(100 * (pair.times.ratio - 1)):+d}".replace("+0", "0")
            colour = ink if pair.times.is_measurable else "0.6"
            axes.text(x, y, change, ha="center", va="center", fontsize=8, color=colour)
    axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right", fontsize=8)
    axes.set_yticks(range(len(rows)), [row[0].variant["cell"] for row in rows], fontsize=8)
    axes.set_title(title, fontsize=10)


def _save(figure: Figure, path: Path, description: str) -> str:
    figure.savefig(path, dpi=100)
    return f"![{description}]({path.parent.name}/{path.name})"
