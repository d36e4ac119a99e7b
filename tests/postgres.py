"""A throwaway PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def program(name):
    """The path of one of PostgreSQL's programs."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")) or [shutil.which(name)]
    if found[0] is None:
        pytest.skip(f"PostgreSQL's {name} is not installed")
    return found[0]


@contextmanager
def running_postgres():
    """The URL, without a database, of a PostgreSQL with the C collation."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(directory, user)

        def run(name, *arguments):
            command = [program(name), "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, capture_output=True)

        run("initdb", "--locale=C", "-E", "UTF8", "-A", "trust", "-U", "postgres", "--no-sync")
        options = f"-p {port} -k {directory} -h 127.0.0.1 -c fsync=off -c timezone=UTC -c jit=off"
        run("pg_ctl", "-o", options, "-l", f"{directory}/log", "start")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
