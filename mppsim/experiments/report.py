"""A task's report, in its authors' format. Every figure and the verdict come from the journals."""

from collections.abc import Sequence
from pathlib import Path

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import change, listed, number, size, with_spread
from mppsim.bench.report.markdown import SPREAD_NOTE, escape, report_page, table
from mppsim.bench.report.verdict import LEAST_SCALE, Comparison
from mppsim.experiments import verdicts
from mppsim.experiments.decision import gains, regresses
from mppsim.experiments.findings import Findings, clusters_in, on
from mppsim.experiments.journal import distinct, grouped, mean_ratio, where
from mppsim.experiments.measuring import times_of
from mppsim.experiments.plots import draw_ratios
from mppsim.experiments.scope import USUAL
from mppsim.experiments.suites import ROLES
from mppsim.experiments.task import NO_FILTER
from mppsim.experiments.tasks import MODULES
from mppsim.experiments.template import fill, rewrap


def report_path(findings: Findings) -> Path:
    return findings.directory.with_suffix(".md")


def write_report(findings: Findings) -> None:
    task, common = findings.task, _figures(findings)
    common |= fill("cells.md", common)
    own = fill(f"tasks/{task.name}.md", {**common, **MODULES[task.name].figures(findings)})
    text = {heading: rewrap(body) for heading, body in fill("report.md", common | own).items()}
    sections = {heading: [body] for heading, body in text.items()}
    page = report_page(task.name.capitalize(), text["Opening"], sections)
    report_path(findings).write_text(page, "utf-8")


def _figures(findings: Findings) -> dict[str, object]:
    task, scope = findings.task, findings.record.scope
    files = [f"{task.name}/{path.name}" for path in sorted(findings.directory.glob("*.csv"))]
    files += map(findings.counted_file, task.suites)
    return {
        "headline": verdicts.headline(findings),
        "standing": verdicts.standing(findings),
        "not_filtering": verdicts.by_not_filtering(findings.winner),
        "reason": verdicts.reason(findings.winner),
        "settling": verdicts.what_would_settle_it(findings),
        "caveat": _caveat(findings),
        "baseline": task.baseline,
        "winner": findings.winner.name,
        "usual": USUAL,
        "environment": _environment(findings),
        "probe_rows": number(scope.probe_rows),
        "target_rows": number(scope.target_rows),
        "build_keys": listed(list(map(number, scope.build_keys)), "or"),
        "matches": listed([f"{match:g}%" for match in scope.matches], "or"),
        "runs": scope.runs,
        "spread_note": SPREAD_NOTE,
        "raw_files": ", ".join(f"[{Path(file).name}]({file})" for file in files),
        "false_negatives": number(sum(abs(row["false_negatives"]) for row in findings.measured)),
        "times_here": _times_here(findings),
        "suites_here": _suites_here(findings),
        "candidates": _candidates(findings),
        "by_cluster": _cluster_table(findings, findings.predicted),
        "changes_plot": _changes_plot(findings),
        "suites": _suites(findings),
    }


def _caveat(findings: Findings) -> str:
    if findings.record.scope.is_quick:
        return "This is the quick form, which tests the harness. Its verdict is no evidence."
    if (scale := findings.scale("tpcds")) < LEAST_SCALE:
        return f"It is provisional: TPC-DS ran at scale {scale:g}, and not {LEAST_SCALE}."
    return ""


def _environment(findings: Findings) -> str:
    record, task = findings.record, findings.task
    link = f"{escape(record.scope.link)}, emulated" if record.scope.link else "not throttled"
    hosts = f"each a host of its own; {link}"
    if record.ray_nodes:
        hosts = f"on {record.ray_nodes} Ray nodes and their own network"
    shapes = dict.fromkeys(f"{c.segments:,} segments on {c.hosts} hosts" for c in task.clusters)
    changes = {f"{task.baseline}, the baseline": task.base, **task.candidates, **task.aids}
    facts = {
        "Begun": str(record.begun),
        **{label: escape(text) for label, text in record.environment.items()},
        "Measured on": f"mppsim: a coordinator and {record.segments} segments, {hosts}",
        "Predicted for": f"{escape(record.scope.engine)}: {listed(list(shapes), 'and')}, with "
        "enough cores; each at 1 Gbit with a delay of 1 ms, and at 10 Gbit with 0.1 ms",
        **{
            label: ", ".join(f"`{name}={value}`" for name, value in settings.items())
            for label, settings in changes.items()
        },
    }
    return table(["", ""], facts.items(), labels=2)


def _times_here(findings: Findings) -> str:
    lines, rows, task = [], findings.measured, findings.task
    names = [name for name in distinct(rows, "variant") if name not in task.aids]
    for (case, times), group in grouped(rows, "case", "underestimate").items():
        own = {
            r["variant"]: times_of(r)
            for r in where(rows, case=case, variant=NO_FILTER.name) + group
        }
        cells = [
            with_spread(own[name])
            + f" {Comparison('', own[task.baseline], own[name]).change}" * (name != task.baseline)
            for name in names
        ]
        lines.append([case + f", {times:g}x the estimate" * (times > 1), *cells])
    return table(["Case", *names], lines)


