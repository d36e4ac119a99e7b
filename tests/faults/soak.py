"""`python -m tests.faults.soak --seed 1 --faults 1000`: eight clients under random faults.

The seed decides the faults and the clients' work, but not how they interleave.
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import psycopg

import mppsim
from mppsim.cluster.connection import Connection
from mppsim.dispatcher.running.gang_pool import KEPT_GANGS
from tests.faults import harness
from tests.faults.harness import COORDINATOR, family, inject, is_gone, wait_until
from tests.faults.soak_clients import WRITTEN_TABLES, Client, Record
from tests.support.loopback_ray import loopback_ray

CLIENTS, SEGMENTS = 8, 3
SMALL_BUDGET = "480MB"  # the least for three segments: 8 MB for the statements in each process
_ANYWHERE = ["error", "error", "interrupt", "fatal"]
_SEND = [*_ANYWHERE, "drop", "delay"]
_FILTER_SEND = [*_SEND, "duplicate", "corrupt"]
_ON_COORDINATOR = {
    "anser_before_deliver": _FILTER_SEND,
    "dispatch_send": _SEND,
    "before_commit": _ANYWHERE,
    "after_commit": _ANYWHERE,
}
_ON_SEGMENTS = {
    "anser_before_publish": _FILTER_SEND,
    "anser_before_subscribe": _FILTER_SEND,
    "anser_after_chunk": [*_ANYWHERE, "skip"],
    "motion_send": _SEND,
    "report_send": _SEND,
    "exec_mpp_query_start": _ANYWHERE,
    "file_before_write": _ANYWHERE,
    "file_after_write": _ANYWHERE,
}
_PLACES = [(*point, COORDINATOR) for point in _ON_COORDINATOR.items()]
_PLACES += [(*point, 2 + at) for point in _ON_SEGMENTS.items() for at in range(SEGMENTS)]
_LARGEST_SALVO = 12
_MOST_IDLE_THREADS = 16 + psutil.cpu_count()  # Arrow starts those of its two pools on demand
_LINKS = ["partition 0", "partition 2", "partition 1 3", "loss 5%", "delay 1ms 1ms slow 2 20x"]


class Soak:
    def __init__(self, directory, seed, memory=None, ray=None):
        self.memory = memory
        self._ray = ray
        self.record = Record()
        self.over = threading.Event()
        self.restarting = threading.Lock()
        self._directory = directory
        self._random = random.Random(seed)
        self._processes = set()
        self._start_cluster()

    def run(self, faults):
        """Raises AssertionError if a promise is broken; otherwise says what was done."""
        self.cluster.sql(f"{harness.TABLES}; {WRITTEN_TABLES}")
        self._clients = [Client(self, self._random.random()) for _ in range(CLIENTS)]
        for client in self._clients:
            client.start()
        try:
            struck = self._strike(faults)
            if self.memory:
                wait_until(lambda: self.record.counts["spills seen"], "a spill")
        finally:
            self.over.set()
        wait_until(lambda: not any(client.is_alive() for client in self._clients), "the clients")
        self._check_clients()
        self.record.audit(self._admin)
        wait_until(lambda: self._queue("running + waiting") == 1, "the memory to be given back")
        self._count_waits()
        nodes = self._ray and self._ray.data
        wait_until(lambda: not harness.stray_files(self._directory, nodes), "stray files to go")
        self._admin.close()
        Connection.close(self.cluster)  # its session, not its processes
        if not self._ray:  # whose own sockets and threads stay
            wait_until(
                lambda: all(map(_is_at_rest, family(self.cluster))), "sockets and threads to go"
            )
        log = (self._directory / "server.log").read_text()
        assert "Traceback" not in log, log
        return struck, self.record.counts

    def close(self):
        self._admin.close()
        self.cluster.close()
        wait_until(lambda: all(map(is_gone, self._processes)), "the processes to end")

    def _strike(self, faults):
        weights = {
            self._spoil_link: 60,
            self._cancel: 50,
            self._vanish: 40,
            self._pause_segment: 20,
            self._crash_segment: 12,
            self._kill_segment: 12,
            self._crash_coordinator: 6,
            self._stop_segment: 3,
            self._kill_fork_server: 2,
        }
        if self._ray:  # it has no emulated link or fork server, and restarts only dead segments
            for fault in (self._spoil_link, self._kill_fork_server, self._stop_segment):
                del weights[fault]
        struck = Counter()
        while struck.total() < faults:
            (fault,) = self._random.choices(list(weights), list(weights.values()))
            self._processes.update(family(self.cluster))
            fault()
            struck[fault.__name__.strip("_").replace("_", " ")] += 1
            count = min(self._random.randint(1, _LARGEST_SALVO), faults - struck.total())
            self._salvo(count)
            struck["injected"] += count
            self._check_clients()
        return struck

    def _queue(self, figure):
        return self._admin.execute(f"SELECT {figure} FROM mppsim_memory").fetchone()[0]

    def _count_waits(self):
        """Once for each coordinator."""
        waits = self._queue("waits")
        with self.record.lock:
            self.record.counts["waits for memory"] += waits

    def _check_clients(self):
        for client in self._clients:
            if client.failure is not None:
                raise client.failure
            assert time.monotonic() - client.last_answer < harness.PATIENCE_SECONDS, "a hang"

    def _start_cluster(self):
        self.cluster = mppsim.Cluster(
            SEGMENTS,
            data_dir=self._directory,
            memory=self.memory,
            ray=self._ray and self._ray.address,
        )
        self._admin = harness.connect(self.cluster, "-c statement_timeout=60s")
        self._processes.update(family(self.cluster))

    def _salvo(self, count):
        """Several injected faults at once. Returns when all have struck."""
        chosen = self._random.sample(_PLACES, count)
        for name, types, dbid in chosen:
            first, extra = self._random.randint(1, 2), self._random.randrange(100)
            inject(self._admin, name, self._random.choice(types), dbid, first, extra=extra)
        for name, _, dbid in chosen:
            harness.await_fault(self._admin, name, dbid)
        harness.reset_faults(self._admin)

    def _spoil_link(self):
        self._random.choice(self._clients).next_link = self._random.choice(_LINKS)

    def _cancel(self):
        self._random.choice(self._clients).cancel()

    def _vanish(self):
        self._random.choice(self._clients).vanish()

    def _ending_a_segment(self, harm):
        content = self._random.randrange(SEGMENTS)
        process = psutil.Process(self.cluster.state.segments[content].pid)
        with suppress(psycopg.errors.ConnectionFailure):
            harm(process, content + 2)
        wait_until(lambda: self.cluster.state.segments[content].pid not in (0, process.pid))

    def _crash_segment(self):
        self._ending_a_segment(lambda _, dbid: self._set_to_crash(_ON_SEGMENTS, dbid))

    def _kill_segment(self):
        self._ending_a_segment(lambda process, _: process.kill())

    def _stop_segment(self):
        self._ending_a_segment(lambda process, _: process.suspend())

    def _pause_segment(self):
        process = self._random.choice(family(self.cluster)[-SEGMENTS:])
        process.suspend()
        time.sleep(self._random.uniform(0, 0.1))
        process.resume()

    def _kill_fork_server(self):
        for process in family(self.cluster)[1:-SEGMENTS]:
            process.kill()

    def _crash_coordinator(self):
        processes = family(self.cluster)
        self._count_waits()
        with suppress(psycopg.OperationalError):
            self._set_to_crash(_ON_COORDINATOR, COORDINATOR)
        wait_until(lambda: is_gone(processes[0]), "the coordinator to crash")
        with self.restarting:
            self.close()
            self._start_cluster()

    def _set_to_crash(self, points, dbid):
        inject(self._admin, self._random.choice(list(points)), "panic", dbid)


def _is_at_rest(process):
    """Only the janitor's gang and those that the pool keeps may be left."""
    sockets = [each for each in process.net_connections() if each.status != psutil.CONN_LISTEN]
    return (
        len(sockets) <= (KEPT_GANGS + 1) * SEGMENTS and process.num_threads() <= _MOST_IDLE_THREADS
    )


def soak(directory, seed, faults, memory=None, ray=None):
    run = Soak(directory, seed, memory, ray)
    try:
        return run.run(faults)
    finally:
        run.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--memory", help=f"a budget, such as {SMALL_BUDGET}; adds spilling work")
    parser.add_argument("--ray", action="store_true", help="on two Ray nodes on this machine")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mppsim-soak-")))
        ray = stack.enter_context(loopback_ray(scratch / "nodes")) if arguments.ray else None
        data = scratch / "data"
        for counts in soak(data, arguments.seed, arguments.faults, arguments.memory, ray):
            print(", ".join(f"{what}: {count}" for what, count in counts.most_common()))
    print("no wrong row, no lost commit, no hang and no leak")
