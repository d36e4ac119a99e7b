import os
import subprocess
import sys

CALLEE = """
from mppsim.columns.kernel import inline

@inline
def step(value):
    return value + {increment}
"""
CALLER = """
import sys
import numpy as np
from callee import step
from mppsim.columns.kernel import kernel

@kernel
def total(values):
    result = 0
    for value in values:
        result += step(value)
    return result

print([total(np.arange(4, dtype=dtype)) for dtype in sys.argv[1:]], len(total.stats.cache_misses))
"""


def start(directory, *dtypes):
    environment = os.environ | {"XDG_CACHE_HOME": str(directory / "cache")}
    command = [sys.executable, "-B", directory / "caller.py", *dtypes]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def write_sources(directory, increment):
    (directory / "callee.py").write_text(CALLEE.format(increment=increment))
    (directory / "caller.py").write_text(CALLER)


def test_concurrent_cold_starts_compile_each_version_once(tmp_path):
    write_sources(tmp_path, 1)
    orders = [("i1", "i2", "i4"), ("i2", "i4", "i1"), ("i4", "i1", "i2")]
    processes = [start(tmp_path, *order) for order in orders]
    outputs = [process.communicate()[0].rsplit(" ", 1) for process in processes]
    assert [totals for totals, _ in outputs] == ["[10, 10, 10]"] * 3
    assert sum(int(compiled) for _, compiled in outputs) == 3
    assert start(tmp_path, "i1", "i2", "i4").communicate()[0] == "[10, 10, 10] 0\n"


def test_a_changed_callee_in_another_file_is_noticed(tmp_path):
    for increment, expected in [(1, "[10] 1\n"), (2, "[14] 1\n")]:
        write_sources(tmp_path, increment)
        assert start(tmp_path, "i8").communicate()[0] == expected
