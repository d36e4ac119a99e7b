"""A directory of queries, timed and checked: TPC-H, TPC-DS or the Join Order Benchmark."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mppsim.bench import answers
from mppsim.bench.peers import PEERS, Peer
from mppsim.bench.report import Case, Report
from mppsim.bench.suite_data import Dataset, generate_once, parquet_files, write_tpc
from mppsim.bench.testbed import Testbed
from mppsim.bench.timing import Contender, Timing, race
from mppsim.errors import SqlError, SqlState

_SCHEMA_FILE = "schema.sql"


@dataclass(frozen=True)
class Suite:
    name: str
    queries: dict[str, str]
    scale: float | None  # None if the data is not generated
    data: Path | None
    ddl: str | None
    answers: Path | None  # None checks against DuckDB

    @property
    def schema(self) -> str:
        scale = "" if self.scale is None else re.sub(r"\W", "_", f"_sf{self.scale:g}")
        return self.name + scale


def read_queries(directory: Path, only: Sequence[str]) -> dict[str, str]:
    """The queries by name, in numerical order. In `only`, "7" also stands for "q07"."""
    files = [path for path in directory.glob("*.sql") if path.name != _SCHEMA_FILE]
    by_number = {_numbered(path.stem): path for path in files}
    if not files:
        raise SqlError(SqlState.UNDEFINED_FILE, f'there are no .sql files in "{directory}"')
    for name in only:
        if _numbered(name) not in by_number:
            raise SqlError(SqlState.UNDEFINED_FILE, f'there is no query "{name}" in "{directory}"')
    chosen = [by_number[_numbered(name)] for name in only] or files
    return {path.stem: _read_sql(path) for path in sorted(chosen, key=lambda p: _numbered(p.stem))}


def _numbered(name: str) -> str:
    return re.sub(r"(?:^q|^query)?(\d+)", lambda match: match[1].zfill(9), name)


def read_ddl(file: Path | None, queries: Path) -> str | None:
    """From `file`, or else from a schema.sql in or beside the directory of queries."""
    candidates = [file] if file else [queries / _SCHEMA_FILE, queries / ".." / _SCHEMA_FILE]
    return next((_read_sql(path) for path in candidates if path.exists()), None)


def _read_sql(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SqlError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, f'"{path}" is not UTF-8') from None


def load_suite(testbed: Testbed, suite: Suite) -> Dataset:
    """Generate and load the tables, unless an earlier run did."""
    data = suite.data
    if data is None and suite.scale is not None:
        files = testbed.directory / "bench" / suite.schema
        data = generate_once(files, partial(write_tpc, suite.name, suite.scale))
    dataset = Dataset(suite.schema, suite.ddl, parquet_files(data) if data else {})
    dataset.load(testbed.loader(suite.schema))
    return dataset


def run_suite(testbed: Testbed, suite: Suite) -> Report:
    files, schema = testbed.directory / "bench", suite.schema
    contenders = testbed.contenders({"search_path": schema})
    dataset = load_suite(testbed, suite)
    loader = testbed.loader(schema)

    peers: dict[str, Peer] = {}
    for name in {*testbed.setup.peers, *([] if suite.answers else ["duckdb"])}:
        if name == "duckdb":
            peers[name] = dataset.duckdb(files, loader)
        else:
            peers[name] = PEERS[name]()
            dataset.load_peer(peers[name], loader)
    contenders += [peers[name].contender() for name in testbed.setup.peers]
    oracle = suite.answers or peers["duckdb"].contender()

    print(f"Schema {schema}{'' if dataset.files else ', with empty tables'}. {testbed.describe()}")
    print(f"Answers are checked against {suite.answers or 'DuckDB'}.\n")
    report = Report(list(suite.queries), [contender.name for contender in contenders])
    for name, sql in suite.queries.items():
        timings = race(contenders, sql, testbed.setup.runs)
        _check(name, sql, timings, oracle)
        report.add(Case(name, timings, {"schema": schema}))
    return report


def _check(name: str, sql: str, raced: Sequence[Timing], oracle: Path | Contender) -> None:
    known = next((t.answers for t in raced if t.contender == oracle), [])
    timings = [timing for timing in raced if not (timing.contender.is_peer or timing.failure)]
    if not timings:
        return
    try:
        if isinstance(oracle, Path):
            expected = answers.csv_rows(oracle / f"{name}.csv", timings[0].answers[0].schema)
        else:
            expected = answers.table_rows(known[0] if known else oracle.run(sql))
    except (SqlError, OSError) as error:
        for timing in timings:
            timing.failure = f"no answer to check against: {error}"
        return
    for timing in timings:
        faults = (answers.difference(sql, answer, expected) for answer in timing.answers)
        timing.failure = next(filter(None, faults), "")
