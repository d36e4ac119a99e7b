"""The decorators for hot loops."""

import inspect
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numba
from numba.core.dispatcher import OmittedArg
from numba.core.registry import CPUDispatcher

from mppsim.kernels.cache import KernelCache
from mppsim.kernels.linking import MachineCode, link

Kernel = Callable[..., Any]

# Without numba's runtime a kernel cannot allocate, but it compiles and is called much faster.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any]) -> Kernel:
    """Compile `function` on first use for each combination of argument types.

    Kernels take arrays and numbers, write into arrays that the caller made, and do not raise.
    """
    return _CachedKernel(function)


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


_Dispatcher: Any = CPUDispatcher  # numba's stubs leave out the hooks that we override


class _CachedKernel(_Dispatcher):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions=_OPTIONS | {"nopython": True})
        self._entry_points: dict[tuple[int, ...], Kernel] = {}  # by numba's codes of the types
        self._inserting = threading.Lock()

    @cached_property
    def _disk(self) -> KernelCache:
        """Not before the first call, when all that the kernel refers to has been defined."""
        return KernelCache(self.py_func, _OPTIONS)

    def _compile_for_args(self, *arguments: Any) -> Any:
        """numba calls this when Python passes argument types that are new to this process."""
        types: list[Any] = [
            numba.types.Omitted(each.value) if type(each) is OmittedArg else numba.typeof(each)
            for each in arguments
        ]
        signature = ", ".join(map(str, types))
        if (code := self._disk.load(signature)) is None:
            with self._disk.turn_to_compile():
                if (code := self._disk.load(signature)) is None:
                    entry_point = super()._compile_for_args(*arguments)
                    compiled = self.overloads[tuple(types)]
                    if not compiled.library.has_dynamic_globals:  # addresses in this process
                        self._disk.save(signature, MachineCode.of(compiled))
                    return entry_point
        entry_point = link(code, self.py_func.__name__)
        self._insert([each._code for each in types], entry_point, False)
        return entry_point

    def _insert(self, type_codes: list[int], entry_point: Kernel, is_object_mode: bool) -> None:
        """A second version for the same types would make calls ambiguous. One comes from another
        thread, or when a kernel that calls this one is compiled."""
        with self._inserting:
            if tuple(type_codes) not in self._entry_points:
                self._entry_points[tuple(type_codes)] = entry_point  # numba keeps no reference
                super()._insert(type_codes, entry_point, is_object_mode)
