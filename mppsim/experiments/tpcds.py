"""Level 3: TPC-DS, with filters where the first version of Anser places them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mppsim.bench.harness.answers import disagreement
from mppsim.bench.workloads.suite import Suite, load_suite
from mppsim.bench.workloads.suite_data import MARKER
from mppsim.experiments.journal import Journal
from mppsim.experiments.lab import Lab, show_progress
from mppsim.experiments.task import NO_FILTER, Variant
from mppsim.experiments.trial import run_variants

ADAPTIVE = Variant("adaptive", (("anser.profile", "adaptive"),))
TABLES_FILE = "tpcds-tables.csv"


def measure_suite(lab: Lab, suite: Suite, orders: Mapping[Journal, Sequence[Variant]]) -> None:
    """`orders`: the variants of `classic` that each journal wants."""
    placed = {
        journal: [NO_FILTER, *map(_placed_as_v1, variants), ADAPTIVE]
        for journal, variants in orders.items()
    }
    pending = {
        query: journals
        for query in suite.queries
        if (journals := [journal for journal in placed if not journal.has(query)])
    }
    if pending:
        load_suite(lab.testbed, suite)
        for journal in placed:
            _record_tables(lab, suite.schema, Journal(journal.path.with_name(TABLES_FILE)))
    settings = {"search_path": suite.schema, "netem.link": lab.scope.link}
    for number, (query, journals) in enumerate(pending.items(), 1):
        show_progress(f"Level 3, {number} of {len(pending)}: {query}")
        sql = suite.queries[query]
        variants = dict.fromkeys(variant for journal in journals for variant in placed[journal])
        outcomes = run_variants(lab.session, sql, settings, list(variants), lab.scope.suite_runs)
        expected = outcomes[NO_FILTER].answers[0]
        rows = {}
        for variant, outcome in outcomes.items():
            faults = (disagreement(sql, answer, expected) for answer in outcome.answers)
            rows[variant] = {**outcome.row, "wrong_answer": next(filter(None, faults), "")}
        for journal in journals:
            journal.add(query, [rows[variant] for variant in placed[journal]])


def _record_tables(lab: Lab, schema: str, journal: Journal) -> None:
    """Distribution keys alone can double a suite's time, so a report must name them."""
    if not journal.has(schema):
        tables = lab.session.sql(
            "SELECT relname, reltuples::bigint, pg_get_table_distributedby(c.oid) AS distribution "
            "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
            "WHERE nspname = $1 AND relkind = 'r' AND relname <> $2 ORDER BY 1",
            [schema, MARKER],
        )
        journal.add(schema, tables.to_pylist())


def _placed_as_v1(variant: Variant) -> Variant:
    return replace(variant, settings=(*variant.settings, ("anser.placement", "v1")))
