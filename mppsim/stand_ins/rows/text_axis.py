"""Made-up text that sorts between the known values, and that matches the queries' patterns."""

import re
import string
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.types import SqlType
from mppsim.stand_ins.profiles import ColumnProfile, Pattern, Value
from mppsim.stand_ins.rows.axes import GAP, Axis, concatenated, with_known
from mppsim.stand_ins.rows.sorted_sets import is_among

_SPARE_CHARACTERS = string.digits + string.ascii_letters
_LIKE_PART = re.compile(r"\\(.)|(.)", re.DOTALL)
# A pattern that none of n histogram bounds matches is taken to match 0.2 / n of the values.
_UNSEEN_MATCHES = 0.2
_USUAL_BOUNDS = 100


class _Gap(NamedTuple):
    """The strings between two known ones: their common prefix, then a number in the alphabet."""

    prefix: str
    digits: int
    first: int  # the number of the known string below
    stride: int
    size: int


class TextAxis(Axis):
    def __init__(
        self, known: Iterable[str], distinct: int, width: int, longest: int, alphabet: str = ""
    ) -> None:
        """Made-up strings have `width` characters, or up to `longest` if `distinct` needs them.

        They use only the known ones' characters if possible, so that digits stay digits.
        """
        texts = sorted({"", *known})
        self._width = min(width, longest)
        seen = {*alphabet, *"".join(texts)}
        for characters in (seen, {*seen, *(alphabet or _SPARE_CHARACTERS)}):
            self._alphabet = "".join(sorted(characters))
            self._digit_of = {character: at for at, character in enumerate(self._alphabet)}
            if len(characters) > 1:
                wanted = 4 * distinct // len(texts) + 1
                pairs = zip(texts, [*texts[1:], None], strict=True)
                self._gaps = [self._gap(low, high, wanted, longest) for low, high in pairs]
                if sum(gap.size for gap in self._gaps[1:-1] or self._gaps) >= distinct:
                    break
        self._starts = np.cumsum([0, *[gap.size for gap in self._gaps]])
        self._known = dict(zip(self._starts.tolist(), texts, strict=False))
        self._positions = {text: at for at, text in self._known.items()}
        self.lowest, self.highest = 1, int(self._starts[-1]) - 1

    def position(self, value: Value) -> int:
        return self._positions[value]

    def render(self, positions: np.ndarray) -> pa.Array:
        gap = self._starts.searchsorted(positions, "right") - 1
        prefixes, digits, first, stride, _ = zip(*self._gaps, strict=True)
        numbers = np.array(first)[gap] + (positions - self._starts[gap]) * np.array(stride)[gap]
        lengths, most = np.array(digits)[gap], max(*digits, 1)
        code_points = np.array([ord(character) for character in self._alphabet], np.uint32)
        characters = np.zeros((len(positions), most), np.uint32)
        for place in reversed(range(most)):
            has_place = lengths > place
            higher, digit = np.divmod(numbers, len(code_points))
            characters[:, place] = code_points[digit] * has_place
            numbers = np.where(has_place, higher, numbers)
        tails = pa.array(characters.view(f"U{most}").ravel())
        tails = pa.concat_arrays(getattr(tails, "chunks", [tails])).cast(pa.large_string())
        texts = concatenated(pa.array(prefixes, pa.large_string()).take(gap), tails)
        filler = next(filter(str.isalnum, self._alphabet), "x")
        return with_known(pc.utf8_rpad(texts, self._width, filler), positions, self._known)

    def fits(self, positions: np.ndarray, type: SqlType) -> np.ndarray:
        limit = type.length
        too_long = [at for at, text in self._known.items() if limit and len(text) > limit]
        return ~np.isin(positions, too_long)

    def is_made_up(self, positions: np.ndarray) -> np.ndarray:
        return ~is_among(positions, self._starts)

    def _gap(self, low: str, high: str | None, wanted: int, longest: int) -> _Gap:
        prefix = commonprefix([low, high or ""])  # noqa: RUF071
        base = len(self._alphabet)
        most = max(0, min(longest - len(prefix), int(62 / np.log2(base))))
        digits = min(max(self._width - len(prefix), 1), most)
        while True:
            first = self._number(low[len(prefix) :], digits)
            last = base**digits if high is None else self._number(high[len(prefix) :], digits)
            if last - first > wanted or digits == most:
                size = max(1, min(last - first, GAP))
                return _Gap(prefix, digits, first, (last - first) // size, size)
            digits += 1

    def _number(self, text: str, digits: int) -> int:
        number = 0
        for character in text[:digits].ljust(digits, self._alphabet[0]):
            number = number * len(self._alphabet) + self._digit_of[character]
        return number


class UuidAxis(TextAxis):
    """Renders the 32 digits without hyphens, which is also a way to write a uuid."""

    def __init__(self, known: Iterable[str], distinct: int) -> None:
        digits = [text.replace("-", "") for text in known]
        super().__init__(digits, distinct, 32, 32, "0123456789abcdef")

    def position(self, value: Value) -> int:
        return super().position(value.replace("-", ""))


def with_patterns(
    texts: pa.Array,
    is_made_up: np.ndarray,
    columns: Sequence[ColumnProfile],
    longest: int,
    random: np.random.Generator,
) -> pa.Array:
    """Rewrite made-up strings, until each pattern matches as many as its estimate says."""
    is_free = is_made_up.copy()
    for column in columns:
        for pattern in sorted(column.patterns):
            matches = _matches(texts, pattern)
            is_free &= ~matches
            wanted = _estimated_share(column, pattern) * is_made_up.sum()
            missing = max(round(wanted - matches[is_made_up].sum()), int(not matches.any()))
            chosen = np.sort(random.permutation(np.flatnonzero(is_free))[:missing])
            rewritten = _matching(pattern.like, texts.take(chosen), chosen, longest)
            if len(chosen) and rewritten is not None:
                is_free[chosen] = False
                is_chosen = is_among(np.arange(len(texts)), chosen)
                texts = pc.replace_with_mask(texts, is_chosen, rewritten)
    return texts


def _matches(texts: pa.Array, pattern: Pattern) -> np.ndarray:
    found = pc.match_like(texts, pattern.like, ignore_case=pattern.ignores_case)
    return found.to_numpy(zero_copy_only=False)


def _estimated_share(column: ColumnProfile, pattern: Pattern) -> float:
    """As PostgreSQL does, take the histogram's bounds for a sample of the values."""
    sample = list(column.histogram or column.common)
    matches = _matches(pa.array(sample, pa.large_string()), pattern).sum()
    return matches / len(sample) if matches else _UNSEEN_MATCHES / max(len(sample), _USUAL_BOUNDS)


def _matching(like: str, texts: pa.Array, serials: np.ndarray, longest: int) -> pa.Array | None:
    """The first % becomes the start of each text and its serial number, so they stay distinct."""
    pieces = [""]
    for escaped, plain in _LIKE_PART.findall(like):
        if plain == "%":
            pieces.append("")
        else:
            pieces[-1] += "x" if plain == "_" else escaped or plain
    before, after = pieces[0], "".join(pieces[1:])
    room = longest - len(before + after)
    if room < 0 or not len(texts):
        return None
    digits = len(str(serials[-1]))
    if len(pieces) == 1 or room < digits:
        return pa.array([before + after] * len(texts), pa.large_string())
    usual = int(pc.mean(pc.utf8_length(texts)).as_py()) - len(before + after)
    starts = pc.utf8_slice_codeunits(texts, 0, max(min(usual, room) - digits, 0))
    numbers = pc.utf8_lpad(pa.array(serials).cast(pa.large_string()), digits, "0")
    return concatenated(before, starts, numbers, after)
