"""LIKE and ILIKE."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import int64, intp, uint8

from mppsim.columns.effort import EFFORT_BYTES, checkpoint, spend
from mppsim.columns.pool import SHORT_STRING, Pool
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.functions.site import Implementation, Site, by_option, in_python
from mppsim.executor.ordering import text_word
from mppsim.kernels.intrinsics import ARRAY, INT8, INT64, address, instruction, splat
from mppsim.kernels.jit import inline, kernel
from mppsim.values.text import continues_character, on_strings, pool_of

# In a compiled pattern everything else is a byte to match.
_ANY_STRING, _ANY_CHARACTER, _END = -1, -2, -3

_LANES = 16

# At worst a match takes a step for each byte of the text and each of the pattern.
_STEPS_PER_BYTE = 8  # so many count as a byte of effort
_MOST_STEPS = _STEPS_PER_BYTE * EFFORT_BYTES  # in one call of a kernel
_NO, _YES, _UNFINISHED = 0, 1, 2


class _Pattern(NamedTuple):
    steps: np.ndarray
    needles: np.ndarray  # literals that every match contains in order, if finding them helps
    ends: np.ndarray  # of each needle
    is_settled: bool  # whether finding the needles is all there is to it


def _matches(text: Vector, pattern: str) -> np.ndarray:
    pool, codes = pool_of(text), text.values.astype(np.int32, copy=False)
    compiled, mask = _compile(pattern), np.empty(len(codes), np.bool_)
    if (prefix := _prefix(pattern)) is not None:
        _starts_with(pool.offsets, pool.data, codes, prefix, mask)
        return mask
    if "%" in pattern.rstrip("%"):
        worst = len(compiled.steps) * pool.bytes_at(codes)
        spend(worst // _STEPS_PER_BYTE)
        if worst > _MOST_STEPS and pool.longest > SHORT_STRING:
            return np.array([_match_in_stages(pool, code, compiled.steps) for code in codes])
    # Strings that follow each other in the pool are searched as one.
    is_run = 0 < int(codes[-1]) - int(codes[0]) < 2 * len(codes) and (codes[1:] > codes[:-1]).all()
    run_end = pool.offsets[codes[-1] + 1] if is_run else 0
    _like(pool.offsets, pool.data, codes, int(run_end), *compiled, mask)
    return mask


def _match_in_stages(pool: Pool, code: int, steps: np.ndarray) -> bool:
    """For a long string and a long pattern, with checks for a cancel between the stages."""
    outcome, step, at = _UNFINISHED, 0, int(pool.offsets[code])
    stop, retries = int(pool.offsets[code + 1]), _MOST_STEPS // 8 // len(steps) + 1
    while outcome == _UNFINISHED:
        checkpoint()
        outcome, step, at = _match_stage(pool.data, at, stop, steps, step, retries)
    return outcome == _YES


def check_escape(escape: str) -> None:
    if len(escape) > 1:
        hint = "Escape string must be empty or one character."
        raise SqlError(SqlState.INVALID_ESCAPE_SEQUENCE, "invalid escape string", hint=hint)


def _operator(site: Site, text: Vector, pattern: Vector) -> Vector:
    if site.name.endswith("*"):
        text, pattern = on_strings(text, "ascii_lower"), on_strings(pattern, "ascii_lower")
    mask = by_option(lambda *args: Vector(_matches(*args)), [pattern], text).values
    return Vector(~mask if site.name.startswith("!") else mask)


def _with_backslashes(pattern: str, escape: str) -> str:
    check_escape(escape)
    pieces, characters = [], iter(pattern)
    for character in characters:
        if character == escape:
            pieces.append("\\" + next(characters, ""))
        else:
            pieces.append(character * 2 if character == "\\" else character)
    return "".join(pieces)


@lru_cache(maxsize=256)
def _compile(pattern: str) -> _Pattern:
    steps: list[int] = []
    literals = [bytearray()]
    characters = iter(pattern)
    for character in characters:
        if character in "%_":
            steps.append(_ANY_STRING if character == "%" else _ANY_CHARACTER)
            literals.append(bytearray())
            continue
        encoded = (next(characters, "") if character == "\\" else character).encode()
        if not encoded:
            message = "LIKE pattern must not end with escape character"
            raise SqlError(SqlState.INVALID_ESCAPE_SEQUENCE, message)
        steps += encoded
        literals[-1] += encoded
    needles = list(filter(None, literals)) if pattern.startswith("%") else []
    return _Pattern(
        np.array([*steps, _END], np.int16),
        np.frombuffer(bytearray().join(needles), np.uint8),
        np.cumsum(list(map(len, needles)), dtype=np.int64),
        steps[:1] == steps[-1:] == [_ANY_STRING] and _ANY_CHARACTER not in steps,
    )


@lru_cache(maxsize=256)
def _prefix(pattern: str) -> np.ndarray | None:
    """The bytes of a pattern that is a short literal and then %."""
    steps = _compile(pattern).steps[:-1]
    is_prefix = 1 < len(steps) <= SHORT_STRING and steps[-1] == _ANY_STRING
    return steps[:-1].astype(np.uint8) if is_prefix and steps[:-1].min() >= 0 else None


@kernel
def _starts_with(
    offsets: np.ndarray, data: np.ndarray, codes: np.ndarray, prefix: np.ndarray, mask: np.ndarray
) -> None:
    """Eight bytes of every row at a time, which leaves no branch to mispredict."""
    mask[:] = True
    for depth in range(0, len(prefix), 8):
        wanted = text_word(prefix, depth, len(prefix))
        for row in range(len(codes)):
            code = np.uint64(codes[row])
            start = offsets[code]
            stop = min(offsets[code + np.uint64(1)], start + len(prefix))
            mask[row] &= (stop - start == len(prefix)) & (
                text_word(data, start + depth, stop) == wanted
            )


@instruction(int64, ARRAY, intp, uint8, int64, uint8)
def _first_candidate(builder: Any, data: Any, at: Any, first: Any, gap: Any, last: Any) -> Any:
    """The first of 16 positions that has `first`, and `last` a gap further on; or 16."""
    lanes = ir.VectorType(INT8, _LANES)

    def matches(start: Any, byte: Any) -> Any:
        loaded = builder.load(address(builder, start, at, lanes), align=1)
        return builder.icmp_unsigned("==", loaded, splat(builder, byte, _LANES))

    both = builder.and_(matches(data, first), matches(builder.gep(data, [gap]), last))
    # Four bits a lane, which Arm gets in one instruction where one bit a lane takes several.
    pairs = ir.VectorType(ir.IntType(16), _LANES // 2)
    shifted = builder.lshr(builder.bitcast(builder.sext(both, lanes), pairs), pairs([4] * 8))
    bits = builder.bitcast(builder.trunc(shifted, ir.VectorType(INT8, 8)), INT64)
    return builder.lshr(builder.cttz(bits, ir.IntType(1)(0)), INT64(2))


@inline
def _find(data: np.ndarray, at: int, stop: int, needle: np.ndarray) -> int:
    """Where the needle first starts, or `stop`."""
    gap = len(needle) - 1
    first, last = needle[0], needle[gap]
    last_start, last_block = stop - gap - 1, len(data) - gap - _LANES
    while at <= last_start:
        if at <= last_block:
            skip = _first_candidate(data, at, first, gap, last)
            if skip == _LANES:
                at += _LANES
                continue
            at += skip
        same = 0
        while same <= gap and at <= last_start and data[at + same] == needle[same]:
            same += 1
        if same > gap:
            return at
        at += 1
    return stop


@inline
def _match(
    data: np.ndarray, at: int, stop: int, steps: np.ndarray, step: int, retries: int
) -> tuple[int, int, int]:
    """The outcome; after `retries` mismatches, if positive, the `step` and `at` to go on from.

    After a mismatch only the latest % need take more, so the time is at worst quadratic.
    """
    retry_step, retry_at = -1, 0
    while True:
        wanted = steps[np.uint64(step)]
        if wanted == _ANY_STRING:
            step += 1
            if steps[np.uint64(step)] == _END:
                return _YES, step, at
            retry_step, retry_at = step, at
        elif at == stop:
            return _YES if wanted == _END else _NO, step, at
        elif wanted == data[np.uint64(at)]:
            step, at = step + 1, at + 1
        elif wanted == _ANY_CHARACTER and not continues_character(data[np.uint64(at)]):
            step, at = step + 1, at + 1
            while at < stop and continues_character(data[np.uint64(at)]):
                at += 1
        elif retry_step < 0:
            return _NO, step, at
        else:
            step, at = retry_step, retry_at + 1
            wanted = steps[np.uint64(step)]
            while wanted >= 0 and at < stop and data[np.uint64(at)] != wanted:
                at += 1
            retry_at = at
            retries -= 1
            if not retries:
                return _UNFINISHED, step - 1, at


@kernel
def _match_stage(
    data: np.ndarray, at: int, stop: int, steps: np.ndarray, step: int, retries: int
) -> tuple[int, int, int]:
    return _match(data, at, stop, steps, step, retries)


@kernel
def _like(
    offsets: np.ndarray,
    data: np.ndarray,
    codes: np.ndarray,
    run_end: int,
    steps: np.ndarray,
    needles: np.ndarray,
    ends: np.ndarray,
    is_settled: bool,
    mask: np.ndarray,
) -> None:
    found = -1
    for row in range(len(codes)):
        code = np.uint64(codes[row])
        start, stop = offsets[code], offsets[code + np.uint64(1)]
        at = start
        if len(ends):
            if found < start or not run_end:
                found = _find(data, start, max(run_end, stop), needles[: ends[0]])
            at = found + ends[0]
        for number in range(1, len(ends)):
            if at > stop:
                break
            needle = needles[ends[number - 1] : ends[number]]
            at = _find(data, at, stop, needle) + len(needle)
        mask[row] = at <= stop and (is_settled or _match(data, start, stop, steps, 0, 0)[0] == _YES)


FUNCTIONS: dict[str, Implementation] = {
    **dict.fromkeys(["~~", "!~~", "~~*", "!~~*"], _operator),
    "like_escape": in_python(_with_backslashes),
}
