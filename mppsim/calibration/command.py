"""What `mppsim calibrate` does: it gathers cases, fits and scores an engine, and writes it."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from mppsim.bench.harness.server import identify
from mppsim.bench.report.text_table import TextTable
from mppsim.bench.workloads.sql_files import read_sql
from mppsim.calibration.fitting import FITTED, fit
from mppsim.calibration.measuring import engine_name, measure
from mppsim.calibration.scoring import Case, Score, scores, summary, within
from mppsim.errors import SqlError, invalid_parameter
from mppsim.prices.engine_file import engine_text
from mppsim.prices.engines import Engine, engine_of
from mppsim.server_plans import ServerPlan, read_plans
from mppsim.settings import Settings

_FOLDS = 5
_ADVICE = "Save the output of EXPLAIN (ANALYZE, VERBOSE, TIMING OFF)."


def run_calibration(
    dsn: str | None, files: Sequence[Path], out: Path, rows: int | None, settings: Settings
) -> None:
    if out.exists() and any(map(out.samefile, files)):
        raise invalid_parameter(f'"{out}" is one of the plans')
    plans = dict(named for file in files for named in _plans_in(file))
    server = identify(dsn) if dsn is not None else None
    kinds = {plan.engine for plan in plans.values()} | ({engine_name(server)} if server else set())
    if len(kinds) > 1:
        raise invalid_parameter(f"cannot fit one engine to both {' and '.join(sorted(kinds))}")
    base = engine_of(kinds.pop())
    saved = [_case(name, plan, settings) for name, plan in plans.items()]
    steps, checks, sources = list[Case](), list[Case](), []
    if server:
        for run in measure(server, rows, settings):
            if case := run.timed_case():
                (steps if run.query.is_fitted else checks).append(case)
            else:
                print(f'Left out "{run.query.name}": {run.failure}.')
        if not steps:
            raise invalid_parameter("the server ran none of the queries")
        sources.append(f"{len(steps)} queries on {server.version.split(', compiled')[0]}")
    if saved:
        sources.append(f"{len(saved)} saved plan{'s' * (len(saved) > 1)}")
    if timed := sum(bool(plan.node_ms) for plan in plans.values() if plan.engine != "mppsim"):
        sources[-1] += f" ({timed} with a timer in each node)"
        print(f"Each node was timed in {timed} of the plans, which makes rows dearer. {_ADVICE}")
    source = f"Fitted on {date.today()} to {' and '.join(sources)}."
    engine = fit([*steps, *saved], base, source)
    scored = [*scores(checks, engine), *_cross_validated(saved, steps, base)]
    engine = replace(engine, model_within=max(base.model_within, within(scored)))
    verdict = "Nothing was left to score it on: give more plans."
    if scored:
        verdict = f"On {len(scored)} queries that it was not fitted to: {summary(scored)}."
    engine = replace(engine, sources=engine.sources | {FITTED: f"{source} {verdict}"})
    out.write_text(engine_text(engine, base), "utf-8")
    _print_report(engine, base, scored)
    print(f"\n{source}\n{verdict}\nWrote {out}. To use it, set target.engine to {out.resolve()}")


def _plans_in(file: Path) -> Iterator[tuple[str, ServerPlan]]:
    text = read_sql(file)
    try:
        plans = read_plans(text)
    except SqlError as error:
        raise SqlError(error.state, f'"{file}": {error.message}', hint=error.hint) from None
    if not plans:
        raise invalid_parameter(f'there is no plan in "{file}"', _ADVICE)
    for number, plan in enumerate(plans, 1):
        name = f"{file}, plan {number}" if len(plans) > 1 else str(file)
        if plan.is_estimated or plan.measured_ms is None:
            raise invalid_parameter(f'"{name}" has no execution time', _ADVICE)
        yield name, plan


def _case(name: str, plan: ServerPlan, settings: Settings) -> Case:
    target = plan.target(settings)
    return Case(name, plan.as_given(target), target, plan.measured_ms or 0)


def _cross_validated(saved: list[Case], steps: list[Case], base: Engine) -> Iterator[Score]:
    """Each saved plan is predicted by an engine that was fitted without it."""
    for fold in range(min(_FOLDS, len(saved))):
        others = [case for at, case in enumerate(saved) if at % _FOLDS != fold]
        if steps or others:
            yield from scores(saved[fold::_FOLDS], fit([*steps, *others], base, ""))


def _print_report(engine: Engine, base: Engine, scored: Sequence[Score]) -> None:
    print()
    TextTable(["price", "ns", "within", f"built-in {base.name}"]).print(
        [name, f"{figure.ns:,.10g}", f"{figure.within:.2f}x", f"{base.prices[name].ns:,.10g}"]
        for name, figure in engine.prices.items()
        if figure.source == FITTED
    )
    if scored:
        print()
        TextTable(["not fitted", "measured ms", "predicted ms", "error"]).print(
            [it.name, f"{it.measured_ms:,.1f}", f"{it.predicted_ms:,.1f}", f"{it.error:+.0%}"]
            for it in scored
        )
