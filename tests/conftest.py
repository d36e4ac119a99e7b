"""Real servers for the tests: mppsim clusters, and PostgreSQL as the oracle."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

import mppsim

# The first example of a property may wait for a kernel to compile.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_database_numbers = itertools.count()


@pytest.fixture(scope="session")
def cluster():
    """`cluster(segments)` is a running cluster that all tests share."""
    running = {}
    with ExitStack() as stack:

        def with_segments(segments=3):
            if segments not in running:
                running[segments] = stack.enter_context(mppsim.Cluster(segments=segments))
            return running[segments]

        yield with_segments


@pytest.fixture(scope="session")
def postgres_server():
    """The URL, without a database, of a PostgreSQL with the C collation."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if found[0] is None:
        pytest.skip("PostgreSQL is not installed")
    programs = Path(found[0]).parent
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(directory, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, capture_output=True)

        run("initdb", "--locale=C", "-E", "UTF8", "-A", "trust", "-U", "postgres", "--no-sync")
        options = f"-p {port} -k {directory} -h 127.0.0.1 -c fsync=off -c timezone=UTC -c jit=off"
        run("pg_ctl", "-o", options, "-l", f"{directory}/log", "start")
        yield f"postgresql://postgres@127.0.0.1:{port}"
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="module")
def postgres_dsn(postgres_server):
    """A fresh database for each test module."""
    name = f"test{next(_database_numbers)}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture(scope="module")
def postgres(postgres_dsn):
    with psycopg.connect(postgres_dsn, autocommit=True) as connection:
        yield connection


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every server, so there a test that skips for want of one has failed."""
    report = yield
    if os.environ.get("CI") and report.skipped and "not installed" in str(report.longrepr):
        report.outcome = "failed"
    return report
