"""Compiled kernels on disk: a directory for each kernel, and a file for each signature.

numba's own cache breaks when two processes compile at once, and it misses a changed callee in
another file. Here a kernel's directory is named after everything that the kernel refers to.
The cache only saves time: an entry that cannot be read, or fails its checksum, is compiled again.
"""

import fcntl
import hashlib
import os
import pickle
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.registry import cpu_target

from mppsim.kernels.linking import MachineCode


def cache_directory() -> Path:
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mppsim"
    except RuntimeError:  # a user without a home, as in many containers
        return Path(os.devnull)


def cache_name(*ingredients: bytes) -> str:
    """Differs with the ingredients, and with the compiler and the CPU that it compiles for."""
    return hashlib.sha256(b"\0".join((_toolchain(), *ingredients))).hexdigest()[:20]


class KernelCache:
    """Each file ends in a checksum of its code and its signature, so neither a flipped bit, nor a
    file that is half written, nor one with the wrong name gets any code run."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        # An entry names its module, which is imported when the entry is loaded.
        context = repr((options, function.__module__)).encode()
        name = cache_name(context, *_ingredients(function, set()))
        self._directory = cache_directory() / f"{function.__name__}-{name}"

    def load(self, signature: str) -> MachineCode | None:
        with suppress(OSError):
            content = self._path(signature).read_bytes()
            if content[-4:] == _checksum(signature, content[:-4]):
                return MachineCode(*pickle.loads(content))
        return None

    def save(self, signature: str, code: MachineCode) -> None:
        content = pickle.dumps(tuple(code))
        with suppress(OSError):  # no room, or no permission
            self._path(signature).write_bytes(content + _checksum(signature, content))

    @contextmanager
    def turn_to_compile(self) -> Iterator[None]:
        """Processes take turns, so that one compiles and the others load. Each priority has its
        own lock: on a busy machine, a background process could hold one for very long."""
        with ExitStack() as opened:
            with suppress(OSError):
                self._directory.mkdir(parents=True, exist_ok=True)
                lock = opened.enter_context(open(self._directory / f"lock{os.nice(0)}", "w"))
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _path(self, signature: str) -> Path:
        return self._directory / f"{cache_name(signature.encode())}.code"


@cache
def _toolchain() -> bytes:
    cpu = cpu_target.target_context.codegen().magic_tuple()
    return repr((numba.__version__, sys.implementation.cache_tag, cpu)).encode()


def _checksum(signature: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(signature.encode())).to_bytes(4)


def _ingredients(value: Any, seen: set[int]) -> Iterator[bytes]:
    """Everything that decides the machine code of a kernel that refers to `value`."""
    value = getattr(value, "py_func", None) or getattr(value, "_defn", value)
    if isinstance(value, FunctionType):
        if id(value) not in seen and not value.__module__.startswith(("numba", "llvmlite")):
            seen.add(id(value))
            yield from _code_ingredients(value.__code__, value.__globals__, seen)
            yield from _ingredients(value.__defaults__, seen)
            for cell in value.__closure__ or ():
                yield from _ingredients(cell.cell_contents, seen)
    elif isinstance(value, ModuleType):
        ours = value.__name__.startswith("mppsim")
        yield Path(str(value.__file__)).read_bytes() if ours else value.__name__.encode()
    elif isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, ir.Type):
        yield str(value).encode()
    else:
        yield repr(value).encode()


def _code_ingredients(code: CodeType, names: dict[str, Any], seen: set[int]) -> Iterator[bytes]:
    yield code.co_code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_ingredients(constant, names, seen)
        else:
            yield repr(constant).encode()
    for name in code.co_names:
        yield name.encode()
        if name in names:
            yield from _ingredients(names[name], seen)
