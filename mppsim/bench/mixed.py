"""Forty queries that are unlike the TPC's, on generated data, checked against DuckDB."""

from collections.abc import Sequence
from functools import partial

from mppsim.bench.mixed_data import QUERIES, write_tables
from mppsim.bench.report import Report
from mppsim.bench.suite import Suite, read_ddl, read_queries, run_suite
from mppsim.bench.suite_data import generate_once
from mppsim.bench.testbed import Testbed


def run_mixed(testbeds: Sequence[Testbed], events: int, only: Sequence[str]) -> Report:
    name, queries = f"mixed_{events}", read_queries(QUERIES, only)
    data = generate_once(testbeds[0].directory / "bench" / name, partial(write_tables, events))
    return run_suite(testbeds, Suite(name, queries, None, data, read_ddl(None, QUERIES), None))
