"""Whether RE2 picks the same match as PostgreSQL would, on every text.

Both find the leftmost match. RE2 then follows the order of the pattern, while PostgreSQL takes the
longest match, or the shortest if the first quantifier is lazy: in 'ab', a|ab matches 'a' for one
and 'ab' for the other. To tell, the pattern's automaton is run on all texts at once. Its threads
are kept in RE2's order of priority, and those that RE2 drops at a match are followed too.

Where the two may differ, `find_matches` runs the same automaton on the texts themselves.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.effort import checkpoint
from mppsim.errors import SqlError, SqlState

BRACKETS = r"\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]"
_TOKEN = re.compile(
    rf"({BRACKETS}|\\[xpP]\{{\w+\}}|\\x\w\w|\\.|\(\?P<\w+>|\(\?[\w-]*[:)]|.)"
    r"(?:([*+?]|\{\d+(?:,\d*)?\})(\??))?",
    re.DOTALL,
)
_COUNTS = {"": "1", "?": "0,1", "*": "0,", "+": "1,"}
_ASSERTIONS = ("^", "$", r"\A", r"\z", r"\b", r"\B", r"\m", r"\M")
_ACCEPT, _EDGE = 0, ""  # the final state; what lies before and after the text
_MOST_STEPS = 200_000
_LETTERS_PER_CHECKPOINT = 4096

Span = tuple[int, int]  # from which character to which


@dataclass
class _Item:
    """A character class, an assertion or a group, with its quantifier."""

    text: str
    branches: "list[list[_Item]]" = field(default_factory=list)  # of a group
    counts: str = "1"
    is_lazy: bool = False


class Behaviour(NamedTuple):
    same_match: bool
    same_word_edges: bool  # whether \b, which RE2 is given for \m and \M, does as well as they
    matches_empty: bool
    may_add_empty: bool  # whether an empty match may directly follow one that is not
    is_optional: bool  # for a group: whether the whole may match without it


def refusal(what: str, hint: str) -> SqlError:
    message = f"a regular expression {what} is not supported here"
    return SqlError(SqlState.FEATURE_NOT_SUPPORTED, message, hint=hint)


@lru_cache(maxsize=256)
def behaviours(pattern: str, modes: str) -> dict[str, Behaviour]:
    """Of the whole pattern, under "", and of each group, under its name or else its position."""
    groups, alphabet = _parse(pattern), _alphabet(pattern)
    return {
        name: _Automaton(group, _modes(pattern, modes), alphabet).explore(
            not _requires(groups[""], group)
        )
        for name, group in groups.items()
    }


def find_matches(pattern: str, modes: str, texts: list[str], is_global: bool) -> list[list[Span]]:
    """PostgreSQL's first match in each text, or all of them. Much slower than RE2."""
    alphabet = _alphabet(pattern, set("".join(texts)))
    automaton = _Automaton(_parse(pattern)[""], _modes(pattern, modes), alphabet)
    return [list(islice(automaton.matches(text), None if is_global else 1)) for text in texts]


def _modes(pattern: str, modes: str) -> str:
    return modes + "i" * bool(re.search(r"\(\?\w*i", pattern))


def _alphabet(pattern: str, more: Iterable[str] = ()) -> list[str]:
    escaped = [int(code, 16) for code in re.findall(r"\\x\{(\w+)\}", pattern)]
    return sorted({*map(chr, [*range(256), *escaped]), *pattern, *pattern.swapcase(), *more})


def _parse(pattern: str) -> dict[str, _Item]:
    opened = [_Item("", [[]])]
    groups = {"": opened[0]}
    for position, (text, quantifier, lazy) in enumerate(_TOKEN.findall(pattern)):
        if text == "|":
            opened[-1].branches.append([])
        elif text.startswith("(") and not text.endswith(")"):
            groups[text[4:-1] or str(position)] = group = _Item(text, [[]])
            opened[-1].branches[-1].append(group)
            opened.append(group)
        elif not text.startswith("("):
            if text != ")":
                opened[-1].branches[-1].append(_Item(text))
            item = opened.pop() if text == ")" else opened[-1].branches[-1][-1]
            item.counts, item.is_lazy = _COUNTS.get(quantifier, quantifier[1:-1]), bool(lazy)
    return groups


