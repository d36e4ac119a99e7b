"""A task's report, in the source's format. Every figure and the verdict come from the journals."""

from pathlib import Path
from statistics import geometric_mean

from mppsim.bench.report.figures import number, percent
from mppsim.bench.report.markdown import SPREAD_NOTE, code_block, escape, report_page, table
from mppsim.bench.report.suite_tables import totals
from mppsim.bench.report.verdict import LEAST_GAIN, LEAST_SCALE, MOST_LOSS, Comparison
from mppsim.bench.workloads.join_cells import Cell, side_ddl
from mppsim.experiments.appendices import class_table, every_cell, every_query, suite_comparisons
from mppsim.experiments.findings import CONFIRMATION, REJECT, Findings, decide
from mppsim.experiments.joins import QUERY, SIDES_AS_WRITTEN, link_word
from mppsim.experiments.journal import distinct, where
from mppsim.experiments.plots import draw_changes
from mppsim.experiments.scope import Scope
from mppsim.experiments.task import BASELINE, CLASSIC
from mppsim.experiments.tasks import MODULES
from mppsim.experiments.template import fill, rewrap
from mppsim.experiments.tpcds import TABLES_FILE

_FACTOR_WORDS = {
    "build_keys": "the build side has {} keys",
    "link": "the link is {}",
    "shape": "the shape is {}",
    "match_percent": "{} percent of the keys match",
}
_RESOURCE_WORDS = {"wire_bytes": "the filters' bytes on the wire", "fold_ms": "the time of folding"}


def report_path(findings: Findings) -> Path:
    return findings.directory.with_suffix(".md")


def write_report(findings: Findings) -> None:
    task, common = findings.task, _figures(findings)
    own = fill(f"tasks/{task.name}.md", {**common, **MODULES[task.name].figures(findings)})
    text = {heading: rewrap(body) for heading, body in fill("report.md", common | own).items()}
    sections = {heading: [body] for heading, body in text.items()}
    pages = {
        report_path(findings): report_page(task.name.capitalize(), text["Opening"], sections),
        findings.directory / "cells.md": every_cell(findings) + "\n",
    }
    if findings.suite:
        pages[findings.directory / "tpcds.md"] = every_query(findings) + "\n"
    for path, page in pages.items():
        path.write_text(page, "utf-8")


def _figures(findings: Findings) -> dict[str, object]:
    record, scope, name = findings.record, findings.record.scope, findings.task.name
    raw_files = sorted(path.name for path in findings.directory.glob("*.csv"))
    suite_runs = f" ({scope.suite_runs} at Level 3)" if findings.suite else ""
    return {
        "name": name,
        "headline": headline(findings),
        "against_what": _against_what(findings),
        "standing": _standing(findings),
        "environment": _environment(findings),
        "keys": " and ".join(scope.keys),
        "probe_rows": number(scope.probe_rows),
        "build_keys": " or ".join(map(number, scope.build_keys)),
        "matches": " or ".join(f"{match:g}%" for match in scope.matches),
        "statements": _statements(scope),
        "suite_setup": _suite_setup(findings) if findings.suite else "",
        "runs": f"{scope.runs} more times{suite_runs}",
        "confirming_rows": number(scope.confirming_rows),
        "spread_note": SPREAD_NOTE,
        "raw_files": ", ".join(f"[{file}]({name}/{file})" for file in raw_files),
        "false_negatives": findings.false_negatives,
        "candidates": _candidates(findings),
        "changes_plot": draw_changes(findings),
        "confirmed": class_table(findings, findings.rows(CONFIRMATION)),
        "suite_results": _suite_results(findings) if findings.suite else "",
        "flip": _flip(findings),
        "reason": findings.decision.verdict.reason,
        "wash": _wash(findings),
        "link_kind": "throttled" if scope.link else "unthrottled",
        "segments": record.segments,
        "cpu": escape(record.environment["CPU"]),
        "confirmed_count": len(findings.confirmed),
        "class_count": len(findings.pairs(findings.winner)),
    }


def headline(findings: Findings) -> str:
    decision = findings.decision
    if not decision.factor:
        return f"{decision.word}: {findings.winner}."
    values = [number(v) if isinstance(v, float) else v or "not throttled" for v in decision.values]
    condition = _FACTOR_WORDS[decision.factor].format(escape(" or ".join(map(str, values))))
    return f"{decision.word}: {findings.winner}, where {condition}."


def _against_what(findings: Findings) -> str:
    """The verdict's baseline is a filter too, and may be far slower than having none."""
    record, winner = findings.record, findings.winner
    pairs, links = findings.pairs(winner), distinct(findings.sweep, "link")
    own, plain = findings.mean_ratio(winner), findings.no_filter_ratio(pairs)
    against_plain = [times for _, times in findings.against_no_filter(winner)]
    throttles = " and ".join(f"at {escape(link)}" if link else "unthrottled" for link in links)
    return (
        f"**What was compared.** The verdict is against `classic`, our model of Anser's filter, on "
        f"mppsim and not on Cloudberry: {record.segments} segments, "
        f"{escape(record.environment['CPU'])}, {throttles}. Over {len(pairs)} classes of a join "
        f"that counts rows, {winner} changes the time by {own - 1:+.0%} in the geometric mean, and "
        f"**no filter at all by {plain - 1:+.0%}**. Against no filter, {winner} is "
        f"{own / plain - 1:+.0%}: measurably faster in {sum(t.gains for t in against_plain)} "
        f"classes and slower in {sum(t.regresses for t in against_plain)}. Only keys cross the "
        "link in that join, so a pruned row saves little; wide rows, a slower link or another "
        "engine can reverse the order."
    )


