"""How much a query's time depends on its join order, under each strategy."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from mppsim.bench.harness.session import NO_FILTER, Session
from mppsim.bench.harness.testbed import Setup, describe_all, open_testbed
from mppsim.bench.harness.trials import Trial, check_same_rows, race
from mppsim.bench.report.figures import NOT_APPLICABLE, milliseconds
from mppsim.bench.report.spreadsheet import write_csv
from mppsim.bench.report.text_table import TextTable
from mppsim.bench.workloads.sql_files import Statement, blamed_on, read_statements
from mppsim.cluster.progress import activity
from mppsim.errors import SqlError, SqlState

_SEED, _PLANNERS_OWN = "optimizer_join_seed", 0
_SEEDS_PER_ORDER = 5  # that are tried; a query of few tables has few orders
_HEADINGS = ("strategy", "planner's order", "fastest", "median", "slowest", "slowest/fastest")
_TIMED_OUT = "canceling statement due to statement timeout"


@dataclass(frozen=True)
class Orders:
    count: int
    strategies: Sequence[str]
    timeout_ms: int  # for one run


def run_orders(setup: Setup, path: Path, orders: Orders, csv: Path | None) -> None:
    statements, figures = read_statements(path), list[dict[str, object]]()
    with open_testbed(setup) as testbed:
        session = testbed.session()
        print(describe_all([testbed], NO_FILTER), flush=True)
        try:
            for statement in statements:
                with blamed_on(path, statement.line):
                    if statement.is_query:
                        figures.extend(_measure(session, statement, orders, setup))
                    else:
                        session.use({})
                        session.sql(statement.text)
        finally:
            if csv and figures:
                write_csv(csv, figures)
    print("\nEvery order and strategy that finished gave the same rows.")


def _measure(
    session: Session, query: Statement, orders: Orders, setup: Setup
) -> Iterator[dict[str, object]]:
    """Prints a line for each strategy, and yields the rows of the CSV."""
    seeds = _different_orders(session, query.text, orders.count, setup)
    print(f"\nLine {query.line}: {textwrap.shorten(query.text, 90)}")
    print(f"{len(seeds)} random order{'s' * (len(seeds) > 1)}, the same for each strategy")
    names = {"none": NO_FILTER} | {each: each for each in orders.strategies if each != "none"}
    table = TextTable(_HEADINGS, widths=[max(map(len, names.values())), *[9] * 4])
    reference: list[Trial] = []
    for strategy, name in names.items():
        own = {**setup.settings, "anser.strategy": strategy}
        own["statement_timeout"] = str(orders.timeout_ms)
        variants = {str(seed): own | {_SEED: str(seed)} for seed in (_PLANNERS_OWN, *seeds)}
        with activity(f"Timing {name}"):
            trials = race(session.contenders(variants), query.text, setup.runs)
        reference = reference or [trial for trial in trials if not trial.failure][:1]
        check_same_rows([*reference, *trials], query.text)
        for trial in trials:
            if trial.failure not in ("", _TIMED_OUT):
                what = "gave different rows" if trial.is_wrong else f"failed: {trial.failure}"
                where = f"{name} with {_SEED} = {trial.contender.name}"
                raise SqlError(SqlState.DATA_EXCEPTION, f"{where} {what}")
            yield {
                "line": query.line,
                "strategy": strategy,
                "seed": int(trial.contender.name),
                "median_ms": None if trial.failure else round(trial.median_ms, 3),
                "runs_ms": " ".join(f"{ms:.3f}" for ms in trial.times),
                "link_bytes": trial.cost("link_bytes"),
                "failure": trial.failure,
            }
        table.print([[name, *_cells(trials, orders.timeout_ms)]])


def _different_orders(session: Session, sql: str, count: int, setup: Setup) -> list[int]:
    """Seeds that each give another plan."""
    seeds: dict[tuple[str, ...], int] = {}
    for seed in range(1, count * _SEEDS_PER_ORDER + 1):
        session.use({**setup.settings, "anser.strategy": "none", _SEED: str(seed)})
        seeds.setdefault(tuple(session.sql(f"EXPLAIN (COSTS OFF) {sql}")[0].to_pylist()), seed)
        if len(seeds) == count:
            break
    return list(seeds.values())


def _cells(trials: Sequence[Trial], timeout_ms: int) -> list[str]:
    """A run that timed out counts with the timeout, as a lower bound."""
    own, *times = (timeout_ms if trial.failure else trial.median_ms for trial in trials)
    fastest, slowest = min(times), max(times)
    shown = (own, fastest, median(times), slowest)
    cells = ["> " * (ms >= timeout_ms) + milliseconds(ms) for ms in shown]
    ratio = "> " * (slowest >= timeout_ms) + f"{slowest / fastest:.2f}"
    return [*cells, NOT_APPLICABLE if fastest >= timeout_ms else ratio]
