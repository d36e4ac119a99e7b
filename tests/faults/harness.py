"""A cluster to break, a join to break it with, and ways to see what is left."""

import json
import socket
import sqlite3
import time
from contextlib import closing, suppress

import psutil
import psycopg

COORDINATOR = 1  # its dbid; segment N has N + 2
PATIENCE_SECONDS = 60

TABLES = """
CREATE TABLE build AS SELECT g AS place, g * 7919 % 100003 AS id FROM generate_series(1, 300) g;
CREATE TABLE probe AS SELECT g AS place, g * 31 % 100003 AS id FROM generate_series(1, 6000) g
"""
_EXCHANGING = " --anser.cost_gate=off --anser.transfer=off --optimizer_enable_motion_broadcast=off"
JOIN = "SELECT count(*), sum(p.place) FROM build b JOIN probe p USING (id)"
_BUILD_IDS = {g * 7919 % 100003 for g in range(1, 301)}
_MATCHES = [g for g in range(1, 6001) if g * 31 % 100003 in _BUILD_IDS]
JOINED = [(len(_MATCHES), sum(_MATCHES))]


def connect(cluster, options=""):
    options += _EXCHANGING
    return psycopg.connect(cluster.dsn, autocommit=True, prepare_threshold=None, options=options)


def hang_up(connection):
    """Vanish without a word, even while another thread waits for an answer."""
    with socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as sock:
        sock.shutdown(socket.SHUT_RDWR)


def inject(connection, name, type, dbid, first=1, last=None, extra=0):
    call = "SELECT gp_inject_fault(%s, %s, '', '', '', %s, %s, %s, %s)"
    arguments = (name, type, first, last or first, extra, dbid)
    return connection.execute(call, arguments).fetchone()[0]


def await_fault(connection, name, dbid):
    connection.execute("SELECT gp_wait_until_triggered_fault(%s, 1, %s)", (name, dbid))


def reset_faults(connection):
    connection.execute("SELECT gp_inject_fault('all', 'reset', dbid) FROM gp_segment_configuration")


def wait_until(condition, what="a condition"):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)


def family(cluster):
    """The coordinator, the fork server and the segments."""
    state = cluster.state
    coordinator = psutil.Process(state.coordinator.pid)
    segments = [psutil.Process(segment.pid) for segment in state.segments]
    return [coordinator, *coordinator.children(), *segments]


def count_gangs(cluster):
    """Each has one connection from segment 0 to segment 1."""
    first, second = cluster.state.segments[:2]
    connections = psutil.Process(first.pid).net_connections()
    return sum(bool(each.raddr) and each.raddr.port == second.port for each in connections)


def is_gone(process):
    """A zombie's sockets stay open until the last of its other threads has ended."""
    with suppress(psutil.NoSuchProcess):
        is_dead = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
        return is_dead or not process.is_running()
    return True


def stray_files(directory, nodes=None):
    """The table files that are on the disk or in the catalog, but not both.

    On Ray, the segments' directories are somewhere under `nodes`.
    """
    with closing(sqlite3.connect(f"file:{directory}/catalog.db?mode=ro", uri=True)) as catalog:
        tables = [json.loads(files) for (files,) in catalog.execute("SELECT files FROM relations")]
    named = {
        (f"seg{segment}", "tables", name)
        for table in tables
        for segment, files in enumerate(table)
        for name, *_ in files
    }
    return named ^ {path.parts[-3:] for path in (nodes or directory).glob("**/tables/*")}