def _standing(findings: Findings) -> str:
    scope = findings.record.scope
    if scope.is_quick:
        return "This is the quick form, which tests the harness. Its verdict is no evidence."
    asked = f"the source asks for TPC-DS at scale {LEAST_SCALE}"
    if not findings.suite:
        return f"The verdict is provisional: {asked}, and this run had no `--queries`."
    if scope.scale < LEAST_SCALE:
        return f"The verdict is provisional: {asked}, and this run used {scope.scale:g}."
    return ""


def _environment(findings: Findings) -> str:
    record = findings.record
    changes = {"Baseline": CLASSIC, **findings.task.candidates}
    throttle = f"{escape(record.scope.link)}, emulated" if record.scope.link else "none"
    hosts = "each a host of its own"
    if record.ray_nodes:
        throttle = "none of ours: the nodes' own network"
        hosts = f"on {record.ray_nodes} Ray nodes; the machine above is the coordinator's"
    facts = {
        "Begun": str(record.begun),
        **{label: escape(text) for label, text in record.environment.items()},
        "Cluster": f"a coordinator and {record.segments} segments, {hosts}",
        "Throttle": throttle,
        **{
            label: ", ".join(f"`{name}={value}`" for name, value in settings.items())
            for label, settings in changes.items()
        },
    }
    return table(["", ""], facts.items(), labels=2)


def _statements(scope: Scope) -> str:
    cell = Cell(scope.keys[0], scope.build_keys[0], scope.matches[0], scope.probe_rows)
    tables = [
        f"{side_ddl(side, shape)};  -- {shape} shape"
        for shape in scope.shapes
        for side in (cell.build, cell.probe)
    ]
    settings = [f"SET {name} = {value};" for name, value in SIDES_AS_WRITTEN.items()]
    return code_block("\n".join([*tables, *settings, f"{QUERY};"]), "sql")


def _suite_setup(findings: Findings) -> str:
    tables = f"[these tables and distribution keys]({findings.task.name}/{TABLES_FILE})"
    scope = findings.record.scope
    return (
        f"Level 3 is TPC-DS at scale {scope.scale:g}, {link_word(scope.link)}, with {tables}. All "
        "variants but `adaptive` have `anser.placement = v1`."
    )


def _candidates(findings: Findings) -> str:
    lines = []
    for name in findings.task.candidates:
        pairs = findings.pairs(name)
        decision = decide(pairs)
        gains, losses = decision.verdict.gains, decision.verdict.regressions
        mean = f"{findings.mean_ratio(name) - 1:+.1%}"
        counts = [len(pairs), _count(gains), _count(losses), _paying(findings, name)]
        lines.append([name, decision.word, mean, *counts])
    faster, slower = f"Faster by {LEAST_GAIN:.0%} (best)", f"Slower by {MOST_LOSS:.0%} (worst)"
    paying = f"Beats no filter (classic: {_paying(findings, BASELINE)})"
    headings = ["Candidate", "On the sweep", "Change", "Classes", faster, slower, paying]
    return table(headings, lines, 2)


def _paying(findings: Findings, name: str) -> int:
    return sum(times.gains for _, times in findings.against_no_filter(name))


def _count(comparisons: list[Comparison]) -> str:
    return f"{len(comparisons)} ({comparisons[0].change})" if comparisons else "0"


def _suite_results(findings: Findings) -> str:
    lines = []
    for baseline, variant in suite_comparisons(findings):
        results = findings.queries(baseline, variant)
        injected = f"{sum(result.is_injected for result in results)} of {len(results)}"
        lines.append(
            [f"{variant} against {baseline}", injected, *totals([r.times for r in results])]
        )
    wrong = len(findings.suite) - len(where(findings.suite, wrong_answer=""))
    return (
        f"**Level 3**, which is given [in its three parts]({findings.task.name}/tpcds.md) too. "
        f"Answers that differ from those without filters: {wrong}.\n\n"
    ) + table(["", "Injected", "Total, ms", "Geometric mean, ms", "Change"], lines)


def _flip(findings: Findings) -> str:
    """Where the verdict would change for an engine whose rows cost more or less than ours."""
    resource = findings.task.resource
    limit, pair = findings.break_even(resource if resource.endswith("_ms") else "median_ms")
    now = findings.ns_per_row(pair, pair.baseline["median_ms"])
    if limit <= 0:
        return "Nowhere: the winner saves no time in any class."
    text = (
        f"The winner saves the largest share of the time in {pair.times.name}. That saving is "
        f"{LEAST_GAIN:.0%} of the query if a segment spends {number(limit)} ns on each probe row, "
        f"all work included; ours spend {number(now)}. An engine whose baseline takes over "
        f"{number(limit / now)} times as long as ours in every class would reject it, and a faster "
        "one would have a class to adopt it for."
    )
    if survivor := findings.survivor_limit():
        text += (
            f" It also lets more rows through. If each row that reaches the join cost "
            f"{number(survivor[0])} ns more than here, {survivor[1].times.name} would regress by "
            f"{MOST_LOSS:.0%}."
        )
    return text


def _wash(findings: Findings) -> str:
    decision, resource = findings.decision, findings.task.resource
    used = [(p.baseline[resource], p.variant[resource]) for p in findings.pairs(findings.winner)]
    is_harmless = decision.verdict.is_correct and not decision.verdict.regressions
    if not (decision.word == REJECT and is_harmless and all(new < old for old, new in used)):
        return ""
    share = 1 - geometric_mean(new / old for old, new in used)
    return (
        f"It is a wash end to end, but lowers {_RESOURCE_WORDS[resource]} in every class, by "
        f"{percent(share)} in the geometric mean. The source leaves such a case to its authors."
    )
