"""One filter's exchange under each topology, beside the time of one copy on the link."""

import math
from collections.abc import Sequence
from itertools import product

from mppsim.bench.harness.session import FILTERS_OFF, NO_FILTER
from mppsim.bench.harness.testbed import Testbed, describe_all
from mppsim.bench.harness.trials import Trial, race
from mppsim.bench.report.figures import size
from mppsim.bench.report.results import Case, Results
from mppsim.bench.workloads.options import Parts
from netem import Link, parse_link

_BYTES_PER_KEY = 1.5
_PROBE_ROWS, _MATCHES = 20_000, 200  # few, so that rows do not compete with the filter for the link
_QUERY = "SELECT count(*) FROM probe JOIN build USING (k)"
# One bloom filter, which is exchanged whatever it costs and however long that takes.
_SETTINGS = {
    "anser.profile": "adaptive",
    "anser.filter_type": "bf_only",
    "anser.min_bytes": "64",
    "anser.exchange": "always",
    "anser.abandon": "never",
    "anser.cost_gate": "off",
    "anser.transfer": "off",
    "anser.timeout_ms": "600000",
    "optimizer_enable_motion_broadcast": "off",
    "optimizer_join_order": "query",
}
_COLUMNS = (
    "exchange",
    "its min-max",
    "one copy",
    "median",
    "busiest host",
    "size",
    "pruned",
    "topology",
)


def run_exchange(
    testbed: Testbed, sizes: Sequence[int], parts: Sequence[Parts], topologies: Sequence[str]
) -> Results:
    schema, loader = testbed.scratch_loader()
    common, link = {**_SETTINGS, **testbed.setup.settings}, parse_link(testbed.link) or Link()
    variants = {NO_FILTER: FILTERS_OFF} | {name: {"anser.topology": name} for name in topologies}
    settings = {name: common | own for name, own in variants.items()}
    contenders = testbed.session(schema).contenders(settings)
    cases = {f"{way} {size(count)}": (count, way) for count, way in product(sizes, parts)}
    results = Results("exchange", describe_all([testbed], NO_FILTER), columns=_COLUMNS)
    results.start_table(cases, variants)
    for name, (count, way) in cases.items():
        loader.sql(_tables(max(round(count / _BYTES_PER_KEY), _MATCHES), way))
        trials = race(contenders, _QUERY, testbed.setup.runs)
        for trial in trials:
            trial.failure = trial.failure or _fault(trial)
        sent = trials[-1].of_filters("filter_bytes") or count
        one_copy_ms = 1000 * (link.delay + sent / (link.rate or math.inf))
        results.add(Case(name, trials, {"case": name, "one_copy_ms": round(one_copy_ms, 3)}))
    return results


def _tables(keys: int, parts: Parts) -> str:
    """`home` equals `k`, which the planner cannot know. So for ORed parts it plans to move the
    build side and makes the filter before that, but no build row crosses the link."""
    key = "n * 2654435761::bigint % 1099511627791"
    return f"""
        DROP TABLE IF EXISTS build, probe;
        CREATE TABLE build AS SELECT {key} AS k, {key} AS home FROM generate_series(1, {keys}) n
        DISTRIBUTED BY ({"k" if parts is Parts.PARTITIONED else "home"});
        CREATE TABLE probe AS SELECT CASE WHEN n <= {_MATCHES} THEN {key} ELSE -n END AS k
        FROM generate_series(1, {_PROBE_ROWS}) n DISTRIBUTED RANDOMLY"""


def _fault(trial: Trial) -> str:
    if any(answer[0][0].as_py() != _MATCHES for answer in trial.answers):
        return "wrong answer"
    least = min(sum(one["rows_pruned"] for one in run.filters) for run in trial.runs)
    return "" if least or trial.contender.name == NO_FILTER else "no row was pruned"
