"""A directory of queries, timed and checked: TPC-H, TPC-DS, Join Order Benchmark or our own."""

import hashlib
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import pyarrow.parquet as pq

from mppsim.bench.harness import answers
from mppsim.bench.harness.ddl import check_confined, create_table
from mppsim.bench.harness.peers import PEERS, Peer
from mppsim.bench.harness.testbed import Testbed, describe_all
from mppsim.bench.harness.trials import Contender, Trial, race, with_filters
from mppsim.bench.report.results import Case, Results
from mppsim.bench.workloads import graph_data, mixed_data
from mppsim.bench.workloads.sql_files import read_sql
from mppsim.bench.workloads.suite_data import Dataset, TpcData, generate_once, parquet_files
from mppsim.errors import SqlError, SqlState
from mppsim.plan.manifest import TpcSuite

_SCHEMA_FILE = "schema.sql"
# Up to this scale, generated data is kept as Parquet, so that one copy serves every engine.
_LARGEST_COPIED_SCALE = 10
_OWN_SUITES = {"mixed": mixed_data, "graph": graph_data}


class Generated(NamedTuple):
    """Parquet files that are written when they are first needed."""

    folder: str
    write: Callable[[Path], None]


@dataclass(frozen=True)
class Suite:
    name: str
    queries: dict[str, str]
    scale: float | None  # None if it has no scale factor
    data: Path | Generated | None  # None generates the TPC's
    ddl: str | None
    answers: Path | None = None  # None checks against DuckDB
    caveat: str = ""  # about the data

    @property
    def schema(self) -> str:
        scale = "" if self.scale is None else re.sub(r"\W", "_", f"_sf{self.scale:g}")
        return self.name + scale


def read_queries(directory: Path, only: str = "") -> dict[str, str]:
    """The queries by name, in numerical order. In `only`, "7" also stands for "q07"."""
    files = [path for path in directory.glob("*.sql") if path.name != _SCHEMA_FILE]
    by_number = {_numbered(path.stem): path for path in files}
    if not files:
        raise SqlError(SqlState.UNDEFINED_FILE, f'there are no .sql files in "{directory}"')
    names = only.replace(",", " ").split()
    for name in names:
        if _numbered(name) not in by_number:
            raise SqlError(SqlState.UNDEFINED_FILE, f'there is no query "{name}" in "{directory}"')
    chosen = [by_number[_numbered(name)] for name in names] or files
    return {path.stem: read_sql(path) for path in sorted(chosen, key=lambda p: _numbered(p.stem))}


def _numbered(name: str) -> str:
    return re.sub(r"(?:^q|^query)?(\d+)", lambda match: match[1].zfill(9), name)


def read_ddl(file: Path | None, queries: Path) -> str | None:
    """From `file`, or else from a schema.sql in or beside the directory of queries."""
    candidates = [file] if file else [queries / _SCHEMA_FILE, queries / ".." / _SCHEMA_FILE]
    return next((read_sql(path) for path in candidates if path.exists()), None)


def dataset_of(suite: Suite, schema: str, directory: Path, on_segments: bool = False) -> Dataset:
    """Its tables' source. What is generated on this machine goes under `directory`."""
    data = suite.data
    if isinstance(data, Generated):
        data = generate_once(directory / data.folder, data.write)
    if data:
        return Dataset(schema, suite.ddl, parquet_files(data))
    assert suite.scale is not None
    tpc = TpcData(cast(TpcSuite, suite.name), suite.scale, directory / suite.schema, on_segments)
    if suite.ddl is not None and (on_segments or suite.scale > _LARGEST_COPIED_SCALE):
        return Dataset(schema, suite.ddl, {}, generated=tpc)
    return Dataset(schema, suite.ddl, tpc.files())


def load_suite(testbed: Testbed, suite: Suite, schema: str | None = None) -> Dataset:
    """Generate and load the tables, unless an earlier run did; by default in the suite's schema."""
    schema, server = schema or suite.schema, testbed.server
    adapted = replace(suite, ddl=suite.ddl and server.adapt(suite.ddl))
    dataset = dataset_of(adapted, schema, testbed.directory / "bench", server.is_on_ray)
    dataset.load(testbed.loader(schema))
    return dataset


def own_suite(suite: str, rows: int, only: str) -> Suite:
    """A suite whose queries and generator come with mppsim."""
    name, own = f"{suite}_{rows}", _OWN_SUITES[suite]
    queries, ddl = read_queries(own.QUERIES, only), read_ddl(None, own.QUERIES)
    return Suite(name, queries, None, Generated(name, partial(own.write_tables, rows)), ddl)


