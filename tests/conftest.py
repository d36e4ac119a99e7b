"""Real servers for the tests: mppsim clusters, and PostgreSQL as the oracle."""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import psycopg
import pytest
from hypothesis import settings

import mppsim
from tests.postgres import running_postgres

# The first example of a property may wait for a kernel to compile.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Tests compile what they need. A precompiler would only compete with them.
os.environ["MPPSIM_PRECOMPILE"] = "off"

# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

_database_numbers = itertools.count()

# Each of these directories has a server of its own, which only one worker need start.
_DIRECTORIES_WITH_A_SERVER = ("tests/faults/", "tests/federation/")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, one worker runs a whole file in order. Workers share no server."""
    for item in items:
        file = item.nodeid.partition("::")[0]
        group = next(filter(file.startswith, _DIRECTORIES_WITH_A_SERVER), file)
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def cluster():
    """`cluster(segments)` is a running cluster that all tests of a worker share."""
    running = {}
    with ExitStack() as stack:

        def with_segments(segments=3):
            if segments not in running:
                running[segments] = stack.enter_context(mppsim.Cluster(segments=segments))
            return running[segments]

        yield with_segments


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as url:
        yield url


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


@pytest.fixture(scope="session")
def command():
    """`command("status", "-D", path)` runs `mppsim` and checks its exit status."""

    def run(*arguments, status=0, **options):
        words = [sys.executable, "-m", "mppsim", *map(str, arguments)]
        process = subprocess.run(words, capture_output=True, text=True, **options)
        assert process.returncode == status, process.stdout + process.stderr
        assert "Traceback" not in process.stderr
        return process

    return run
