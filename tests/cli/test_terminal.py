"""The shell and psql as a person meets them, in a pseudo-terminal."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from mppsim.cli.console.terminal import _History

ENDLESS = "SELECT count(*) FROM generate_series(1, 1000000000000) g WHERE g % 7 = 9;"
UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"
PROMPT = "mppsim=#"
# The terminal has to be the child's own for Ctrl-C to reach it.
TAKE_TERMINAL = "import os, sys; os.login_tty(os.dup(0)); os.execvp(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.unread = descriptor, process, ""

    def type(self, keys, *expected):
        os.write(self.descriptor, keys.encode())
        for text in expected:
            assert self.shows(text, 60), f"{text!r} is not in {self.unread!r}"

    def shows(self, text, seconds):
        deadline = time.monotonic() + seconds
        while text not in self.unread:
            if not select.select([self.descriptor], [], [], max(deadline - time.monotonic(), 0))[0]:
                return False
            self.unread += os.read(self.descriptor, 65536).decode()
            self.unread = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self.unread)
        self.unread = self.unread.partition(text)[2]
        return True

    def interrupt_a_query(self):
        self.type(f"SELECT 'be' || 'gun'; {ENDLESS}\r", "begun", "(1 row)")
        time.sleep(0.5)
        self.type(CTRL_C, "canceling statement due to user request", PROMPT)


@contextmanager
def terminal(*command):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    words = [sys.executable, "-c", TAKE_TERMINAL, *command]
    with subprocess.Popen(words, stdin=theirs, env=environment) as process:
        try:
            session = Terminal(ours, process)
            session.type("", PROMPT)
            yield session
            session.type(CTRL_D)
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@pytest.fixture
def shell(cluster):
    return lambda: terminal(sys.executable, "-m", "mppsim", "shell", "-D", cluster().data_dir)


def test_editing_completion_and_ctrl_c(shell):
    with shell() as session:
        session.type("SELECT 1000 +\r", "mppsim-#")
        session.type("234;\r", "1234", "(1 row)", PROMPT)
        session.type("CREATE TEMP TABLE completed (quantity int);\r", "CREATE TABLE\r", PROMPT)
        session.type("SELECT * FROM comple\t", "ted")
        session.type(";\r", "quantity", "(0 rows)", PROMPT)
        session.type("SHOW anser.prof\t", "ile")
        session.type(";\r", "adaptive", PROMPT)
        session.type("SELECT 'abandoned\r", "mppsim-#")
        session.type(CTRL_C, PROMPT)
        session.interrupt_a_query()
        session.type("BEGIN;\r", "mppsim=*#")
        session.type("SELECT nope;\r", "LINE 1: SELECT nope;", "^", "mppsim=!#")


def test_history_outlasts_the_shell(shell):
    with shell() as session:
        session.type("SELECT 111 * 111;\r", "12321", PROMPT)
    with shell() as session:
        time.sleep(0.3)  # history is read in the background
        session.type(UP, "111 * 111")
        session.type("\r", "12321", PROMPT)


def test_history_keeps_no_password_and_may_be_unwritable(tmp_path):
    history = _History(tmp_path / "history")
    for line in ("\\set to 'host=h password=x'", "ATACH 'mysql://u:x@h'", "ATTACH :to", "TABLE t"):
        history.store_string(line)
    assert list(history.load_history_strings()) == ["TABLE t"]
    unwritable = _History(tmp_path)
    unwritable.store_string("TABLE t")
    assert list(unwritable.load_history_strings()) == []


def test_ctrl_c_in_psql(cluster):
    if not shutil.which("psql"):
        pytest.skip("psql is not installed")
    with terminal(
        "psql", "-X", "-n", "-P", "pager=off", "-v", f"PROMPT1={PROMPT}", cluster().dsn
    ) as session:
        session.interrupt_a_query()
