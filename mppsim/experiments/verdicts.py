"""A decision in words: what it is, what it is against, and whether it stands."""

from collections.abc import Callable
from typing import Any

from mppsim.bench.harness.trials import Row
from mppsim.bench.report.figures import change, listed, number, size
from mppsim.bench.report.markdown import code_block, escape
from mppsim.bench.report.verdict import LEAST_GAIN, MOST_LOSS
from mppsim.experiments.cells import CellTables
from mppsim.experiments.decision import ADOPT, REJECT, gains, regresses
from mppsim.experiments.findings import Findings, Judgement, cluster_of
from mppsim.experiments.journal import mean_ratio
from mppsim.experiments.stars import star_statements

# For each factor: a condition on it, and how one of its values is written.
FACTOR_WORDS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "build_keys": ("the build side has {} keys", number),
    "planned_bytes": ("the filter has {}", size),
    "segments": ("there are {} segments", number),
    "gbit": ("the link has {} Gbit", number),
    "rows": ("the probe rows are {}", str),
    "match_percent": ("{} of the probe rows match", "{:g}%".format),
    "form": ("the query is a {}", str),
    "depth": ("there are {} dimensions", number),
    "kept_percent": ("a condition keeps {}", "{:g}%".format),
    "motions": ("the motions are: {}", str),
    "underestimate": ("", "{:g}x the estimate".format),
}
_PRICE_WORDS = {"link": "the time on the link", "exchange": "the processor time of an exchange"}


def headline(findings: Findings) -> str:
    decision, winner = findings.winner.decision, findings.winner.name
    if decision.word == REJECT and len(findings.task.candidates) > 1:
        return f"{REJECT} every candidate."
    if not decision.factor:
        return f"{decision.word}: {winner}."
    condition, write = FACTOR_WORDS[decision.factor]
    values = listed(list(map(write, decision.values)), "or")
    return f"{decision.word}: {winner}, where {condition.format(values)}."


def summary(findings: Findings) -> list[str]:
    """The verdict, its changes from the baseline and from no filter, and whether it stands."""
    winner = findings.winner
    changes = (change(mean_ratio(winner.covered, name)) for name in ("ratio", "to_no_filter"))
    return [headline(findings).rstrip("."), *changes, "No" if winner.doubtful else "Yes"]


def standing(findings: Findings) -> str:
    engine, winner = escape(findings.record.scope.engine), findings.winner
    holds = "**does not hold**" if winner.doubtful else "holds"
    others = [c.name for c in findings.candidates if c is not winner and c.decision.word == ADOPT]
    also = f" The rule also adopts {listed(others, 'and')}." if others else ""
    _, to_baseline, to_plain, _ = summary(findings)
    return (
        f"That is a prediction for {engine}, and it {holds} across the uncertainty of the prices. "
        f"In the classes that it is about, {winner.name} changes the time by {to_baseline} "
        f"against `{findings.task.baseline}` and by {to_plain} against no filter.{also}"
    )


def class_name(row: Row) -> str:
    estimate = (
        f", {row['underestimate']:g}x the estimate" if row.get("underestimate", 1) > 1 else ""
    )
    return f"{row['case']}{estimate}, {cluster_of(row)}"


def reason(winner: Judgement) -> str:
    if not winner.is_correct:
        return "It changed an answer."
    classes = sorted(winner.classes, key=lambda row: row["ratio"])
    parts = []
    for verb, limit, found in (
        ("speeds up", f"{LEAST_GAIN:.0%} or more", list(filter(gains, classes))),
        ("slows", f"over {MOST_LOSS:.0%}", list(filter(regresses, classes))[::-1]),
    ):
        most = f" (most: {class_name(found[0])}, {change(found[0]['ratio'])})" if found else ""
        parts.append(f"{verb} {len(found) or 'none'} by {limit}{most}")
    return f"Of {len(classes)} classes, {winner.name} {parts[0]}, and {parts[1]}."


def by_not_filtering(winner: Judgement) -> str:
    """A candidate can beat the baseline just by doing less of something that does not pay."""
    won = list(filter(gains, winner.covered))
    idle = [
        r for r in won if r["rows_pruned"] <= r["baseline_rows_pruned"] / 2 or not r["rows_pruned"]
    ]
    beaten = [row for row in won if regresses(row, "to_no_filter")]
    if not won:
        return ""
    text = f"Of the {len(won)} classes that {winner.name} speeds up, no filter is faster "
    text += f"still in {len(beaten) or 'none'}."
    if idle:
        text += (
            f" In {len(idle)} **it wins by not filtering**: it prunes nothing, or at most half of "
            "what the baseline does."
        )
    return text


def what_would_settle_it(findings: Findings) -> str:
    row = findings.winner.doubtful
    if row is None:
        return "No class's range reaches far enough to change that."
    doubt = _PRICE_WORDS.get(row["doubt"], f"the price `{row['doubt']}`")
    return (
        f"It hangs on one class: {class_name(row)}. There the change is {change(row['ratio'])}, "
        f"but may be from {change(row['low'])} to {change(row['high'])}, and the least sure part "
        f"is {doubt}. Time that class on such a cluster, with the baseline first and a server that "
        f"has the change second:\n\n{code_block(_command(findings, row), 'sh')}"
    )


def _command(findings: Findings, row: Row) -> str:
    servers, scope = '--dsn "$BASELINE" --dsn "$PATCHED"', findings.record.scope
    if suite := row.get("suite"):
        return f"mppsim bench {suite} --scale {findings.scale(suite):g} --queries {suite} {servers}"
    case = next(each for each in findings.task.cases(scope) if each.name == row["case"])
    if not isinstance(case.tables, CellTables):
        lines = [*star_statements(scope.target_rows), "ANALYZE fact, d1, d2, d3, d4"]
        lines += [f"SET {k} = {v}" for k, v in case.settings.items() if k.startswith("optimizer")]
        script = ";\n".join([*lines, f"EXPLAIN ANALYZE {case.sql};"])
        return f'for server in "$BASELINE" "$PATCHED"; do psql "$server" <<SQL\n{script}\nSQL\ndone'
    cell = case.tables.cell
    command = (
        f"mppsim bench join {servers} --rows {scope.target_rows} --keys scattered \\\n"
        f"    --shape {case.tables.shape} --variant {cell.variant} "
        f"--build-keys {cell.build_keys} --match {cell.match_percent:g}"
    )
    if row["underestimate"] > 1:
        command += (
            f"\n# with builds that divide the estimate of the keys by {row['underestimate']:g}"
        )
    if "planned_bytes" in row:
        command += f"\n# with builds whose smallest filter has {size(row['planned_bytes'])}"
    return command
