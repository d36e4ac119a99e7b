"""Plug-ins in the forms that the engine calls. Their failures become errors that name them."""

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np

from mppsim.columns.hashing import mix
from mppsim.errors import SqlError, SqlState
from mppsim.exchange import framing, topologies
from mppsim.filters.base import DamagedFilter, Filter, Shape
from mppsim.filters.bloom import Bloom
from mppsim.filters.give_up import GiveUp, GiveUpRule
from mppsim.filters.sizing import Sizing
from mppsim.filters.static import PIECE_TYPES, StaticFilter
from mppsim.kernels.jit import kernel
from mppsim.plugins.api import (
    BitsetKind,
    Framing,
    Plugin,
    Progress,
    Rule,
    Stage,
    StaticKind,
    Topology,
)

MODULE_PREFIX = "mppsim_plugin_"
_SEED = np.uint64(0xBE5466CF34E90C6C)


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Around a plug-in's code."""
    try:
        yield
    except (Exception, SystemExit) as error:
        places = [
            f'At "{frame.f_code.co_filename}", line {line}.'
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").startswith(MODULE_PREFIX)
        ]
        raise SqlError(
            SqlState.EXTERNAL_ROUTINE_EXCEPTION,
            f"{culprit} raised {type(error).__name__}: {error}",
            detail=places[-1] if places else None,
        ) from None


def filter_class(plugin: type[BitsetKind | StaticKind]) -> type[Filter]:
    base = _Bitset if issubclass(plugin, BitsetKind) else _Static
    return type(plugin.__name__, (base,), {"kind": plugin.name, "plugin": plugin})


def rule_class(plugin: type[Rule]) -> type[GiveUpRule]:
    return type(plugin.__name__, (_Rule,), {"plugin": plugin})


def wire_framing(plugin: type[Framing]) -> framing.Framing:
    """All its work counts as escaping, so the checksum notices whatever it loses."""

    def escape(body: np.ndarray) -> bytes:
        text = _call(plugin, "encode", body.tobytes())
        if not isinstance(text, bytes) or not text:
            raise _misbehaved(plugin, f"encode must return some bytes, not {_described(text)}")
        if b"\0" in text:
            raise _misbehaved(plugin, f"encode returned a NUL at byte {text.index(0)}")
        return text

    def unescape(text: memoryview) -> np.ndarray:
        try:
            body = _call(plugin, "decode", bytes(text))
        except SqlError as error:  # the text may have been damaged on its way
            raise DamagedFilter(error.message) from None
        if not isinstance(body, bytes):
            raise DamagedFilter(f"decode must return bytes, not {_described(body)}")
        return framing.writable_bytes(body)

    return framing.Framing.escaping(escape, unescape, is_plugin=True)


def engine_topology(plugin: type[Topology]) -> topologies.Topology:
    class Adapter(topologies.Topology):
        name = plugin.name

        def stripes(self, hosts: int) -> int:
            return _call(plugin, "stripes", hosts)

        def fold_to(self, host: int, stripe: int, hosts: int) -> int | None:
            return _call(plugin, "fold_to", host, stripe, hosts)

        def copy_from(self, host: int, stripe: int, hosts: int) -> int | None:
            return _call(plugin, "copy_from", host, stripe, hosts)

    return Adapter()


def ask_rule(rule: Rule, progress: Progress) -> bool:
    with blaming(f'plug-in "{rule.name}": give_up'):
        answer = rule.give_up(progress)
    if not isinstance(answer, bool | np.bool_):
        complaint = f"give_up must return True or False, not {_described(answer)}"
        raise _misbehaved(type(rule), complaint)
    return bool(answer)


class _Bitset(Bloom):
    plugin: ClassVar[type[BitsetKind]]

    def add(self, words: np.ndarray) -> None:
        if len(words):
            hashes = _read_only(_hashes(words))
            _call(self.plugin, "add", self.data, hashes, self.shape.hashes)
            _require_all(self.plugin, _probe(self.plugin, self.data, hashes, self.shape.hashes))

    def may_contain(self, words: np.ndarray) -> np.ndarray:
        if not len(words):
            return np.empty(0, np.bool_)
        return _probe(self.plugin, self.data, _hashes(words), self.shape.hashes)