def _suites_here(findings: Findings) -> str:
    lines, task = [], findings.task
    for suite in (key for key in task.suites if not ROLES[key].only_on):
        title = f"[{findings.schema(suite)}]({findings.counted_file(suite)[:-4]}-tables.csv)"
        for (name,), own in grouped(findings.counted[suite], "variant").items():
            pruned, sent = (sum(row[n] for row in own) for n in ("rows_pruned", "wire_bytes"))
            wrong = len(own) - len(where(own, wrong_answer=""))
            lines.append([title, name, len(own), number(pruned), size(sent), wrong])
    headings = ["Suite", "Run", "Queries", "Rows pruned", "Filter bytes", "Wrong answers"]
    return table(headings, lines, 2)


def _candidates(findings: Findings) -> str:
    lines, task = [], findings.task
    for each in (*map(findings.judge, (NO_FILTER.name, task.baseline)), *findings.candidates):
        name, classes = each.name, each.classes
        word = each.decision.word if name in task.candidates else ""
        ratios = sorted(row["ratio"] for row in classes)
        faster, slower = (sum(map(test, classes)) for test in (gains, regresses))
        paying = sum(gains(row, "to_no_filter") for row in classes)
        counts = [_count(faster, ratios[0]), _count(slower, ratios[-1]), paying]
        lines.append([name, word, len(classes), change(mean_ratio(classes)), *counts])
    headings = ["Variant", "By the rule", "Classes", "Change"]
    return table([*headings, "5% faster (best)", "2% slower (worst)", "Beats no filter"], lines, 2)


def _count(classes: int, extreme: float) -> str:
    return f"{classes} ({change(extreme)})" if classes else "0"


def _cluster_table(findings: Findings, rows: Sequence[Row]) -> str:
    """The baseline's time, and every other variant's change from it, as geometric means."""
    task, clusters, lines = findings.task, clusters_in(rows), []
    for (name,), own in grouped(rows, "variant").items():
        groups = [on(own, cluster) for cluster in clusters]
        if name == task.baseline:
            lines.append([name, *(f"{number(mean_ratio(group, 'ms'))} ms" for group in groups)])
        elif name not in task.aids:
            lines.append([name, *(change(mean_ratio(group)) for group in groups)])
    return table(["Variant", *map(str, clusters)], lines)


def _suites(findings: Findings) -> str:
    blocks, winner, is_whole = [], findings.winner.name, not findings.record.scope.suite_queries
    for suite in (key for key in distinct(findings.queries, "suite") if not ROLES[key].only_on):
        rows = where(findings.injected, suite=suite)
        own = sorted(on(where(rows, variant=winner), USUAL), key=lambda r: r["ratio"])
        injected, total = (len(distinct(each, "case")) for each in (rows, findings.counted[suite]))
        text = (
            f"**{ROLES[suite].title}** ({findings.schema(suite)}): {injected} of {total} "
            f"queries have a filter and are priced{'; the others do not change' * is_whole}."
        )
        if own and is_whole and own[0]["ratio"] < own[-1]["ratio"]:
            best, worst = (
                f"{escape(r['query'])} ({change(r['ratio'])})" for r in (own[0], own[-1])
            )
            overall = change(mean_ratio(own) ** (len(own) / total))
            text += (
                f" On {USUAL}, {winner} does best on {best} and worst on {worst}, and "
                f"changes the geometric mean of all by {overall}."
            )
        blocks += [text, _cluster_table(findings, rows) if rows else ""]
    return "\n\n".join(blocks)


def _changes_plot(findings: Findings) -> str:
    factors, winner = findings.task.plot_rows, findings.winner.name
    groups = {}
    for values, rows in grouped(where(findings.predicted, variant=winner), *factors).items():
        words = (verdicts.FACTOR_WORDS[f][1](v) for f, v in zip(factors, values, strict=True))
        groups[", ".join(words)] = rows
    groups |= {t: rows for (t,), rows in grouped(findings.suite_classes(winner), "case").items()}
    panels = {
        f"against {other}": {
            label: {
                "{:,} seg.\n{} Gbit".format(*cluster): mean_ratio(on(rows, cluster), column)
                for cluster in findings.task.clusters
            }
            for label, rows in groups.items()
        }
        for other, column in ((findings.task.baseline, "ratio"), (NO_FILTER.name, "to_no_filter"))
    }
    title = f"Predicted time of {winner}, by {', '.join(factors).replace('_', ' ')} and cluster"
    return draw_ratios(findings.directory / "changes.png", title, panels)
