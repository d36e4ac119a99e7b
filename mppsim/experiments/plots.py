"""The figures of the reports. Each function saves one and returns the Markdown that shows it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator

from mppsim.bench.report.figures import change

Lines = Mapping[str, Sequence[tuple[float, float]]]
Ratios = Mapping[str, Mapping[str, float]]  # by row, then by column

_MARKERS = "osD^vPX*"
_FULL_COLOUR = 1.5  # the base 2 logarithm of a ratio


def draw_lines(path: Path, panels: Mapping[str, Lines], x_label: str, y_label: str) -> str:
    """On logarithmic axes, so points at zero are left out."""
    figure = Figure(figsize=(2 + 3.6 * len(panels), 3.8), layout="constrained")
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


def draw_ratios(path: Path, title: str, panels: Mapping[str, Ratios]) -> str:
    """Tables in colour, two abreast: blue is faster and red slower."""
    first = next(iter(panels.values()))
    columns, down = len(next(iter(first.values()))), -(-len(panels) // 2)
    size = (2.6 + 2 * 0.62 * columns, 0.5 + down * (0.9 + 0.24 * len(first)))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(down, 2, sharey=True, squeeze=False)
    for axes, (name, ratios) in zip(grid.flat, panels.items(), strict=False):
        _draw_panel(axes, name, ratios)
    figure.suptitle(title, fontsize=11)
    return _save(figure, path, title)


def _draw_panel(axes: Axes, title: str, ratios: Ratios) -> None:
    values = np.array([list(row.values()) for row in ratios.values()])
    colours = np.log2(values)
    axes.imshow(colours, cmap="RdBu_r", vmin=-_FULL_COLOUR, vmax=_FULL_COLOUR, aspect="auto")
    for (y, x), ratio in np.ndenumerate(values):
        ink = "white" if abs(colours[y, x]) > 0.6 * _FULL_COLOUR else "black"
        axes.text(x, y, change(float(ratio)), ha="center", va="center", fontsize=8, color=ink)
    axes.set_xticks(range(values.shape[1]), next(iter(ratios.values())), fontsize=8)
    axes.set_yticks(range(len(ratios)), ratios, fontsize=8)
    axes.set_title(title, fontsize=10)


def _save(figure: Figure, path: Path, description: str) -> str:
    figure.savefig(path, dpi=100)
    return f"![{description}]({path.parent.name}/{path.name})"