def with_generated_job(suite: Suite, queries: Path) -> Suite:
    """All of the directory's queries shape the rows, so that --only does not change them."""
    from mppsim.bench.workloads import job_data

    texts = list(read_queries(queries).values())
    digest = hashlib.sha256(repr((suite.ddl, texts)).encode()).hexdigest()[:8]
    write = partial(job_data.write_tables, suite.ddl or "", texts, suite.scale or 1)
    data = Generated(f"{suite.schema}_{digest}", write)
    return replace(suite, data=data, caveat=job_data.CAVEAT)


def run_suite(testbeds: Sequence[Testbed], suite: Suite) -> Results:
    setup = testbeds[0].setup
    contenders, dataset = prepare(testbeds, suite)
    oracle, peers = _oracle_and_peers(testbeds[0], suite, dataset, contenders[0])
    oracle_name = str(oracle) if isinstance(oracle, Path) else oracle.name
    contenders += peers
    counts = dataset.row_counts(testbeds[0].loader(dataset.schema))
    results = Results(
        suite.schema,
        f"Schema {dataset.schema}. {describe_all(testbeds, contenders[0].name)}\n"
        f"Answers are checked against {oracle_name}. {suite.caveat}".rstrip(),
        oracle_name,
        suite.ddl or _inferred_ddl(dataset),
        {table: f"{count:,}" for table, count in counts.items()},
        scale=suite.scale,
    )
    results.start_table(suite.queries, [each.name for each in contenders])
    injected = _find_injected(contenders, suite) if setup.explains else {}
    for name, sql in suite.queries.items():
        trials = race(contenders, sql, setup.runs)
        check_answers(name, sql, trials, oracle)
        facts = {"case": name, "schema": suite.schema}
        results.add(Case(name, trials, facts, injected.get(name, frozenset())))
    return results


def prepare(testbeds: Sequence[Testbed], suite: Suite) -> tuple[list[Contender], Dataset]:
    """Every server's contenders, and the first one's tables. All checks precede the loading."""
    if suite.ddl and not all(testbed.server.is_mppsim for testbed in testbeds):
        check_confined(suite.ddl)
    schemas = {one: one.scratch_schema() if one.setup.dsn else suite.schema for one in testbeds}
    contenders = [
        contender
        for testbed, schema in schemas.items()
        for contender in testbed.contenders(schema, {})
    ]
    datasets = [load_suite(testbed, suite, schema) for testbed, schema in schemas.items()]
    return contenders, datasets[0]


def _oracle_and_peers(
    testbed: Testbed, suite: Suite, dataset: Dataset, baseline: Contender
) -> tuple[Path | Contender, list[Contender]]:
    # Under a language's collation, DuckDB's order of text would count as the right one.
    oracle = suite.answers or (None if testbed.server.sorts_bytewise else baseline)
    peers: dict[str, Peer] = {}
    for name in {*testbed.setup.peers, *([] if oracle else ["duckdb"])}:
        if name == "duckdb":
            peers[name] = dataset.duckdb(testbed.directory / "bench")
        else:
            peers[name] = PEERS[name]()
            dataset.load_peer(peers[name])
    contenders = {name: peer.contender() for name, peer in peers.items()}
    return oracle or contenders["duckdb"], [contenders[name] for name in testbed.setup.peers]


def _find_injected(contenders: Sequence[Contender], suite: Suite) -> dict[str, frozenset[str]]:
    """The first step of Anser's method: the times of the other queries are only noise."""
    found = {name: with_filters(contenders, sql) for name, sql in suite.queries.items()}
    names = [name for name, planners in found.items() if planners]
    print(f"Queries with a runtime filter: {', '.join(names) or 'none'}.\n", flush=True)
    return found


def _inferred_ddl(dataset: Dataset) -> str:
    schemas = {table: pq.read_schema(paths[0]) for table, paths in dataset.files.items()}
    return "\n".join(create_table(*table, is_distributed=True) for table in schemas.items())


def check_answers(name: str, sql: str, raced: Sequence[Trial], oracle: Path | Contender) -> None:
    known = next((t.answers for t in raced if t.contender == oracle), [])
    trials = [trial for trial in raced if not (trial.contender.is_peer or trial.failure)]
    if not trials:
        return
    try:
        if isinstance(oracle, Path):
            expected = answers.csv_rows(oracle / f"{name}.csv", trials[0].answers[0].schema)
        else:
            oracle.before_run()
            expected = answers.table_rows(known[0] if known else oracle.run(sql))
    except (SqlError, OSError) as error:
        for trial in trials:
            trial.failure = f"no answer to check against: {error}"
        return
    for trial in trials:
        trial.judge(answers.difference(sql, rows, expected) for rows in trial.answers)
    doubted = [trial for trial in trials if trial.failure]
    if doubted and isinstance(oracle, Contender) and oracle.second_opinion:
        with suppress(SqlError):
            expected = answers.table_rows(oracle.second_opinion(sql))
            for trial in doubted:
                trial.judge(answers.difference(sql, rows, expected) for rows in trial.answers)
