"""Where do filters pay, and what should the gates of Cloudberry's predicate transfer be?"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from statistics import geometric_mean

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import change, listed, number, percent, size, span
from mppsim.bench.report.markdown import escape, table
from mppsim.experiments.decision import gains
from mppsim.experiments.findings import Findings, clusters_in, on
from mppsim.experiments.journal import distinct, grouped, mean_ratio, middle, where
from mppsim.experiments.plots import draw_ratios
from mppsim.experiments.scope import USUAL
from mppsim.experiments.stars import DIMENSION_ROWS, query, stars_and_snowflakes
from mppsim.experiments.suites import ROLES
from mppsim.experiments.task import NO_FILTER, Task
from mppsim.prices.engines import engine_of
from mppsim.settings import Settings

_ANSER, _RPT = "anser4", "cloudberry_rpt"
_ON = {"anser.strategy": _RPT}
_GATES = {
    "selectivity 0.05": {"rpt.forward_max_selectivity": "0.05"},
    "selectivity 0.75": {"rpt.forward_max_selectivity": "0.75"},
    "chains of 1": {"rpt.max_chain_depth": "1"},
    "no cost check": {"rpt.forward_total_cost": "off"},
    "gates open": {"anser.cost_gate": "off"},
}
# The authors' times in ms, under Anser and under an early RPT+, and the reason that they give.
PUBLISHED = {
    95: (667, 1360, "missed exchanges"),
    85: (333, 741, "extra scans"),
    72: (1173, 1721, "a large extra scan"),
    25: (235, 568, "the extra step; a filter in place less"),
    32: (1261, 1848, "a dropped condition; a filter in place less"),
    71: (790, 223, "it reached below a union"),
    46: (776, 245, "small, selective inputs"),
}
_SLOWED = 1.05
_CAUSES = {"scan_ms": "scans", "wait_ms": "exchanges", "filter_ms": "building and probing"}
_BUDGETS_MS = (math.inf, 3000, 1000, 300, 100, 30, 10)  # the loosest first, which wins a tie


def number_of(name: str) -> int:
    """Of a query. It is 0 if the name has none."""
    digits = re.search(r"\d+", name)
    return int(digits[0]) if digits else 0


def figures(findings: Findings) -> dict[str, object]:
    # Each query of Level 3 on each cluster, under Anser and under predicate transfer.
    pairs = list(zip(*(where(findings.queries, variant=n) for n in (_ANSER, _RPT)), strict=True))
    judged = [pair for pair in pairs if not ROLES[pair[0]["suite"]].only_on]
    return {
        "dimensions": listed(list(map(number, DIMENSION_ROWS)), "and"),
        "star": query("star", 2, 1),
        "snowflake": query("snowflake", 2, 1),
        **_where_filters_pay(findings),
        **_fitted_gate(findings),
        **_slowed(judged),
        "exchange_gate": _exchange_gate(judged),
        **_published(pairs),
        "row_costs": _row_costs(findings),
        "pruning": _pruning(findings),
    }


def _pruning(findings: Findings) -> str:
    names = (NO_FILTER.name, _ANSER, _RPT)
    lines = []
    for (case,), rows in grouped(findings.measured, "case").items():
        own = (where(rows, variant=name)[0] for name in names)
        lines.append([case, *(f"{number(r['rows_pruned'])}; {size(r['link_bytes'])}" for r in own)])
    return table(["Rows pruned; bytes on links", *names], lines)


def _where_filters_pay(findings: Findings) -> dict[str, object]:
    rows, panels = on(findings.predicted, USUAL), {}
    for motions, name in product(distinct(rows, "motions"), (_ANSER, _RPT)):
        own = grouped(where(rows, motions=motions, variant=name), "form", "depth")
        panels[f"{name}, {motions}"] = {
            f"{form} of {depth:g}": {f"{r['kept_percent']:g}%": r["to_no_filter"] for r in group}
            for (form, depth), group in own.items()
        }
    title = f"Predicted time against no filter, by the share kept; {USUAL}"
    by_share = grouped(where(findings.predicted, variant=_ANSER), "kept_percent")
    paying = [
        f"{sum(gains(row, 'to_no_filter') for row in group)} of {len(group)} at {kept:g}%"
        for (kept,), group in by_share.items()
    ]
    plot = draw_ratios(findings.directory / "pay.png", title, panels)
    return {"pay_plot": plot, "paying": listed(paying, "and")}


def _fitted_gate(findings: Findings) -> dict[str, object]:
    """Chosen on the odd depths, and scored on the even ones."""
    halves = {
        name: [
            [r for r in where(findings.predicted, variant=name) if r["depth"] % 2 == odd]
            for odd in (1, 0)
        ]
        for name in (NO_FILTER.name, _RPT, *_GATES)
    }
    fitted, scored = ({n: mean_ratio(each[at]) for n, each in halves.items()} for at in (0, 1))
    best = min((_RPT, *_GATES), key=lambda name: round(fitted[name], 2))
    lines = [
        [name, change(fitted[name]), change(scored[name]), change(max(r["ratio"] for r in rows))]
        for name, (_, rows) in halves.items()
    ]
    sentence = "No other setting of the gates is 1% better than the defaults on the odd depths."
    if best != _RPT:
        sentence = (
            f"Of the gates, *{best}* does best on the odd depths. On the even ones, which it was "
            f"not chosen on, it changes the time by {change(scored[best] / scored[_RPT])} "
            "against the defaults."
        )
    return {
        "gates": table(["Against anser4", "Fitted", "Scored", "Worst scored"], lines),
        "gate": sentence,
    }


def _is_slowed(row: Row) -> bool:
    return bool(row["ratio"] > _SLOWED)


def _cause(before: Row, after: Row) -> str:
    """The part of the critical path that changes most, the way that the whole does."""
    more = {words: after[part] - before[part] for part, words in _CAUSES.items()}
    more["joins and motions"] = after["ms"] - before["ms"] - sum(more.values())
    cause = (max if after["ratio"] >= 1 else min)(more, key=more.__getitem__)
    if cause == "scans" and after["ratio"] >= 1:
        return "extra scans" if _extra_share(before, after) > 0 else "scans that wait for a filter"
    return cause


def _extra_share(before: Row, after: Row) -> float:
    return float(after["rows_scanned"] / max(before["rows_scanned"], 1) - 1)


def _slowed(judged: Sequence[tuple[Row, Row]]) -> dict[str, object]:
    usual = [pair for pair in judged if on(pair[:1], USUAL)]
    slowed = sorted((p for p in usual if _is_slowed(p[1])), key=lambda p: -p[1]["ratio"])
    lines = [
        [
            f"{ROLES[after['suite']].title} {escape(after['query'])}",
            _cause(before, after),
            *map(number, (after["ms"] / after["to_no_filter"], before["ms"], after["ms"])),
            f"{change(after['ratio'])} ({change(after['low'])} to {change(after['high'])})",
            percent(_extra_share(before, after)),
            *(f"{before[n]:g} to {after[n]:g}" for n in ("filters_in_place", "filters_used")),
        ]
        for before, after in slowed
    ]
    headings = ["Query", "Loses most in", "No filter, ms", _ANSER, _RPT, "Change (range)"]
    headings += ["More rows scanned", "Filters in place", "All filters"]
    transferred = [after for _, after in judged]
    clusters, counts = clusters_in(transferred), []
    for (suite,), rows in grouped(transferred, "suite").items():
        groups = (on(rows, cluster) for cluster in clusters)
        cells = (f"{sum(map(_is_slowed, own))}, {sum(map(gains, own))}" for own in groups)
        counts.append([ROLES[suite].title, *cells])
    causes = [f"{c} ({n})" for c, n in Counter(_cause(*pair) for pair in slowed).most_common()]
    summary = f"On {USUAL} it slows {len(slowed)} of {len(usual)} queries by over 5%"
    summary += f" and speeds up {sum(gains(after) for _, after in usual)}"
    if causes:
        summary += f". The slower ones lose most in {listed(causes, 'and')}"
    if backward := sum(_extra_share(*pair) <= 0 for pair in slowed):
        summary += f". {backward} of them have no extra scan, and so lose in the backward pass"
    return {
        "slowed_summary": summary + ".",
        "slowed": table(headings, lines, 2) if lines else "None.",
        "slowed_counts": table(["Slower, faster", *map(str, clusters)], counts),
    }


def _exchange_gate(pairs: Sequence[tuple[Row, Row]]) -> str:
    """A refused query keeps Anser's plan. Chosen on the odd queries, scored on the even ones."""

    def ratios(limit: float, odd: int) -> list[float]:
        own = [pair for pair in pairs if number_of(pair[0]["query"]) % 2 == odd]
        added = [(b["exchange_ms"] - a["exchange_ms"], b["ratio"]) for a, b in own]
        return [ratio if ms <= limit else 1.0 for ms, ratio in added] or [1.0]

    best = min(_BUDGETS_MS, key=lambda limit: round(geometric_mean(ratios(limit, 1)), 2))
    if best == math.inf:
        return "A tighter budget for its exchanges would not gain 1% on the suites."
    gated, plain = ratios(best, 0), ratios(math.inf, 0)
    return (
        f"On the suites' odd-numbered queries it is best to refuse a plan whose exchanges take "
        f"over {best:g} ms more than Anser's. On the even-numbered ones that takes the change "
        f"from {change(geometric_mean(plain))} to {change(geometric_mean(gated))}, and the worst "
        f"from {change(max(plain))} to {change(max(gated))}."
    )


