"""The cluster that a benchmark runs on, and connections to it as contenders."""

import itertools
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from mppsim.bench.timing import Contender
from mppsim.cluster.connection import Connection
from mppsim.cluster.driver import quote_name, quote_text
from mppsim.cluster.launch import running_cluster
from mppsim.storage.directory import MAX_SEGMENTS, DataDirectory

Assignments = Mapping[str, str]

FILTER_VARIANTS = {
    "no filter": {"anser.runtime_filter": "off"},
    "classic": {"anser.profile": "classic"},
    "adaptive": {"anser.profile": "adaptive"},
}


@dataclass(frozen=True)
class Setup:
    """What the user chose. With no directory and no DSN, the cluster is thrown away after."""

    segments: int | None = None
    data_dir: Path | None = None
    dsn: str | None = None
    settings: Assignments = field(default_factory=dict)  # for every variant
    variants: Mapping[str, Assignments] = field(default_factory=lambda: {"mppsim": {}})
    peers: tuple[str, ...] = ()
    runs: int = 5
    reuse_plans: bool = False
    plugins: tuple[Path, ...] = ()


class Testbed:
    def __init__(self, setup: Setup, dsn: str, directory: Path, cleanup: ExitStack) -> None:
        self.setup = setup
        self.directory = directory  # the cluster's, unless there is a DSN; generated files go here
        self._dsn = dsn
        self._cleanup = cleanup

    def connect(self, settings: Assignments) -> Connection:
        connection = self._cleanup.enter_context(Connection(self._dsn))
        apply_settings(connection, settings)
        return connection

    def loader(self, schema: str) -> Connection:
        """A connection for setting tables up, which is no part of what is measured."""
        return self.connect({"search_path": schema, "netem.link": ""})

    def contenders(self, settings: Assignments) -> list[Contender]:
        """A connection for each variant. The user's settings override those given here."""
        return [
            self.contender(name, self.connect({**settings, **self.setup.settings, **variant}))
            for name, variant in self.setup.variants.items()
        ]

    def contender(self, name: str, connection: Connection) -> Contender:
        run_numbers = itertools.count()

        def forget_plans() -> None:
            # A session reuses a plan only under the same settings. The peers plan every time.
            if not self.setup.reuse_plans:
                connection.sql(f"SET application_name = 'bench run {next(run_numbers)}'")

        return Contender(name, connection.sql, partial(_counters, connection), forget_plans)

    def describe(self) -> str:
        connection = self.connect(self.setup.settings)
        count = connection.sql("SELECT count(*) FROM gp_segment_configuration WHERE content >= 0")
        link = connection.sql("SHOW netem.link")[0][0].as_py() or "not throttled"
        return (
            f"Segments: {count[0][0]}; cores: {os.cpu_count()}; link: {link}.\n"
            f"Times are in ms, over {self.setup.runs} runs after a first that is shown apart. "
            + ("Plans are reused." if self.setup.reuse_plans else "Each run is planned anew.")
        )


@contextmanager
def open_testbed(setup: Setup) -> Iterator[Testbed]:
    with ExitStack() as cleanup:
        directory = setup.data_dir or Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mppsim-"))
        )
        segments = setup.segments
        if segments is None and DataDirectory(directory).manifest() is None:
            segments = min(os.cpu_count() or 1, MAX_SEGMENTS)  # as many as a peer has threads
        dsn = setup.dsn or cleanup.enter_context(
            running_cluster(directory, segments, setup.plugins)
        )
        yield Testbed(setup, dsn, directory, cleanup)


def apply_settings(connection: Connection, settings: Assignments) -> None:
    for name, value in settings.items():
        connection.sql(f"SET {'.'.join(map(quote_name, name.split('.')))} = {quote_text(value)}")


def _counters(connection: Connection) -> dict[str, float]:
    (statement,) = connection.sql(
        "SELECT planning_ms, cpu_ms, link_bytes, filter_bytes FROM mppsim_last_statement"
    ).to_pylist() or [{}]
    (filters,) = connection.sql(
        "SELECT max(exchange_ms) AS exchange_ms, sum(rows_pruned) AS rows_pruned "
        "FROM anser_last_query"
    ).to_pylist()
    return {name: float(n) for name, n in (statement | filters).items() if n is not None}
