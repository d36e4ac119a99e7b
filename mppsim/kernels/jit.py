"""The decorator for hot loops, and their on-disk cache.

numba's own cache breaks when two processes compile at once, and it misses a changed callee in
another file. Here a kernel's entry is named after everything it refers to and written under a lock.
The cache only saves time: an entry that cannot be read, or fails its checksum, is compiled again.
"""

import fcntl
import hashlib
import inspect
import os
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock

Kernel = Callable[..., Any]

# Without numba's runtime a kernel cannot allocate, but it compiles and is called much faster.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any]) -> Kernel:
    """Compile `function` on first use for each combination of argument types.

    Kernels take arrays and numbers, write into arrays that the caller made, and do not raise.
    """
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    compile_unlocked = dispatcher.compile

    def compile_locked(signature: Any) -> Any:
        with global_compiler_lock, ExitStack() as opened:
            if not isinstance(dispatcher._cache, _Cache):
                dispatcher._cache = _Cache(function)
            directory = Path(dispatcher._cache.cache_path)
            with suppress(OSError):
                directory.mkdir(parents=True, exist_ok=True)
                fcntl.flock(opened.enter_context(open(directory / "lock", "w")), fcntl.LOCK_EX)
            return compile_unlocked(signature)

    dispatcher.compile = compile_locked
    return dispatcher


def inline(function: Callable[..., Any]) -> Kernel:
    """A step that only kernels call; it becomes part of their loops."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)


def assembly(compiled: Kernel, *arguments: Any) -> str:
    """A kernel's machine code for such arguments. Compiled anew: the cache has no listing."""
    fresh: Any = numba.njit(**_OPTIONS)(inspect.unwrap(compiled))
    signature = tuple(map(numba.typeof, arguments))
    fresh.compile(signature)
    return str(fresh.inspect_asm(signature))


def cache_directory() -> Path:
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mppsim"
    except RuntimeError:  # a user without a home, as in many containers
        return Path(os.devnull)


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


class _Locator(caching._CacheLocator):
    def __init__(self, function: FunctionType) -> None:
        # An entry names its module, which numba imports when it loads the entry.
        context = (numba.__version__, _OPTIONS, function.__module__)
        recipe = [repr(context).encode(), *_ingredients(function, set())]
        digest = hashlib.sha256(b"\0".join(recipe)).hexdigest()[:20]
        self._path = cache_directory() / f"{function.__name__}-{digest}"

    @classmethod
    def from_function(cls, py_func: FunctionType, py_file: str) -> "_Locator":
        return cls(py_func)

    def get_cache_path(self) -> str:
        return str(self._path)

    def get_source_stamp(self) -> str:
        return self._path.name

    def get_disambiguator(self) -> str:
        return "0"


class _CacheFiles(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)  # type: ignore[assignment]


class _CheckedFiles(caching.IndexDataCacheFile):
    """Each file of machine code ends in a checksum of the code and of its signature, so neither a
    flipped bit nor an index that points to the wrong file gets any code run."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, data)
        with open(self._data_path(self._load_index()[key]), "r+b") as file:
            file.write(self._checksum(key, file.read()))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            content = Path(self._data_path(self._load_index()[key])).read_bytes()
            if content[-4:] == self._checksum(key, content[:-4]):
                return pickle.loads(content)
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):  # a damaged pickle can raise anything
            return dict(super()._load_index())
        return {}

    def _checksum(self, key: Any, code: bytes) -> bytes:
        return zlib.crc32(code, zlib.crc32(repr(key).encode())).to_bytes(4)


class _Cache(caching.FunctionCache):
    _impl_class = _CacheFiles

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """numba's key ends in a hash of the pickled closure, which differs in every process if
        it holds a compiled function. The entry's name covers the closure already."""
        key = super()._index_key(sig, codegen)
        return key[:2] if self._py_func.__closure__ else key

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # no room, no permission, or a damaged name in the index
            super().save_overload(sig, data)