class _Static(StaticFilter):
    plugin: ClassVar[type[StaticKind]]

    @classmethod
    def build_piece(cls, words: np.ndarray, bits_per_key: float) -> np.ndarray:
        hashes = np.sort(_hashes(words))
        hashes = _read_only(hashes[np.append(True, hashes[1:] != hashes[:-1])])
        data = _call(cls.plugin, "build", hashes, bits_per_key)
        is_flat = isinstance(data, np.ndarray) and data.ndim == 1 and len(data)
        if not is_flat or data.dtype not in PIECE_TYPES:
            complaint = f"build must return a flat array of some numbers, not {_described(data)}"
            raise _misbehaved(cls.plugin, complaint)
        _require_all(cls.plugin, _probe(cls.plugin, data, hashes))
        return data

    @classmethod
    def probe_piece(cls, piece: np.ndarray, words: np.ndarray) -> np.ndarray:
        return _probe(cls.plugin, piece, _hashes(words))


class _Rule(GiveUpRule):
    plugin: ClassVar[type[Rule]]

    def __init__(self, sizing: Sizing, may_pay: Callable[[Shape], bool]) -> None:
        super().__init__(sizing, may_pay)
        with blaming(f'plug-in "{self.plugin.name}"'):
            self._rule = self.plugin()
        self._rows = 0
        self._first_asked: float | None = None

    def before_build(self, shape: Shape) -> None:
        self._ask("before", shape, lambda: None)

    def during_build(self, part: Filter, rows: int) -> None:
        self._rows = rows
        self._ask("during", part.shape, part.density)

    def after_build(self, part: Filter) -> None:
        self._ask("after", part.shape, part.density)

    def after_merge(self, merged: Filter) -> None:
        self._ask("merged", merged.shape, merged.density)

    def _ask(self, stage: Stage, shape: Shape, density: Callable[[], float | None]) -> None:
        sizing, now = self.sizing, time.monotonic()
        self._first_asked = self._first_asked or now
        progress = Progress(
            stage,
            keys=self._rows if sizing.planned else shape.census.keys,
            estimated_keys=sizing.estimated_keys,
            producers=sizing.spec.producers,
            filter_bytes=shape.size,
            elapsed_ms=1000 * (now - self._first_asked),
            _measure=density if shape.hashes else lambda: None,
        )
        if ask_rule(self._rule, progress):
            raise GiveUp(f'abandoning the build: rule "{self.plugin.name}" says so ({stage})')


def _call(plugin: type[Plugin], method: str, *arguments: Any) -> Any:
    """On a new instance, since what one remembered would not reach the other processes."""
    with blaming(f'plug-in "{plugin.name}": {method}'):
        return getattr(plugin(), method)(*arguments)


def _probe(plugin: type[Plugin], data: np.ndarray, hashes: np.ndarray, *more: int) -> np.ndarray:
    passes = _call(plugin, "may_contain", _read_only(data), _read_only(hashes), *more)
    if not isinstance(passes, np.ndarray) or (passes.dtype, passes.shape) != (bool, hashes.shape):
        complaint = f"may_contain must return {len(hashes)} booleans, not {_described(passes)}"
        raise _misbehaved(plugin, complaint)
    return np.array(passes)  # the engine's kernels want it writable and in one piece


def _require_all(plugin: type[Plugin], passes: np.ndarray) -> None:
    """A false negative would silently lose rows."""
    if lost := np.count_nonzero(~passes):
        raise _misbehaved(plugin, f"false negatives for {lost} of {len(passes)} keys just added")


def _misbehaved(plugin: type[Plugin], complaint: str) -> SqlError:
    return SqlError(SqlState.EXTERNAL_ROUTINE_EXCEPTION, f'plug-in "{plugin.name}": {complaint}')


def _described(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with the shape {value.shape}"
    return f"{value!r:.40}"


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _hashes(words: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(words), np.uint64)
    _mix_each(words, hashes)
    return hashes


@kernel
def _mix_each(words: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(words)):
        hashes[i] = mix(mix(words[i], _SEED), _SEED)  # once leaves patterns in keys that count up
