"""A benchmark's outcome in Markdown, in the format and by the rule of Anser's experiments."""

from collections.abc import Iterator, Mapping, Sequence

from mppsim.bench.environment import describe_environment
from mppsim.bench.markdown import SPREAD_NOTE, code_block, escape, section, table, with_spread
from mppsim.bench.report import Case, Report, format_bytes, format_ms
from mppsim.bench.suite_tables import QueryResult, suite_classes, three_parts
from mppsim.bench.testbed import Testbed
from mppsim.bench.timing import Timing
from mppsim.bench.verdict import LEAST_GAIN, LEAST_RUNS, LEAST_SCALE, MOST_LOSS, Comparison, Verdict
from mppsim.passwords import may_hold_password

_COUNTERS = {
    "wait_ms": ("Wait, ms", format_ms),
    "rows_pruned": ("Rows pruned", "{:,.0f}".format),
    "filter_bytes": ("Filter bytes", format_bytes),
}
_SETTINGS_OF_NOTE = (
    "SELECT name, current_setting(name) FROM pg_settings WHERE name LIKE 'anser.%' OR name IN "
    "('optimizer', 'debug_assertions', 'shared_buffers', 'work_mem', 'statement_mem', 'jit', "
    "'max_parallel_workers_per_gather') ORDER BY 1"
)


class _Contest:
    """One contender against the first, over the cases that both got right."""

    def __init__(self, report: Report, position: int) -> None:
        self.name = escape(report.cases[0].timings[position].contender.name)
        pairs = [(case, case.timings[0], case.timings[position]) for case in report.cases]
        self.broken = [case.name for case, base, own in pairs if own.failure and not base.failure]
        self.results = [
            QueryResult(
                Comparison(case.name, base.warm_ms, own.warm_ms),
                bool({base.contender.name, own.contender.name} & case.injected),
                own.counter("wait_ms"),
                own.counter("rows_pruned"),
            )
            for case, base, own in pairs
            if not (base.failure or own.failure)
        ]
        self.times = [result.times for result in self.results]
        workload = report.workload
        classes = suite_classes(workload.name, self.results) if workload.is_suite else self.times
        self.verdict = Verdict(classes, is_correct=not self.broken)


def write_up(report: Report, testbeds: Sequence[Testbed]) -> str:
    contenders = [timing.contender for timing in report.cases[0].timings]
    baseline = escape(contenders[0].name)
    contests = [_Contest(report, at) for at, one in enumerate(contenders) if at and not one.is_peer]
    shortfalls = list(_shortfalls(report, testbeds[0].setup.runs))
    shortfalls += [escape(f"{t.name}: {t.server.warning}") for t in testbeds if t.server.warning]
    sections = [
        section(f"Benchmark: {escape(report.workload.name)}", level=1),
        section("Question", _question(report, baseline, contests)),
        section("Setup", *_setup(report, testbeds)),
        section("Method", *_method(report, testbeds[0])),
        section("Results", *_results(report, baseline, contests)),
        section("Interpretation", *_interpretation(report, contests)),
        section("Recommendation", *_recommendations(contests, is_provisional=bool(shortfalls))),
        section("Limits", _bullets([*shortfalls, *_limits(report, testbeds)])),
    ]
    return "\n\n".join(sections) + "\n"


def _question(report: Report, baseline: str, contests: Sequence[_Contest]) -> str:
    workload = escape(report.workload.name)
    if not contests:
        return f"How long does {workload} take on **{baseline}**?"
    names = " or ".join(f"**{contest.name}**" for contest in contests)
    return f"Is {names} faster than **{baseline}** on {workload}, with the same answers?"


def _setup(report: Report, testbeds: Sequence[Testbed]) -> Iterator[str]:
    workload, setup = report.workload, testbeds[0].setup
    for testbed in testbeds:
        server = testbed.server
        facts = {"Version": server.version, "Segments": str(server.segments or "none")}
        if not server.is_mppsim:
            settings = testbed.connect({}).sql(_SETTINGS_OF_NOTE).to_pydict().values()
            facts |= dict(zip(*settings, strict=True))
        yield _facts(("Server", testbed.name), facts)
    yield _facts(("Machine", "that ran the command"), describe_environment())
    changed = {
        testbed.name_of(variant): {**workload.settings, **setup.settings, **settings}
        for testbed in testbeds
        for variant, settings in setup.variants.items()
    }
    yield _facts(
        ("Contender", "Settings changed"),
        {
            name: ", ".join(f"{setting} = {value}" for setting, value in own.items()) or "none"
            for name, own in changed.items()
        },
    )
    yield _facts(("Table", "Rows"), workload.rows)
    for ddl in dict.fromkeys(testbed.server.adapt(workload.ddl) for testbed in testbeds):
        is_secret = may_hold_password(ddl)
        yield (
            "The DDL is left out: it may hold a password." if is_secret else code_block(ddl, "sql")
        )