def _published(pairs: Sequence[tuple[Row, Row]]) -> dict[str, object]:
    lines, agreeing = [], 0
    for before, after in pairs:
        if after["suite"] == "published" and (known := PUBLISHED.get(number_of(after["query"]))):
            theirs = known[1] / known[0]
            agreeing += _is_slowed(after) if theirs > 1 else gains(after)
            times = after["ms"] / after["to_no_filter"], before["ms"], after["ms"]
            cause = _cause(before, after) if abs(after["ratio"] - 1) > 0.005 else "-"
            words = [escape(after["query"]), known[2], cause]
            lines.append(
                [*words, *known[:2], change(theirs), *map(number, times), change(after["ratio"])]
            )
    headings = ["Query", "Their reason", "Our largest change", "Their Anser", "Their RPT+"]
    headings += ["Change", "Our no filter", _ANSER, _RPT, "Change"]
    return {"published": table(headings, lines, 3), "agreeing": f"{agreeing} of {len(lines)}"}


def _row_costs(findings: Findings) -> str:
    engine, defaults = engine_of(findings.record.scope.engine), Settings()
    ours = {
        "rpt.cost_scan_row": ("scan_row", "scan_output"),
        "rpt.cost_build_row": ("collect_key", "add_key"),
        "rpt.cost_probe_row": ("probe_bloom",),
    }
    costs = {name: number(sum(engine.prices[p].ns for p in parts)) for name, parts in ours.items()}
    savings = [
        {"ns": 1e6 * r["ms"] * (1 / r["to_no_filter"] - 1) * r["segments"] / r["rows_pruned"], **r}
        for r in where(findings.predicted, variant=_ANSER)
        if r["rows_pruned"] and gains(r, "to_no_filter")
    ]
    medians = [middle(rows, "ns") for rows in grouped(savings, "motions", "gbit").values()]
    costs["rpt.cost_downstream_row"] = span(medians, number)
    lines = [[f"`{n}`", number(1e6 * float(defaults.value(n))), ns] for n, ns in costs.items()]
    return table(["ns a row", "Their guess", "By the price list"], lines)


TASK = Task(
    name="transfer",
    baseline=_ANSER,
    base={"anser.strategy": _ANSER},
    changes={_RPT: _ON},
    aids={name: _ON | gate for name, gate in _GATES.items()},
    under_added=_ON,
    cases=stars_and_snowflakes,
    plot_rows=("motions", "form", "kept_percent"),
    suites=tuple(ROLES),
    moves_filters=True,
)
