"""Regular expressions and SIMILAR TO, run by RE2, whose time is linear in the text.

Where RE2 might pick another match than PostgreSQL, a slower matcher takes over.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.effort import checkpoint, spend
from mppsim.columns.sizes import BATCH_BYTES
from mppsim.columns.strict import row_count, spread
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, invalid_parameter, unsupported
from mppsim.executor.functions.like import check_escape
from mppsim.executor.functions.regex_choice import (
    BRACKETS,
    Behaviour,
    Span,
    behaviours,
    find_matches,
    refusal,
)
from mppsim.executor.functions.site import (
    Implementation,
    Site,
    by_option,
    in_python,
    with_options,
    words,
)
from mppsim.interrupts import interruptibly
from mppsim.values.text import (
    array_values,
    byte_lengths,
    from_spans,
    from_strings,
    literal,
    pool_of,
    reserve,
    spans_of,
    to_strings,
)

_TOKEN = re.compile(rf"{BRACKETS}|\\u[0-9a-fA-F]{{4}}|\\.|\(\?<?[=!]|\(\??|.", re.DOTALL)
_ESCAPES = {r"\y": r"\b", r"\Y": r"\B", r"\Z": r"\z", r"\b": r"\x08"}
_WORD_EDGES = (r"\m", r"\M")
# Without an alternative, a repeated group or a lazy quantifier, RE2's match is the longest.
_CHOICE = re.compile(r"\||\)[*+?{]|[*+?}]\?")


class _Pattern(NamedTuple):
    translated: str  # for RE2, with its groups named as Arrow wants them
    groups: int
    body: str  # likewise, but still with \m and \M, and without `modes`
    modes: str

    def behaviours(self) -> dict[str, Behaviour]:
        return behaviours(self.body, self.modes)


_QUICK_STEPS = 1 << 20  # a string that may take more is matched in a thread of its own


def _run(function: Callable[..., pa.Array], text: Vector, pattern: str, *options: str) -> pa.Array:
    """Call one of Arrow's functions. At worst RE2 takes a step for each byte and each state.

    It cannot be stopped, so a cancel leaves a long match to end in the background.
    """
    pool = pool_of(text)
    states = len(pattern) + sum(map(int, re.findall(r"[{,](\d{1,4})\}", pattern)))
    steps = states * pool.bytes_at(text.values)
    spend(steps // 32)  # bounds the work that a cancel leaves behind
    call = partial(function, to_strings(text), pattern, *options)
    return call() if steps <= _QUICK_STEPS else interruptibly(call, checkpoint)


@lru_cache(maxsize=256)
def _translate(pattern: str, flags: str) -> _Pattern:
    if unknown := flags.strip("cimns"):
        raise invalid_parameter(f'invalid regular expression option: "{unknown[0]}"')
    pieces, groups = [], 0
    for token in _TOKEN.findall(pattern):
        if re.fullmatch(r"\\[1-9]|\(\?<?[=!]", token):
            raise unsupported("a back reference or lookaround in a regular expression")
        if token == "(":
            groups += 1
            token = f"(?P<g{groups}>"
        pieces.append(rf"\x{{{token[2:]}}}" if token[:2] == r"\u" else _ESCAPES.get(token, token))
    modes = "i" * (flags.rfind("i") > flags.rfind("c")) + ("m" if set(flags) & set("mn") else "s")
    for_re2 = "".join(r"\b" if piece in _WORD_EDGES else piece for piece in pieces)
    try:
        pc.match_substring_regex(pa.array([""]), for_re2)
    except pa.ArrowInvalid as error:
        reason = str(error).split(": ")[1]
        message = f"invalid regular expression: {reason}"
        raise SqlError(SqlState.INVALID_REGULAR_EXPRESSION, message) from None
    result = _Pattern(f"(?{modes}:{for_re2})", groups, "".join(pieces), modes)
    if for_re2 != result.body and not result.behaviours()[""].same_word_edges:
        raise refusal(r"with \m or \M beside what may be no letter", r"Use \y.")
    return result


def _re2_agrees(pattern: _Pattern, is_repeated: bool = False) -> bool:
    """Whether RE2's matches end where PostgreSQL's do.

    If matching `is_repeated`, RE2 also skips an empty match directly after another match.
    """
    may_be_empty = is_repeated and re.search(r"[*?|]|\{0", pattern.body)
    if not (may_be_empty or _CHOICE.search(pattern.body)):
        return True
    try:
        whole = pattern.behaviours()[""]
    except SqlError as error:
        if error.state is not SqlState.FEATURE_NOT_SUPPORTED:
            raise
        return False  # it has too many ways to match to tell
    return whole.same_match and not (is_repeated and whole.may_add_empty)


def _check_groups(pattern: _Pattern, is_repeated: bool = False) -> None:
    """Only RE2 can say what a group has matched."""
    if _CHOICE.search(pattern.body) and not all(
        part.same_match for part in pattern.behaviours().values()
    ):
        hint = "Put longer alternatives first, and do not mix greedy and lazy quantifiers."
        raise refusal("whose first match may not be its longest", hint)
    if not _re2_agrees(pattern, is_repeated):
        raise refusal("that matches both empty and other text", "Use + instead of *.")


def _without_re2(
    pattern: _Pattern, text: Vector, is_global: bool, result: Callable[[str, list[Span]], object]
) -> pa.Array:
    """`result` of each text and its matches. Each distinct text is matched once."""
    encoded = to_strings(text).dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    found = find_matches(pattern.body, pattern.modes, texts, is_global)
    return pa.array(map(result, texts, found)).take(encoded.indices)


def _replaced(replacement: str, text: str, matches: list[Span]) -> str:
    """`replacement` may have \\& for the match, and \\\\ for a backslash."""
    parts = [{r"\&": None, "\\\\": "\\"}.get(it, it) for it in re.split(r"(\\.)", replacement)]
    if (size := len(parts) * len(text) + len(matches) * len(replacement)) > BATCH_BYTES:
        reserve(np.array([size]))
    pieces, done = [], 0
    for start, end in matches:
        pieces += [text[done:start], *(text[start:end] if it is None else it for it in parts)]
        done = end
    return "".join(pieces) + text[done:]


def _matches(text: Vector, pattern: str, flags: str = "") -> Vector:
    translated = _translate(pattern, flags).translated
    return Vector(array_values(_run(pc.match_substring_regex, text, translated)))


def _operator(site: Site, text: Vector, pattern: Vector) -> Vector:
    mask = by_option(_matches, [pattern, literal("i" * site.name.endswith("*"))], text).values
    return Vector(~mask if site.name.startswith("!") else mask)


def _replace(text: Vector, pattern: str, replacement: str, flags: str = "") -> Vector:
    parsed = _translate(pattern, flags.replace("g", ""))
    translated, groups = parsed.translated, parsed.groups
    is_repeated = "g" in flags and bool(replacement)  # replacing no text by none changes nothing
    if re.search(r"\\[1-9]", replacement):
        _check_groups(parsed, is_repeated)
    elif not _re2_agrees(parsed, is_repeated):
        replaced = _without_re2(parsed, text, "g" in flags, partial(_replaced, replacement))
        return from_strings(replaced)
    first_only = "g" not in flags and not _is_anchored(translated)

    def rewrite(escape: re.Match[str]) -> str:
        if escape[1] in ("&", *"123456789"):
            group = 0 if escape[1] == "&" else int(escape[1])
            if group <= groups and group + 2 * first_only > 9:
                raise unsupported("a reference to the eighth or ninth group without the g flag")
            return f"\\{group + 2 * first_only}" if group <= groups else ""
        return "\\\\" + escape[1].removeprefix("\\")

    rewritten = re.sub(r"\\(.?)", rewrite, replacement)
    if first_only:  # Arrow's own limit on replacements loses the context of anchors
        translated, rewritten = rf"\A((?s:.*?))({translated})", rf"\1{rewritten}"
    if len(replacement) * (pool_of(text).bytes_at(text.values) + len(text)) > BATCH_BYTES:
        matches = 1 if first_only else _count_matches(translated, text)
        copies = 1 + len(re.findall(r"\\[1-9&]", replacement))
        reserve(copies * byte_lengths(text) + matches * len(rewritten.encode()))
    return from_strings(_run(pc.replace_substring_regex, text, translated, rewritten))


def _is_anchored(translated: str) -> bool:
    """Whether it surely matches only at the start, and so only once."""
    return bool(re.fullmatch(r"\(\?i?s:\^(?![*?{])[^|]*", translated))


def _extract(text: Vector, pattern: str, prefers_group: bool = True) -> Vector:
    parsed = _translate(pattern, "")
    reads_group = prefers_group and parsed.groups > 0
    if reads_group:
        _check_groups(parsed)
    elif not _re2_agrees(parsed):
        first = _without_re2(parsed, text, False, lambda it, at: it[slice(*at[0])] if at else None)
        return from_strings(first)
    found = _run(pc.extract_regex, text, f"(?P<whole>{parsed.translated})")
    strings = pc.struct_field(found, int(reads_group))
    if reads_group and _CHOICE.search(parsed.body):
        # Arrow gives an empty string for a group that took no part in the match.
        group = parsed.behaviours()["g1"]
        if group.is_optional and group.matches_empty:
            raise refusal("whose first group may be either empty or absent", "Use + instead of *.")
        if group.is_optional:
            strings = pc.if_else(pc.equal(strings, ""), None, strings)
    return from_strings(strings)


def substring(site: Site, text: Vector, pattern: Vector, escape: Vector | None = None) -> Vector:
    if escape is None:
        return by_option(_extract, [pattern], text)
    return by_option(
        lambda part, p, e: _extract(part, _from_similar(p, e)), [pattern, escape], text
    )


def _from_position(function: Callable[..., Vector]) -> Implementation:
    """`function(text, pattern, *flags)`, for calls that may give a start after the pattern."""

    def apply(
        site: Site, text: Vector, pattern: Vector, start: Vector | None = None, *flags: Vector
    ) -> Vector:
        if start is not None:
            if (first := start.values.min()) < 1:
                raise invalid_parameter(f'invalid value for parameter "start": {first}')
            text = from_spans(spans_of(spread(text, row_count(text, start))).skip(words(start) - 1))
        return by_option(function, [pattern, *flags], text)

    return apply


def _count(text: Vector, pattern: str, flags: str = "") -> Vector:
    parsed = _translate(pattern, flags)
    if not _re2_agrees(parsed, is_repeated=True):
        counts = _without_re2(parsed, text, True, lambda _, matches: len(matches))
        return Vector(array_values(counts.cast(pa.int64())))
    return Vector(_count_matches(parsed.translated, text))


def _count_matches(translated: str, text: Vector) -> np.ndarray:
    marked = _run(pc.replace_substring_regex, text, translated, r"\0.")
    return array_values(pc.binary_length(marked)) - byte_lengths(text)


def _from_similar(pattern: str, escape: str = "\\") -> str:
    """The regular expression for a SIMILAR TO pattern; escaped quotes mark the part to return."""
    check_escape(escape)
    plain = {"%": ".*", "_": ".", "(": "(?:", "\\": "\\\\", ".": r"\.", "^": r"\^", "$": r"\$"}
    quotes = iter(["){1,1}?(", "){1,1}(?:"])
    pieces, in_brackets, characters = [], False, iter(pattern)
    for character in characters:
        if character == escape:
            escaped = next(characters, "")
            is_quote = escaped == '"' and not in_brackets
            pieces.append(next(quotes, "(?") if is_quote else escaped and f"\\{escaped}")
        elif in_brackets or character == "[":
            pieces.append(character * 2 if character == "\\" else character)
            in_brackets = character != "]"
        else:
            pieces.append(plain.get(character, character))
    before, marker, after = "".join(pieces).partition("){1,1}?(")
    if marker:  # RE2 does not pass the laziness of a group on to what is in it
        before = before.replace(".*", ".*?")
    return f"^(?:{before}{marker}{after})$"


FUNCTIONS: dict[str, Implementation] = {
    **dict.fromkeys(["~", "!~", "~*", "!~*"], _operator),
    "regexp_like": with_options(_matches),
    "regexp_replace": with_options(_replace),
    "regexp_substr": _from_position(partial(_extract, prefers_group=False)),
    "regexp_count": _from_position(_count),
    "similar_to_escape": in_python(_from_similar),
}