def _facts(headings: tuple[str, str], facts: Mapping[str, str]) -> str:
    rows = [(escape(name), escape(value)) for name, value in facts.items()]
    return table(headings, rows, labels=2) if rows else ""


def _method(report: Report, testbed: Testbed) -> Iterator[str]:
    runs = testbed.setup.runs
    yield (
        f"Each query ran {runs + 1} times on each contender, and the first run was discarded. The "
        "contenders took turns, in rotating order. A time runs from sending the SQL to holding the "
        f"whole result. Answers were checked against {escape(report.workload.oracle)}."
    )
    yield (
        f"The decision rule: adopt only if a workload class gains at least {LEAST_GAIN:.0%}, none "
        f"loses more than {MOST_LOSS:.0%}, and no answer changes. The classes are "
        + (
            "the injected queries, which have a runtime filter, and the others."
            if report.workload.is_suite
            else "the cells, each named by its keys, build size and match rate."
        )
    )


def _results(report: Report, baseline: str, contests: Sequence[_Contest]) -> Iterator[str]:
    yield SPREAD_NOTE
    for contest in contests:
        if report.workload.is_suite and contest.results:
            yield section(
                f"{contest.name} against {baseline}", three_parts(contest.results), level=3
            )
    timings = [(case, timing) for case in report.cases for timing in case.timings]
    counters = [n for n in _COUNTERS if any(t.counter(n) is not None for _, t in timings)]
    headings = ["Case", "Contender", "Injected", "Time, ms", "Change"]
    headings += [_COUNTERS[name][0] for name in counters]
    rows = [_row(case, timing, counters) for case, timing in timings]
    yield section("Every case", table(headings, rows, labels=3), level=3)


def _row(case: Case, timing: Timing, counters: Sequence[str]) -> list[str]:
    base, name = case.timings[0], timing.contender.name
    row = [escape(case.name), escape(name), "yes" if name in case.injected else "no"]
    if timing.failure:
        return [*row, f"failed: {escape(timing.failure)}", *[""] * (1 + len(counters))]
    compares = timing is not base and not base.failure
    return [
        *row,
        with_spread(timing.warm_ms),
        Comparison(case.name, base.warm_ms, timing.warm_ms).change if compares else "",
        *("" if (n := timing.counter(c)) is None else _COUNTERS[c][1](n) for c in counters),
    ]


def _interpretation(report: Report, contests: Sequence[_Contest]) -> Iterator[str]:
    injected = sum(bool(case.injected) for case in report.cases)
    yield (
        f"{injected} of {len(report.cases)} cases show a runtime filter on some contender: an "
        "Anser Bloom Consumer in the plan, or rows that a scan's filter removed in place."
    )
    for contest in contests:
        cases = Verdict(contest.times, is_correct=True)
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
        decision = "Adopt" if contest.verdict.adopts else "Reject"
        yield f"**{decision}** {contest.name}{' (provisional)' * is_provisional}: {escape(reason)}."


def _shortfalls(report: Report, runs: int) -> Iterator[str]:
    workload = report.workload
    if runs < LEAST_RUNS:
        yield f"The verdict is provisional: the method asks for at least {LEAST_RUNS} timed runs."
    if workload.scale is not None and workload.scale < LEAST_SCALE:
        yield (
            f"The verdict is provisional: the scale factor is {workload.scale:g}, and the method "
            f"asks for at least {LEAST_SCALE}."
        )


def _limits(report: Report, testbeds: Sequence[Testbed]) -> Iterator[str]:
    servers = [testbed.server for testbed in testbeds]
    if failures := report.failures():
        yield f"Cases that failed are left out of the times: {escape(', '.join(failures))}."
    if any(server.is_mppsim for server in servers):
        yield "mppsim's bytes and row counts carry over to other engines. Its times do not."
    if not all(server.is_mppsim for server in servers):
        yield "Only mppsim reports consumer waits, pruned rows and bytes to this command."
    if testbeds[0].setup.dsn:
        yield "The servers' hardware, configure line and other load are not known to the command."
    yield "The bottleneck was not profiled, and only one query ran at a time."


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
