"""Real sources, each with a way to run statements on it directly."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from typing import NamedTuple

import duckdb
import psycopg
import pymysql
import pytest

from tests.generator.compare import connect, scratch_schema

PASSWORD = "hunter2-secret"


class Remote(NamedTuple):
    type: str
    address: str
    run: Callable[[str], list]

    def attach(self, connection, name="r"):
        address = psycopg.sql.Literal(self.address).as_string()
        connection.execute(f"ATTACH {address} AS {name} (TYPE {self.type})")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def ours(cluster):
    with connect(cluster(3).dsn) as connection, scratch_schema(connection):
        yield connection


@pytest.fixture(scope="module")
def pg(postgres, postgres_dsn):
    def run(sql):
        cursor = postgres.execute(sql)
        return cursor.fetchall() if cursor.description else []

    run("CREATE COLLATION nocase (provider=icu, locale='und-u-ks-level2', deterministic=false)")
    return Remote("postgres", psycopg.conninfo.make_conninfo(postgres_dsn, password=PASSWORD), run)


@pytest.fixture(scope="session")
def mariadb_port(tmp_path_factory):
    server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if server is None:
        pytest.skip("MariaDB is not installed")
    directory, port = tmp_path_factory.mktemp("mariadb"), free_port()
    options = ["--no-defaults", f"--datadir={directory}/data", "--innodb-log-file-size=8M"]
    options += ["--innodb-flush-method=nosync"] + ["--user=root"] * (os.geteuid() == 0)
    install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal"]
    subprocess.run(install, check=True, capture_output=True)
    options += [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={directory}/socket"]
    options.append("--log-warnings=0")  # nobody reads the pipe later
    with subprocess.Popen([server, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("ready for connections" in line for line in process.stderr)
            yield port
        finally:
            process.kill()


@pytest.fixture(scope="module")
def mariadb(mariadb_port):
    name = f"test{time.monotonic_ns()}"
    with pymysql.connect(host="127.0.0.1", port=mariadb_port, user="root", autocommit=True) as root:

        def run(sql):
            with root.cursor() as cursor:
                cursor.execute(sql)
                return list(cursor.fetchall())

        run(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        run(f"CREATE USER {name}@localhost IDENTIFIED BY '{PASSWORD}'")
        run(f"GRANT SELECT ON {name}.* TO {name}@localhost")
        run(f"USE {name}")
        run("SET time_zone = '+00:00'")
        login = f"user={name} password={PASSWORD} database={name}"
        yield Remote("mariadb", f"host=127.0.0.1 port={mariadb_port} {login}", run)


@pytest.fixture
def duck(tmp_path):
    def run(sql):
        with duckdb.connect(tmp_path / "source.duckdb") as connection:
            return connection.execute(f"SET TimeZone = 'UTC'; {sql}").fetchall()

    return Remote("duckdb", str(tmp_path / "source.duckdb"), run)


@pytest.fixture(params=["pg", "mariadb", "duck"])
def remote(request):
    return request.getfixturevalue(request.param)
