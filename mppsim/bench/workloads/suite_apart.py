"""A suite that is too large for both engines at once: each has a command of its own.

A command runs what its engine has not yet saved, and shows and checks all that is saved.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa

from mppsim.bench.harness.resources import SPILL_BYTES, race_watching_disk
from mppsim.bench.harness.saved_trials import Engine, Entrant, SavedTrials
from mppsim.bench.harness.saved_work import SavedWork
from mppsim.bench.harness.testbed import Testbed, describe_runs
from mppsim.bench.harness.trials import Contender, Trial, check_same_rows
from mppsim.bench.report.figures import size
from mppsim.bench.report.results import Case, Results
from mppsim.bench.workloads.suite import Suite, check_answers, dataset_of, prepare
from mppsim.errors import SqlError

_SERVER, _DUCKDB = "mppsim", "DuckDB"
_MAY_ROUND = re.compile(r"/|\bround\b", re.IGNORECASE)  # only then can a second opinion differ
_TABLE_BYTES = """SELECT sum(pg_total_relation_size(c.oid))::bigint FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relkind = 'r'"""


def run_server_apart(testbeds: Sequence[Testbed], suite: Suite, directory: Path) -> Results:
    (testbed,), saved = testbeds, SavedTrials(directory, suite.schema)
    contenders, dataset = prepare(testbeds, suite)
    setup, loader = testbed.setup, testbed.loader(dataset.schema)
    is_here = not (setup.dsn or testbed.server.is_on_ray)
    engine = Engine(
        _SERVER,
        f"{testbed.describe()} {describe_runs(setup.runs, setup.reuse_plans)}",
        dataset.fingerprint(),
        list(map(Entrant.of, contenders)),
        loader.sql(_TABLE_BYTES, [dataset.schema])[0][0].as_py() if is_here else None,
    )
    results = _run(suite, saved, engine, contenders, setup.runs, testbed.directory)
    for position, contender in enumerate(contenders):
        trials = {case.name: case.trials[position] for case in results.cases}
        works = {q: t.prediction.work for q, t in trials.items() if t.prediction and not t.failure}
        if works and (segments := testbed.server.segments):
            settings, hosts = dict(contender.settings), testbed.server.hosts
            path = saved.keep_work(SavedWork(suite.schema, settings, segments, hosts, works))
            results.remarks.append(f'The work that "{contender.name}" counted is in {path}.')
    return results


def run_duckdb_apart(suite: Suite, directory: Path, runs: int) -> Results:
    """Its database is in the directory too, and may be deleted afterwards."""
    saved = SavedTrials(directory, suite.schema)
    dataset = dataset_of(suite, suite.schema, saved.directory)
    duckdb = dataset.duckdb(saved.directory)
    contender = duckdb.contender()
    setting = f"DuckDB {version('duckdb')}, in a command of its own. {describe_runs(runs, False)}"
    entrants = [Entrant.of(contender)]
    engine = Engine(_DUCKDB, setting, dataset.fingerprint(), entrants, duckdb.file_bytes)
    return _run(suite, saved, engine, [contender], runs, saved.directory)


def _run(
    suite: Suite,
    saved: SavedTrials,
    engine: Engine,
    contenders: Sequence[Contender],
    runs: int,
    disk: Path,
) -> Results:
    """Each query is timed and saved for the contenders that have not run it, or that failed."""
    saved.keep_engine(engine)
    engines = [each for each in map(saved.engine, (_SERVER, _DUCKDB)) if each]
    names = [entrant.name for each in engines for entrant in each.entrants]
    oracle = str(suite.answers or (_DUCKDB if len(engines) > 1 else "each other"))
    lines = [each.setting for each in engines]
    lines += [f"Schema {suite.schema}. Baseline: {names[0]}. Answers are checked against {oracle}."]
    results = Results(suite.schema, "\n".join(lines), oracle, suite.ddl or "", scale=suite.scale)
    results.start_table(suite.queries, names)
    for query, sql in suite.queries.items():
        due = [c for c in contenders if saved.trial(engine, Entrant.of(c), query, sql).failure]
        for trial in race_watching_disk(due, sql, runs, disk) if due else ():
            opinion = _second_opinion(trial, sql, _trials(query, sql, saved, _SERVER))
            saved.keep_trial(engine, trial, query, sql, opinion)
        results.add(_case(query, suite, saved))
    results.remarks += _disk(engines, results)
    return results


def _second_opinion(trial: Trial, sql: str, ours: Sequence[Trial]) -> pa.Table | None:
    """DuckDB's answer in decimals, unless its first one is known to agree with mppsim's.

    It must be taken now, since DuckDB's tables may be gone by the time that mppsim runs.
    """
    if trial.failure or not trial.contender.second_opinion or not _MAY_ROUND.search(sql):
        return None
    oracle = replace(trial.contender, second_opinion=None)
    check_answers("", sql, [*ours, replace(trial, contender=oracle)], oracle)
    if not ours or any(each.failure for each in ours):
        with suppress(SqlError):
            return trial.contender.second_opinion(sql)
    return None


def _trials(query: str, sql: str, saved: SavedTrials, name: str) -> list[Trial]:
    engine = saved.engine(name)
    return [saved.trial(engine, one, query, sql) for one in engine.entrants] if engine else []


def _case(query: str, suite: Suite, saved: SavedTrials) -> Case:
    sql = suite.queries[query]
    ours, peers = (_trials(query, sql, saved, name) for name in (_SERVER, _DUCKDB))
    check_same_rows(ours, sql)
    if oracle := suite.answers or next((t.contender for t in peers if not t.failure), None):
        check_answers(query, sql, ours + peers, oracle)
    return Case(query, ours + peers, {"case": query, "schema": suite.schema})


def _disk(engines: Sequence[Engine], results: Results) -> Iterator[str]:
    for engine in engines:
        if (tables := engine.table_bytes) is not None:
            names = [entrant.name for entrant in engine.entrants]
            spilled, query = max(
                (trial.inspected.get(SPILL_BYTES, 0), case.name)
                for case in results.cases
                for trial in case.trials
                if trial.contender.name in names
            )
            where = f" ({query})" if spilled else ""
            yield (
                f"{engine.name}'s tables take {size(tables)} of disk. With what was written during "
                f"a query, the peak was {size(tables + spilled)}{where}."
            )
