"""The suites that an experiment counts anew, from the user's files or from DuckDB's extensions."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path

from mppsim.bench.harness.peers import tpc_queries
from mppsim.bench.workloads.suite import Suite, read_ddl, read_queries, with_generated_job
from mppsim.errors import invalid_parameter
from mppsim.experiments.tasks.transfer import PUBLISHED, number_of

_SCALES = {"tpcds": 100.0, "tpch": 10.0, "job": 0.3, "published": 1.0}


def suites_to_count(
    wanted: Collection[str],
    directories: dict[str, Path | None],
    scale: float | None,
    data: Path | None,
    most_queries: int | None,
) -> dict[str, Suite]:
    """`scale` and `data` are TPC-DS's. No other suite is counted at a larger scale than it."""
    has_no_files = not any(directories.values()) and not data
    is_asked = {
        "tpcds": directories["tpcds"] or scale or data,
        "tpch": directories["tpch"] or (scale and has_no_files),
        "job": directories["job"],
    }
    suites = {}
    for name in filter(is_asked.get, wanted):
        own_scale = scale if scale and name == "tpcds" else min(_SCALES[name], scale or 100)
        directory = directories[name]
        queries = read_queries(directory) if directory else tpc_queries(name)
        ddl = read_ddl(None, directory) if directory else None
        suites[name] = Suite(name, queries, own_scale, data if name == "tpcds" else None, ddl)
        if name == "job" and directory:
            if not ddl:
                raise invalid_parameter("--job-queries needs a schema.sql in or beside it")
            suites[name] = with_generated_job(suites[name], directory)
    if "published" in wanted and "tpcds" in suites and not data:
        whole = suites["tpcds"]
        if queries := {q: text for q, text in whole.queries.items() if number_of(q) in PUBLISHED}:
            small = min(_SCALES["published"], whole.scale or 1)
            suites["published"] = replace(whole, queries=queries, scale=small)
    return {
        key: replace(suite, queries=dict(islice(suite.queries.items(), most_queries)))
        for key, suite in suites.items()
    }
