"""What a plug-in subclasses. A class with a `name` adds that value to its `setting`.

`hashes` is a uint64 array that is never empty, with a well-mixed hash for each key.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from mppsim.exchange import topologies
from mppsim.exchange.framing import FRAMINGS

Stage = Literal["before", "during", "after", "merged"]


class Plugin:
    name: ClassVar[str]
    setting: ClassVar[str]


class BitsetKind(Plugin, ABC):
    """A filter whose parts are ORed. `bits` is a uint64 array of a multiple of 8 words."""

    setting = "anser.filter_type"

    @abstractmethod
    def add(self, bits: np.ndarray, hashes: np.ndarray, hash_count: int) -> None:
        """Set bits in place."""

    @abstractmethod
    def may_contain(self, bits: np.ndarray, hashes: np.ndarray, hash_count: int) -> np.ndarray:
        """A boolean for each hash."""


class StaticKind(Plugin, ABC):
    """A filter that is made from all of a producer's keys at once, and cannot be ORed."""

    setting = "anser.filter_type"

    @abstractmethod
    def build(self, hashes: np.ndarray, bits_per_key: float) -> np.ndarray:
        """The whole filter as one flat array of numbers. The hashes are sorted and distinct."""

    @abstractmethod
    def may_contain(self, data: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        """A boolean for each hash."""


class Framing(Plugin):
    """Turns a part into text without NUL bytes. These two methods do so by byte stuffing."""

    setting = "anser.framing"

    def encode(self, data: bytes) -> bytes:
        return bytes(FRAMINGS["cobs"].escape(np.frombuffer(bytearray(data), np.uint8)))

    def decode(self, text: bytes) -> bytes:
        return FRAMINGS["cobs"].unescape(memoryview(text)).tobytes()


class Topology(Plugin, topologies.Topology, ABC):
    """Who sends what to whom. `stripes` and `copy_from` may be overridden too."""

    setting = "anser.topology"

    @abstractmethod
    def fold_to(self, host: int, stripe: int, hosts: int) -> int | None:
        """Where a host sends a stripe that it has folded; None for the stripe's owner."""


@dataclass(frozen=True)
class Progress:
    """How far one process has come with one filter."""

    stage: Stage
    keys: int  # counted so far
    estimated_keys: float  # over all producers
    producers: int
    filter_bytes: int
    elapsed_ms: float
    _measure: Callable[[], float | None] = field(repr=False)

    @cached_property
    def density(self) -> float | None:
        """The share of a bloom filter's bits that are set. Asking reads them all."""
        return self._measure()


class Rule(Plugin, ABC):
    """Each process makes one for each filter."""

    setting = "anser.abandon"

    @abstractmethod
    def give_up(self, progress: Progress) -> bool: ...
