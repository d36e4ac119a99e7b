"""Makes a Python function of a kernel's machine code.

numba's own loader also rebuilds what the compiler needs to inline the kernel, and sets the compiler
up first. That takes several times as long, and a query's first run loads dozens of kernels.
"""

import ctypes
import threading
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding as llvm
from numba import _dynfunc  # type: ignore[attr-defined]

_lock = threading.Lock()


class MachineCode(NamedTuple):
    object_file: bytes
    entry_symbol: str  # of the wrapper that takes Python's objects
    environment: Any  # numba's: the wrapper reads it through a global variable

    @classmethod
    def of(cls, compiled: Any) -> "MachineCode":
        """From numba's `CompileResult`."""
        entry_symbol = compiled.fndesc.llvm_cpython_wrapper_name
        return cls(compiled.library._get_compiled_object(), entry_symbol, compiled.environment)


def link(code: MachineCode, name: str) -> Any:
    with _lock:
        engine = _engine()
        engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
        entry = engine.get_function_address(code.entry_symbol)
        variable = engine.get_global_value_address(code.environment.env_name)
    ctypes.c_void_p.from_address(variable).value = id(code.environment)
    return _dynfunc.make_function(llvm, name, "", entry, code.environment, engine)


@cache
def _engine() -> Any:
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