def _requires(item: _Item, group: _Item) -> bool:
    if item.counts.partition(",")[0] == "0":
        return False
    only_branch = item.branches[0] if len(item.branches) == 1 else []
    return item is group or any(_requires(part, group) for part in only_branch)


def _prefers_shortest(branches: list[list[_Item]]) -> bool | None:
    """As PostgreSQL decides it: by the first part that has a preference."""
    if len(branches) > 1:
        return False
    for item in branches[0]:
        if "," in item.counts:
            return item.is_lazy
        if item.branches and (inner := _prefers_shortest(item.branches)) is not None:
            return inner
    return None


class _Automaton:
    """A state is a test, which may be empty, and the states that follow it in order of priority."""

    def __init__(self, group: _Item, modes: str, alphabet: list[str]) -> None:
        self._steps = 0
        self._is_multiline = "m" in modes
        self._wants_shortest = _prefers_shortest(group.branches)
        self._states: list[tuple[str, list[int]]] = [("", [])]
        self._start = self._once(group, _ACCEPT)
        classes = {test for test, _ in self._states} - {"", *_ASSERTIONS} | {r"\w", r"\n"}
        letters = pa.array(alphabet)
        self._members = {
            test: set(
                letters.filter(pc.match_substring_regex(letters, f"(?{modes}:{test})")).to_pylist()
            )
            for test in classes
        }
        # Letters that are in the same classes behave alike, so one stands in for them all.
        classes_of = {c: tuple(c in each for each in self._members.values()) for c in alphabet}
        by_classes = {classes: c for c, classes in classes_of.items()}
        self._stand_ins = {ord(c): by_classes[classes] for c, classes in classes_of.items()}
        self._letters = [*by_classes.values(), _EDGE]
        self._moves: dict[tuple[tuple[int, ...], str, str], tuple[tuple[int, ...], bool]] = {}

    def matches(self, text: str) -> Iterator[Span]:
        """Leftmost, then longest or shortest. Unlike in RE2, an empty match may follow another."""
        letters = [_EDGE, *text.translate(self._stand_ins), _EDGE]
        # Threads that got nowhere from a position are not run again, which keeps the time linear.
        hopeless: set[tuple[int, tuple[int, ...]]] = set()
        start = 0
        while start <= len(text):
            threads: tuple[int, ...] = (self._start,)
            at, end, since_match = start, None, []
            while threads and (at, threads) not in hopeless:
                if not at % _LETTERS_PER_CHECKPOINT:
                    checkpoint()
                if at > start:
                    since_match.append((at, threads))
                threads, is_match = self._move(threads, letters[at], letters[at + 1])
                if is_match:
                    end, since_match = at, []
                    threads = () if self._wants_shortest else threads
                at += 1
            hopeless.update(since_match)
            if end is not None:
                yield start, end
            start = max(end or 0, start + 1)

    def _move(
        self, threads: tuple[int, ...], before: str, after: str
    ) -> tuple[tuple[int, ...], bool]:
        """The threads past the letter `after`, and whether one matches before it."""
        if (key := (threads, before, after)) not in self._moves:
            ahead = set(self._advance(*key))
            self._moves[key] = tuple(sorted(t for t in ahead if t is not None)), None in ahead
        return self._moves[key]

    def _add(self, test: str, *following: int) -> int:
        self._count_step()
        self._states.append((test, list(following)))
        return len(self._states) - 1

    def _count_step(self) -> None:
        self._steps += 1
        if not self._steps % 1000:
            checkpoint()
        if self._steps > _MOST_STEPS:
            raise refusal("with so many ways to match", "Use a simpler pattern.")

    def _once(self, item: _Item, then: int) -> int:
        if not item.branches:
            return self._add(item.text, then)
        starts = []
        for branch in item.branches:
            starts.append(then)
            for part in reversed(branch):
                starts[-1] = self._repeated(part, starts[-1])
        return self._add("", *starts)

    def _repeated(self, item: _Item, then: int) -> int:
        least, comma, most = item.counts.partition(",")
        start, order = then, -1 if item.is_lazy else 1
        if comma and not most:
            start = self._add("")
            self._states[start][1].extend([self._once(item, start), then][::order])
        for _ in range(int(least), int(most or least)):
            start = self._add("", *[self._once(item, start), then][::order])
        for _ in range(int(least)):
            start = self._once(item, start)
        return start

    def _holds(self, assertion: str, before: str, after: str) -> bool:
        word_ends, word_starts = (side in self._members[r"\w"] for side in (before, after))
        line_edges = (_EDGE, "\n") if self._is_multiline else (_EDGE,)
        return {
            "^": before in line_edges, "$": after in line_edges,
            r"\A": before == _EDGE, r"\z": after == _EDGE,
            r"\b": word_ends != word_starts, r"\B": word_ends == word_starts,
            r"\m": word_starts > word_ends, r"\M": word_ends > word_starts,
        }[assertion]  # fmt: skip

    def _advance(
        self, threads: tuple[int, ...], before: str, after: str, is_exact: bool = True
    ) -> Iterator[int | None]:
        """The threads that get past the letter `after`, and None where one matches before it."""
        pending, seen = list(reversed(threads)), set()
        while pending:
            self._count_step()
            if (state := pending.pop()) in seen:
                continue
            seen.add(state)
            test, following = self._states[state]
            if not is_exact and test in (r"\m", r"\M"):
                test = r"\b"
            if state == _ACCEPT:
                yield None
            elif test in self._members:
                yield from following if after in self._members[test] else ()
            elif not test or self._holds(test, before, after):
                pending += reversed(following)

    def explore(self, is_optional: bool) -> Behaviour:
        same_match = same_edges = True
        empty_after: set[str] = set()
        matches_text = False
        # RE2's threads, those that it has dropped, the last letter, and whether it has matched.
        pending: list[tuple[tuple[int, ...], tuple[int, ...], str, bool]] = [
            ((self._start,), (), before, False) for before in (_EDGE, "\n", "a", " ")
        ]
        starts, seen = set(pending), set(pending)
        for situation in pending:
            threads, dropped, before, has_matched = situation
            for letter in self._letters:
                ahead = list(self._advance(threads, before, letter))
                same_edges &= ahead == list(self._advance(threads, before, letter, False))
                behind = list(self._advance(dropped, before, letter))
                matches = None in ahead
                if matches and situation in starts:
                    empty_after.add(before)
                matches_text |= matches and situation not in starts
                if self._wants_shortest:
                    same_match &= not (matches and has_matched)
                else:
                    same_match &= matches or None not in behind
                cut = ahead.index(None) if matches else len(ahead)
                kept = tuple(dict.fromkeys(t for t in ahead[:cut] if t is not None))
                lost = tuple(sorted({t for t in ahead[cut:] + behind if t is not None}))
                following = (kept, lost, self._kind(letter), has_matched or matches)
                if (kept or lost) and following not in seen:
                    seen.add(following)
                    pending.append(following)
        may_add_empty = matches_text and bool(empty_after - {_EDGE})
        return Behaviour(same_match, same_edges, bool(empty_after), may_add_empty, is_optional)

    def _kind(self, letter: str) -> str:
        """A letter that every assertion treats like this one."""
        return letter if letter in (_EDGE, "\n") else "a" if letter in self._members[r"\w"] else " "
