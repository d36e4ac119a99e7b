"""`python -m tests.fuzz [libFuzzer's options]`: all targets under atheris, which is not among
the test dependencies. An input's first byte chooses the target."""

import sys
import tempfile
from pathlib import Path
from types import FunctionType

import atheris

from tests.fuzz.targets import TARGETS

# Not the modules with kernels: numba cannot compile instrumented code.
_INSTRUMENTED = ["netem", "mppsim.pgwire", "mppsim.trace", "mppsim.values.literals"]
_INSTRUMENTED += [f"mppsim.wire.{module}" for module in ("sideband", "push", "filter_bodies")]


def main():
    for name, module in list(sys.modules.items()):
        if name.startswith(tuple(_INSTRUMENTED)):
            _instrument(module)
    decoders, samples = zip(*TARGETS.values(), strict=True)
    with tempfile.TemporaryDirectory() as corpus:
        for number, inputs in enumerate(samples):
            for at, sample in enumerate(inputs):
                Path(corpus, f"{number}-{at}").write_bytes(bytes([number]) + sample)
        atheris.Setup(
            [*sys.argv, corpus], lambda data: data and decoders[data[0] % len(decoders)](data[1:])
        )
        atheris.Fuzz()


def _instrument(module):
    """The plain functions and methods that `module` defines."""
    members = list(vars(module).values())
    members += [m for owner in members if isinstance(owner, type) for m in vars(owner).values()]
    for member in members:
        if isinstance(member, FunctionType) and member.__module__ == module.__name__:
            atheris.instrument_func(member)


main()
