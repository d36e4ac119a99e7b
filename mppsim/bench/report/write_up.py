"""The report of a benchmark or a sweep, in the format and by the rule of Anser's experiments."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mppsim.bench.harness.testbed import Testbed
from mppsim.bench.report.columns import compare
from mppsim.bench.report.environment import describe_environment
from mppsim.bench.report.figures import NOT_APPLICABLE, with_spread
from mppsim.bench.report.markdown import (
    SPREAD_NOTE,
    code_block,
    escape,
    facts_table,
    report_page,
    section,
    table,
)
from mppsim.bench.report.results import Results
from mppsim.bench.report.spreadsheet import write_csv
from mppsim.bench.report.suite_tables import QueryResult, suite_classes, three_parts
from mppsim.bench.report.verdict import (
    LEAST_GAIN,
    LEAST_RUNS,
    LEAST_SCALE,
    MOST_LOSS,
    Comparison,
    Verdict,
)
from mppsim.passwords import may_hold_password

_COLUMNS = {
    "predicted": "Predicted, ms",
    "predicted range": "Predicted range, ms",
    "predicted, no filter": "Predicted with no filter, ms",
    "predicted on links": "Predicted on links",
    "wait": "Wait, ms",
    "pruned": "Rows pruned",
    "false positives": "False positives",
    "filters": "Filter bytes",
    "busiest host": "Busiest host",
    "topology": "Topology",
    "memory": "Memory",
}
_SETTINGS_OF_NOTE = (
    "SELECT name, current_setting(name) FROM pg_settings WHERE name LIKE 'anser.%' OR name IN "
    "('optimizer', 'debug_assertions', 'shared_buffers', 'work_mem', 'statement_mem', 'jit', "
    "'max_parallel_workers_per_gather') ORDER BY 1"
)
_SUITE_CLASSES = "the injected queries, which have a runtime filter, and the others"


class _Contest:
    """One contender against the first, over the cases that both got right."""

    def __init__(self, results: Results, position: int) -> None:
        self.contender = results.cases[0].trials[position].contender
        self.name = escape(self.contender.name)
        pairs = [(case, case.trials[0], case.trials[position]) for case in results.cases]
        self.broken = [case.name for case, base, own in pairs if own.failure and not base.failure]
        self.queries = [
            QueryResult(
                times,
                bool({base.contender.name, own.contender.name} & case.injected),
                own.of_filters("wait_ms", max),
                own.of_filters("rows_pruned"),
            )
            for case, base, own in pairs
            if (times := compare(own, base, case.name))
        ]
        self.times = [query.times for query in self.queries]
        classes = self.times if results.classes else suite_classes(results.name, self.queries)
        self.verdict = Verdict(classes)


def save(
    results: Results, testbeds: Sequence[Testbed], csv: Path | None, report: Path | None
) -> None:
    if csv:
        write_csv(csv, list(results.csv_rows()))
    if report:
        report.write_text(_write_up(results, testbeds), "utf-8")


def _write_up(results: Results, testbeds: Sequence[Testbed]) -> str:
    contenders = [trial.contender for trial in results.cases[0].trials]
    baseline, runs = escape(contenders[0].name), testbeds[0].setup.runs
    # Times measured here say nothing about which of two targets is the better.
    everyone = [
        _Contest(results, at)
        for at, each in enumerate(contenders)
        if at and not each.is_peer and each.target == contenders[0].target
    ]
    contests = [contest for contest in everyone if not contest.contender.is_reference]
    shortfalls = list(_shortfalls(results, runs))
    shortfalls += [escape(f"{t.name}: {t.server.warning}") for t in testbeds if t.server.warning]
    sections = {
        "Question": [_question(escape(results.name), baseline, contests)],
        "Setup": _setup(results, testbeds),
        "Method": _method(results, runs),
        "Results": _results(results, baseline, contests),
        "Interpretation": _interpretation(results, everyone),
        "Recommendation": _recommendations(contests, is_provisional=bool(shortfalls)),
        "Limits": ["\n".join(f"- {item}" for item in (*shortfalls, *_limits(results, testbeds)))],
    }
    return report_page(f"Benchmark: {escape(results.name)}", escape(results.setting), sections)


def _question(workload: str, baseline: str, contests: Sequence[_Contest]) -> str:
    if not contests:
        return f"How long does {workload} take on **{baseline}**?"
    names = " or ".join(f"**{contest.name}**" for contest in contests)
    return f"Is {names} faster than **{baseline}** on {workload}, with the same answers?"


def _setup(results: Results, testbeds: Sequence[Testbed]) -> Iterator[str]:
    for testbed in testbeds:
        server = testbed.server
        facts = {"Version": server.version, "Segments": str(server.segments or "none")}
        if not server.is_mppsim:
            settings = testbed.connect({}).sql(_SETTINGS_OF_NOTE).to_pydict().values()
            facts |= dict(zip(*settings, strict=True))
        yield facts_table(("Server", testbed.name), facts)
    yield facts_table(("Machine", "that ran the command"), describe_environment())
    changed = {
        one.name: ", ".join(f"{name} = {value}" for name, value in one.settings.items()) or "none"
        for one in (trial.contender for trial in results.cases[0].trials)
        if not one.is_peer
    }
    yield facts_table(("Contender", "Settings changed"), changed)
    yield facts_table(("Table", "Rows"), results.rows)
    for sql in dict.fromkeys(testbed.server.adapt(results.sql) for testbed in testbeds):
        is_secret = may_hold_password(sql)
        yield (
            "The SQL is left out: it may hold a password." if is_secret else code_block(sql, "sql")
        )


def _method(results: Results, runs: int) -> Iterator[str]:
    often = f"{runs + 1} times" if runs else "once"
    discarded = ", and the first run was discarded" if runs else ""
    yield (
        f"Each query ran {often} on each contender{discarded}. The "
        "contenders took turns, in rotating order. A time runs from sending the SQL to holding the "
        f"whole result. Answers were checked against {escape(results.oracle)}."
    )
    yield (
        f"The decision rule: adopt only if a workload class gains at least {LEAST_GAIN:.0%}, none "
        f"loses more than {MOST_LOSS:.0%}, and no answer changes. The classes are "
        f"{results.classes or _SUITE_CLASSES}."
    )


def _results(results: Results, baseline: str, contests: Sequence[_Contest]) -> Iterator[str]:
    yield SPREAD_NOTE
    yield from map(escape, results.notes())
    for contest in contests:
        if contest.queries and not results.classes:
            title = f"{contest.name} against {baseline}"
            yield section(title, three_parts(contest.queries), level=3)
    trials = [(case, trial) for case in results.cases for trial in case.trials]
    shown = [
        column
        for column in _COLUMNS
        if any(not t.failure and case.cells([column], t) != [NOT_APPLICABLE] for case, t in trials)
    ]
    rows = []
    for case, trial in trials:
        name, times = trial.contender.name, compare(trial, case.trials[0])
        row = [escape(case.name), escape(name), "yes" if name in case.injected else "no"]
        if trial.failure and case.stand_ins:  # the message may quote a value of the statistics
            rows.append([*row, "FAILED"])
            continue
        if not trial.failure:
            row += (
                with_spread(trial.times) if trial.times else "not run",
                times.change if times and trial is not case.trials[0] else "",
            )
        rows.append([*row, *map(escape, case.cells(shown, trial))])
    headings = ["Case", "Contender", "Injected", "Time, ms", "Change"]
    headings += [_COLUMNS[column] for column in shown]
    yield section("Every case", table(headings, rows, labels=3), level=3)


def _interpretation(results: Results, contests: Sequence[_Contest]) -> Iterator[str]:
    injected = sum(bool(case.injected) for case in results.cases)
    yield (
        f"{injected} of {len(results.cases)} cases show a runtime filter on some contender: an "
        "Anser Bloom Consumer in the plan, or rows that a scan's filter removed in place."
    )
    for contest in contests:
        cases = Verdict(contest.times)
        noise = sum(not times.is_measurable for times in contest.times)
        yield (
            f"**{contest.name}** shows no measurable difference in {noise} of {len(contest.times)} "
            f"cases. It is faster by {LEAST_GAIN:.0%} or more in {_listed(cases.gains)}. "
            f"It is slower by over {MOST_LOSS:.0%} in {_listed(cases.regressions)}."
        )


def _listed(comparisons: Sequence[Comparison]) -> str:
    return ", ".join(f"{escape(one.name)} ({one.change})" for one in comparisons) or "none"


def _recommendations(contests: Sequence[_Contest], is_provisional: bool) -> Iterator[str]:
    if not contests:
        yield "None, since there is nothing to compare. Add `--compare` or a second `--dsn`."
    for contest in contests:
        reason = contest.verdict.reason
        if contest.broken:
            reason = f"it failed or changed the answer in {', '.join(contest.broken)}"
        decision = "Adopt" if contest.verdict.adopts and not contest.broken else "Reject"
        yield f"**{decision}** {contest.name}{' (provisional)' * is_provisional}: {escape(reason)}."


def _shortfalls(results: Results, runs: int) -> Iterator[str]:
    if runs < LEAST_RUNS:
        yield f"The verdict is provisional: the method asks for at least {LEAST_RUNS} timed runs."
    if results.scale is not None and results.scale < LEAST_SCALE:
        yield (
            f"The verdict is provisional: the scale factor is {results.scale:g}, and the method "
            f"asks for at least {LEAST_SCALE}."
        )


def _limits(results: Results, testbeds: Sequence[Testbed]) -> Iterator[str]:
    servers = [testbed.server for testbed in testbeds]
    if failures := results.failures():
        yield f"Cases that failed are left out of the times: {escape(', '.join(failures))}."
    if any(server.is_mppsim for server in servers):
        yield "mppsim's bytes and row counts carry over to other engines. Its times do not."
    if results.predictions:
        yield "The recommendation rests on the measured times. For the target, use mppsim predict."
    if not all(server.is_mppsim for server in servers):
        yield "Only mppsim reports consumer waits, pruned rows and bytes to this command."
    if testbeds[0].setup.dsn:
        yield "The servers' hardware, configure line and other load are not known to the command."
    yield "The bottleneck was not profiled, and only one query ran at a time."
