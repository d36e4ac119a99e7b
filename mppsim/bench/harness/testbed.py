"""The servers that a benchmark runs on, and connections to it as contenders."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mppsim.bench.harness.server import identify
from mppsim.bench.harness.session import FILTERS_OFF, NO_FILTER, Session, apply_settings
from mppsim.bench.harness.trials import Assignments, Contender
from mppsim.cluster.connection import Connection
from mppsim.cluster.launch import running_cluster
from mppsim.errors import SqlError, SqlState
from mppsim.storage.directory import MAX_SEGMENTS, DataDirectory

AS_IT_IS = ""  # the name of the variant that changes no setting
FILTER_VARIANTS = {
    NO_FILTER: FILTERS_OFF,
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
    variants: Mapping[str, Assignments] = field(default_factory=lambda: {AS_IT_IS: {}})
    peers: tuple[str, ...] = ()
    runs: int = 5  # after a first; with 0, that one is timed
    reuse_plans: bool = False
    plugins: tuple[Path, ...] = ()
    patched_dsn: str | None = None  # a second server, which takes turns with the first
    explains: bool = False  # find out which plans have filters


class Testbed:
    """One server."""

    def __init__(
        self, setup: Setup, dsn: str, directory: Path, cleanup: ExitStack, role: str = ""
    ) -> None:
        self.setup = setup
        self.directory = directory  # the cluster's, unless there is a DSN; generated files go here
        self.server = identify(dsn)
        self.name = role or self.server.product
        self._cleanup = cleanup
        self._sessions = cleanup.enter_context(ExitStack())

    def connect(self, settings: Assignments) -> Connection:
        connection = self._sessions.enter_context(self.server.connect())
        self.server.check_settings(connection, settings)
        apply_settings(connection, settings)
        return connection

    def loader(self, schema: str) -> Connection:
        """A connection for setting tables up, which is no part of what is measured."""
        unthrottled = {"netem.link": ""} if self.server.is_mppsim else {}
        return self.connect({"search_path": schema, **unthrottled})

    def scratch_schema(self) -> str:
        name = self._cleanup.enter_context(self.server.scratch_schema("bench"))
        self._cleanup.callback(self._sessions.close)  # first: they may hold locks on its tables
        return name

    def scratch_loader(self) -> tuple[str, Connection]:
        """A scratch schema that exists, and a loader for it."""
        schema = self.scratch_schema()
        loader = self.loader(schema)
        loader.sql(f"CREATE SCHEMA {schema}")
        return schema, loader

    @cached_property
    def link(self) -> str:
        """An mppsim cluster's, under the user's settings."""
        return str(self.connect(self.setup.settings).sql("SHOW netem.link")[0][0].as_py())

    def session(self, schema: str | None = None) -> Session:
        common = {"search_path": schema} if schema else {}
        if not self.server.is_mppsim:
            common["default_transaction_read_only"] = "on"
        elif not self.setup.reuse_plans:  # the peers plan every time
            common["enable_plan_cache"] = "off"
        return Session(self.server, self.connect({}), common)

    def contenders(self, schema: str, settings: Assignments) -> list[Contender]:
        """One for each variant. The user's settings override those given here."""
        variants = {
            self.name_of(name): {**settings, **self.setup.settings, **variant}
            for name, variant in self.setup.variants.items()
        }
        compares = len(variants) > 1 and self.name != "patched"
        return self.session(schema).contenders(variants, adds_reference=compares)

    def name_of(self, variant: str) -> str:
        if variant == AS_IT_IS:
            return self.name
        return f"{self.name}, {variant}" if self.setup.patched_dsn else variant

    def describe(self, link: str | None = None) -> str:
        server = self.server
        if not server.is_mppsim:
            return f"Server: {server.version}." + (
                server.warning and f"\nWARNING:  {server.warning}\n"
            )
        machines = f"cores: {os.cpu_count()}"
        if server.is_on_ray:
            machines, link = f"Ray nodes: {server.hosts}", "their own network"
        link = link or self.link or "not throttled"
        return f"Segments: {server.segments}; {machines}; link: {link}; engine: mppsim."


def describe_all(testbeds: Sequence[Testbed], baseline: str, link: str | None = None) -> str:
    """What every comparison says first: the cluster, the engine, the baseline and the method."""
    setup = testbeds[0].setup
    servers = [f"[{one.name}] " * bool(setup.patched_dsn) + one.describe(link) for one in testbeds]
    method = describe_runs(setup.runs, setup.reuse_plans)
    return "\n".join([*servers, f"Baseline: {baseline}. {method}"])


def describe_runs(runs: int, reuses_plans: bool) -> str:
    times = f"over {runs} runs after a first" if runs else "of a single run"
    plans = "Plans are reused" if reuses_plans else "Each run is planned anew"
    return f"Times are in ms, {times}. {plans}."


@contextmanager
def open_testbeds(setup: Setup) -> Iterator[list[Testbed]]:
    """A server of any kind, or a baseline and a patched one."""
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
        roles = {"baseline": dsn, "patched": setup.patched_dsn} if setup.patched_dsn else {"": dsn}
        yield [Testbed(setup, url, directory, cleanup, role) for role, url in roles.items()]


@contextmanager
def open_testbed(setup: Setup) -> Iterator[Testbed]:
    """One mppsim cluster."""
    with open_testbeds(setup) as (testbed,):
        if not testbed.server.is_mppsim:
            message = f"this command needs an mppsim cluster, not {testbed.server.product}"
            raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)
        yield testbed
