"""The soak's clients, and the record against which they check whatever they read."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress

import psycopg

from tests.faults.harness import JOIN, JOINED, connect, hang_up

ROWS_A_WRITE, ACCOUNTS = 6, 12
WRITTEN_TABLES = f"""
CREATE TABLE ledger (part int, write bigint, amount int) DISTRIBUTED BY (part);
CREATE TABLE account AS SELECT g AS id, 0 AS balance FROM generate_series(1, {ACCOUNTS}) g;
CREATE TABLE tally AS SELECT 0 AS transfers DISTRIBUTED REPLICATED
"""
_APPEND = f"INSERT INTO ledger SELECT g, %d, %d FROM generate_series(1, {ROWS_A_WRITE}) g"
# One statement, so one snapshot of all three tables.
_AUDIT = """
SELECT write, count(*), max(amount), (SELECT sum(balance) FROM account), (TABLE tally)
FROM ledger GROUP BY write
"""
_ROWS = 90_000
_TOTAL = _ROWS * (_ROWS + 1) // 2
_SERIES = f"(SELECT g, g * 7919 % {_ROWS} + 1 AS k FROM generate_series(1, {_ROWS}) g)"  # shuffled
# Each holds more than a process has under the small budget.
_LARGE_READS = [
    (
        f"SELECT count(*), sum(length(b.pad)) FROM {_SERIES} a FULL JOIN "
        f"(SELECT k, lpad(g::text, 100) AS pad FROM {_SERIES} s) b ON a.g = b.k",
        (_ROWS, 100 * _ROWS),
    ),
    (
        f"SELECT count(*), sum(r) FROM (SELECT k, rank() OVER (ORDER BY k) r FROM {_SERIES} s) w "
        "WHERE r = k",
        (_ROWS, _TOTAL),
    ),
    (f"SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY k) FROM {_SERIES} s", (_ROWS // 2,)),
]
_FAULT_STATES = ("08006", "57014", "XX009")  # a lost connection, a cancel, an injected error
_PAUSE_SECONDS = 0.02


class Record:
    """What the clients have been told. Any other write may or may not have been committed."""

    def __init__(self):
        self.lock = threading.Lock()
        self.amounts = {}  # of every write that was begun
        self.committed = set()
        self.failed = {}  # with their errors
        self.counts = Counter()

    def begin(self, amount):
        with self.lock:
            self.amounts[write := len(self.amounts)] = amount
        return write

    def audit(self, connection):
        with self.lock:
            committed = set(self.committed)
        rows = connection.execute(_AUDIT).fetchall()
        amounts = {write: amount for write, _, amount, _, _ in rows}
        totals = (sum(amounts.values()) * ACCOUNTS // 2, sum(map(bool, amounts.values())))
        with self.lock:
            assert not committed - amounts.keys(), "a commit was lost"
            errors = [self.failed[write] for write in self.failed.keys() & amounts.keys()]
            assert not errors, f"a write is there that failed with {errors}"
            assert amounts.items() <= self.amounts.items(), "a row is wrong"
            assert {row[1] for row in rows} <= {ROWS_A_WRITE}, "a write is partly there"
            assert {row[3:] for row in rows} <= {totals}, "an update was lost"
            self.committed |= amounts.keys()


class Client(threading.Thread):
    def __init__(self, soak, seed):
        super().__init__(daemon=True)
        self.next_link = ""
        self.last_answer = time.monotonic()
        self.failure = None
        self._soak = soak
        self._record = soak.record
        self._random = random.Random(seed)
        self._connection = None
        self._reconnecting = threading.Lock()

    def run(self):
        try:
            while not self._soak.over.wait(self._random.uniform(0, 2 * _PAUSE_SECONDS)):
                self._take_a_turn()
                self.last_answer = time.monotonic()
        except BaseException as failure:
            self.failure = failure
        with self._reconnecting:
            if self._connection is not None:
                self._connection.close()

    def cancel(self):
        with self._reconnecting, suppress(psycopg.Error):
            if self._connection is not None:
                self._connection.cancel_safe()

    def vanish(self):
        with self._reconnecting, suppress(psycopg.Error, OSError):
            if self._connection is not None:
                hang_up(self._connection)

    def _take_a_turn(self):
        link, self.next_link = self.next_link, ""
        kinds = [self._join] * 3 + [self._append, self._transfer, self._audit]
        work = self._random.choice(kinds + [self._large_read] * 2 * bool(self._soak.memory))
        try:
            if self._connection is None or self._connection.closed:
                self._reconnect()
            if self._connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                self._connection.execute("ROLLBACK")
            self._connection.execute(f"SET netem.link = '{link}'")
            work()
            outcome = work.__name__.strip("_") + "s"
        except psycopg.Error as error:
            is_lost = error.sqlstate is None and isinstance(error, psycopg.OperationalError)
            if not is_lost and error.sqlstate not in _FAULT_STATES:
                raise
            outcome = "clean errors"
        with self._record.lock:
            self._record.counts[outcome] += 1

    def _reconnect(self):
        with self._soak.restarting:
            cluster = self._soak.cluster
        fresh = connect(cluster, "-c netem.timeout_ms=50 -c anser.timeout_ms=200")
        with self._reconnecting:
            old, self._connection = self._connection, fresh
            if old is not None:
                old.close()

    def _join(self):
        profile = self._random.choice(["adaptive"] * 4 + ["aggressive"])
        self._connection.execute(f"SET anser.profile = {profile}")
        topology = self._random.choice(["auto", "star", "host_fold", "tree", "peer"])
        delivery = self._random.choice(["push", "pull"])
        self._connection.execute(
            f"SET anser.topology = {topology}; SET anser.delivery = {delivery}"
        )
        assert self._connection.execute(JOIN).fetchall() == JOINED, "a join's answer is wrong"

    def _large_read(self):
        sql, expected = self._random.choice(_LARGE_READS)
        if self._random.random() < 0.5:
            assert self._connection.execute(sql).fetchall() == [expected], "a large read is wrong"
        elif "Disk Usage" in str(self._connection.execute(f"EXPLAIN ANALYZE {sql}").fetchall()):
            with self._record.lock:
                self._record.counts["spills seen"] += 1

    def _audit(self):
        self._record.audit(self._connection)

    def _append(self):
        write = self._record.begin(0)
        self._write(write, [], _APPEND % (write, 0))

    def _transfer(self):
        amount, half = self._random.randrange(1, 100), self._random.randrange(2)
        write = self._record.begin(amount)
        steps = [
            "BEGIN",
            _APPEND % (write, amount),
            f"UPDATE account SET balance = balance + {amount} WHERE id % 2 = {half}",
            "UPDATE tally SET transfers = transfers + 1",
        ]
        self._write(write, steps, "COMMIT")

    def _write(self, write, steps, committing):
        try:
            for statement in [*steps, committing]:
                self._connection.execute(statement)
        except psycopg.Error as error:
            in_doubt = self._connection.closed or "after_commit" in str(error)
            if statement is not committing or not in_doubt:
                with self._record.lock:
                    self._record.failed[write] = error
            raise
        with self._record.lock:
            self._record.committed.add(write)
