"""Level 3: whole suites. Their work is counted once on real rows, and then priced.

That of the usual sizes comes with mppsim, since counting it takes half an hour and 35 GB of disk.
"""

import shutil
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mppsim.bench.harness.answers import disagreement
from mppsim.bench.harness.saved_work import SavedWork, read_work
from mppsim.bench.harness.trials import Assignments, race, require_success, with_filters
from mppsim.bench.workloads.suite import Suite, load_suite
from mppsim.bench.workloads.suite_data import MARKER
from mppsim.experiments.lab import Lab, show_progress
from mppsim.experiments.measuring import measured
from mppsim.experiments.pricing import Predict, Pricer
from mppsim.experiments.scope import USUAL, Cluster
from mppsim.experiments.task import CLASSIC, NO_FILTER, Task, Variant
from mppsim.prediction.result import Prediction

COUNTED, PRICED = "counted", "suites"  # a folder, and each task's journal
_SHIPPED = Path(__file__).with_name(COUNTED)
_V1 = CLASSIC | {"anser.placement": "v1"}
# These are planned for Cloudberry, and their work is kept.
_PLANS = {
    "classic": _V1,
    "anser4": {"anser.strategy": "anser4"},
    "cloudberry_rpt": {"anser.strategy": "cloudberry_rpt"},
}
# These only run: one on the plan of `classic`, and our default on its own.
SPARSE = "sparse_cobs"
_ADAPTIVE = Variant.of("adaptive", {})
# Times are left out: the first of a query's runs reads its tables from the disk for the others.
_CARRIED_OVER = (
    *("variant", "filters", "states", "densities", "filter_bytes"),
    *("link_bytes", "wire_bytes", "rows_checked", "rows_pruned"),
)
_TABLES = """SELECT relname, reltuples::bigint, pg_get_table_distributedby(c.oid) AS distribution
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = $1 AND relkind = 'r' AND relname <> $2 ORDER BY 1"""


class Role(NamedTuple):
    """A suite's part in the experiments."""

    title: str
    shipped: str  # the schema that was counted for it
    plans: tuple[str, ...] = ("anser4", "cloudberry_rpt")
    only_on: Cluster | None = None  # if so, it is a check of the model and no part of a verdict


ROLES = {
    "tpcds": Role("TPC-DS", "tpcds_sf100", tuple(_PLANS)),
    "tpch": Role("TPC-H", "tpch_sf10"),
    "job": Role("JOB", "job_sf0_3"),
    "published": Role("TPC-DS", "tpcds_sf1", only_on=Cluster(3, 0)),
}


def count_suite(lab: Lab, key: str, suite: Suite) -> None:
    """Run each query once without filters and under each plan, and keep the plans' work."""
    role, journal = ROLES[key], lab.journal(COUNTED, f"{key}-{suite.schema}")
    pending = [query for query in suite.queries if not journal.has(query)]
    if not pending:
        return
    load_suite(lab.testbed, suite)
    tables = lab.journal(COUNTED, f"{key}-{suite.schema}-tables")
    if not tables.has(suite.schema):  # distribution keys alone can double a suite's time
        tables.add(suite.schema, lab.session.sql(_TABLES, [suite.schema, MARKER]).to_pylist())
    cluster = role.only_on or USUAL
    target = {"target.engine": lab.scope.engine, **cluster.settings}
    works = {}
    for plan in role.plans:
        path, settings = _work_file(journal.path, plan), Variant.of(plan, _PLANS[plan]).settings
        empty = SavedWork(suite.schema, {**settings, **target}, cluster.segments, cluster.hosts, {})
        works[plan] = read_work(path) if path.exists() else empty
    for number, query in enumerate(pending, 1):
        show_progress(f"Level 3, counting {suite.schema}, {number} of {len(pending)}: {query}")
        rows = _count_query(lab, suite, query, works)
        for plan, work in works.items():
            work.write(_work_file(journal.path, plan))
        journal.add(query, rows)


def _count_query(
    lab: Lab, suite: Suite, query: str, works: Mapping[str, SavedWork]
) -> list[dict[str, object]]:
    sql, session = suite.queries[query], lab.session
    common = {"search_path": suite.schema, "netem.link": ""}
    trials = []

    def run(name: str, settings: Assignments) -> None:
        trials.extend(race([session.contender(name, {**common, **settings})], sql, runs=0))
        require_success(trials)

    for variant in (NO_FILTER, _ADAPTIVE):
        run(variant.name, variant.settings)
    for plan, work in works.items():
        settings = {**common, **work.settings}
        if plan == "classic":
            if not with_filters([session.contender(plan, settings)], sql):
                continue
            run(SPARSE, settings | {"anser.framing": SPARSE})
        # Where `cloudberry_rpt` places nothing, it has the plan that `anser4` has just run.
        if plan == "classic" or not session.predict(settings, sql, may_run=False):
            run(plan, settings)
        prediction = session.predict(settings, sql)
        assert prediction is not None
        work.queries[query] = prediction.work
    expected = trials[0].answers[0]
    return [
        {name: figure for name, figure in measured(trial).items() if name in _CARRIED_OVER}
        | {"wrong_answer": disagreement(sql, trial.answers[0], expected) or ""}
        for trial in trials
    ]


def price_suites(lab: Lab, pricer: Pricer, own: Mapping[str, str]) -> None:
    """`own`: the schema of each suite that this run has counted."""
    task, journal = pricer.task, lab.journal(pricer.task.name, PRICED)
    for key in task.suites:
        role = ROLES[key]
        name = f"{key}-{own.get(key, role.shipped)}"
        counted = lab.journal(COUNTED, name).path
        if key not in own:
            for file in _SHIPPED.glob(f"{name}*.csv"):
                shutil.copyfile(file, counted.with_name(file.name))
            counted = _SHIPPED / counted.name
        variants = [v for v in task.variants if v.underestimate == 1]
        plans = {task.baseline: "classic"}  # other variants are priced on the baseline's work
        if task.moves_filters:
            variants = [v for v in variants if v is NO_FILTER or v.name in role.plans]
            plans = {v.name: v.name for v in variants if v is not NO_FILTER}
        works = {name: read_work(_work_file(counted, plan)) for name, plan in plans.items()}
        clusters = [role.only_on] if role.only_on else list(task.clusters)
        if task.moves_filters and not role.only_on:  # on other segments, its gates decide otherwise
            clusters = [each for each in clusters if each.segments == USUAL.segments]
        queries = list(islice(works[task.baseline].queries, lab.scope.suite_queries))
        for number, query in enumerate(queries, 1):
            if not journal.has(case := f"{key} {query}"):
                show_progress(f"Level 3, {task.name}, {number} of {len(queries)}: {case}")
                rows = pricer.rows(_from_work(works, task, query), variants, clusters)
                journal.add(case, [{"suite": key, "query": query, **row} for row in rows])


def _from_work(works: Mapping[str, SavedWork], task: Task, query: str) -> Predict:
    def predict(variant: Variant, target: Assignments) -> Prediction:
        work = works.get(variant.name, works[task.baseline])
        return work.predict(query, {**variant.settings, **target})

    return predict


def _work_file(journal: Path, plan: str) -> Path:
    return journal.with_suffix(f".{plan}.json.xz")
