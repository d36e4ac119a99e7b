"""The innermost loop of each fold as it was compiled, and what its instructions say that it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from mppsim.filters.folds import FOLD_KERNELS
from mppsim.kernels.jit import assembly


class Width(StrEnum):
    BYTE = "byte"
    WORD = "64-bit"
    VECTOR = "vector"


# Stores to memory, on Arm and on x86-64 (in AT&T's syntax), widest first.
_STORES = {
    Width.VECTOR: re.compile(r"(stu?r|stp) [qz]\d|st1[bhwd]? |v?mov\w+ %[xyz]mm\d+, .*\("),
    Width.WORD: re.compile(r"(stu?r|stp) x\d|(mov|or)q %\w+, .*\("),
    Width.BYTE: re.compile(r"stu?rb |(mov|or)b %\w+, .*\("),
}
_OR = re.compile(r"(orr|or[bq]|v?por[dq]?|v?orp[sd])[ .]")
_LABEL = re.compile(r"\.?LBB\w+")


@dataclass(frozen=True)
class InnerLoop:
    width: Width  # of its stores
    instructions: tuple[str, ...]


def fold_loop(name: str) -> InnerLoop:
    """For a value of anser.fold. It is compiled anew, which takes a second or so."""
    kernel, dtype = FOLD_KERNELS[name]
    array = np.zeros(1, dtype)
    return widest_loop(assembly(kernel, array, array, np.zeros((1, 2), np.int64)))


def widest_loop(listing: str) -> InnerLoop:
    """Of the innermost loops that OR and store. A vectorized one has narrower ones for its tail."""
    loops = [loop for loop in _innermost_loops(listing) if any(map(_OR.match, loop))]
    for width, store in _STORES.items():
        if storing := [loop for loop in loops if any(map(store.match, loop))]:
            return InnerLoop(width, max(storing, key=len))
    raise ValueError("no loop ORs into memory with instructions of Arm or x86-64")


def _innermost_loops(listing: str) -> Iterator[tuple[str, ...]]:
    """The basic blocks that jump back to their own label."""
    label, block = None, list[str]()
    for line in listing.splitlines():
        words = line.split()
        if words and words[0].endswith(":") and _LABEL.match(words[0]):
            label, block = words[0][:-1], []
        elif words and words[0][0].isalpha():
            block.append(" ".join(words))
            if words[-1] == label:
                yield tuple(block)
