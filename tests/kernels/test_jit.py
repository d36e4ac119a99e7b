import os
import subprocess
import sys

import numpy as np
import pytest

from mppsim.kernels.jit import kernel

CALLEE = """
from mppsim.kernels.jit import inline

@inline
def step(value):
    return value + {increment}
"""
CALLER = """
import sys
import numpy as np
from callee import step
from mppsim.kernels.jit import kernel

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


CLOSURES = """
import sys
from mppsim.kernels.jit import inline, kernel

def applying(step):
    return kernel(lambda value: step(value))

kernels = {"double": applying(inline(lambda n: 2 * n)), "negate": applying(inline(lambda n: -n))}
print([(kernels[name](7), len(kernels[name].stats.cache_misses)) for name in sys.argv[1:]])
"""


def test_closures_of_one_function_are_cached_and_kept_apart(tmp_path):
    (tmp_path / "caller.py").write_text(CLOSURES)
    assert start(tmp_path, "double").communicate()[0] == "[(14, 1)]\n"
    assert start(tmp_path, "negate").communicate()[0] == "[(-7, 1)]\n"
    assert start(tmp_path, "double", "negate").communicate()[0] == "[(14, 0), (-7, 0)]\n"


def flip_a_bit_of_machine_code(code):
    content = bytearray(code[0].read_bytes())
    content[content.index(b"\x7fELF") + 100] ^= 1
    code[0].write_bytes(content)


def swap(code):
    contents = [path.read_bytes() for path in code]
    for path, content in zip(code, reversed(contents), strict=True):
        path.write_bytes(content)


def test_damaged_entries_are_compiled_again_and_repaired(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def compilations():
        first = kernel(first_value)
        assert [first(np.array([-300], dtype)) for dtype in ("i2", "i8")] == [-300, -300]
        return len(first.stats.cache_misses)

    assert compilations() == 2
    for harm, lost in [
        (lambda code: os.truncate(code[0], 500), 1),
        (lambda code: os.truncate(code[1], 0), 1),
        (flip_a_bit_of_machine_code, 1),
        (swap, 2),
    ]:
        harm(sorted(tmp_path.rglob("*.code")))
        assert (compilations(), compilations()) == (lost, 0)


def test_a_loaded_kernel_can_also_be_compiled_into_another(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    values = np.array([7])
    kernel(first_value)(values)
    first = kernel(first_value)
    assert (first(values), len(first.stats.cache_misses)) == (7, 0)
    assert kernel(lambda values: -first(values))(values) == -7
    assert first(values) == 7


@pytest.mark.parametrize("home", ["/dev/null", "/proc/nowhere", None])
def test_a_kernel_needs_no_home(monkeypatch, home):
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    if home:
        monkeypatch.setenv("HOME", home)
    else:
        monkeypatch.delenv("HOME", raising=False)
        monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert kernel(first_value)(np.array([7])) == 7


def first_value(values):
    return values[0]
