"""The little that is needed of a plan's expressions: their priced steps, and their columns.

EXPLAIN puts every operation in brackets, and gives the types of constants but not of columns. So an
operation counts as one on text or on `numeric` only if a constant or a cast beside it says so.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mppsim.prediction.steps import added
from mppsim.prediction.work import Counts

_NAME = r'(?:"(?:[^"]|"")*"|[^\W\d][\w$]*)'
_TOKEN = re.compile(
    rf"'(?:[^']|'')*'|::{_NAME}(?: varying| precision| with\w* time zone)?(?:\(\d+(?:,\d+)?\))?"
    rf"|{_NAME}(?:\.{_NAME})*|\$\w+|\d+(?:\.\d+)?|[(),]|[-+*/%<>=~!|]+"
)
_COLUMN = re.compile(rf"(?:({_NAME})\.)?({_NAME})")
_KEYWORDS = re.compile("[A-Z]+|SubPlan|InitPlan|hashed|true|false")
_COMPARISONS = frozenset({"=", "<>", "<", "<=", ">", ">=", "IN"})
_TEXT_CASTS = ("::text", "::bpchar", "::character", "::varchar", "::name")
_TEXT_FUNCTIONS = re.compile(r'"?(?:substr|upper|lower|[blr]?trim|concat|replace|length|md5|\|\|)')
_SUMS = re.compile(r"sum|avg|stddev\w*|var\w*")
_AGGREGATES = re.compile(rf"{_SUMS.pattern}|count|min|max|bool_\w+|\w+_agg")
_BRANCH_SHARE = 0.3  # of the rows are taken to meet the condition of a CASE or a FILTER
_RAREST = 1e-4  # no row may have met a condition, and yet some met its first parts
_HASHED_LIST = 9  # PostgreSQL looks a value up in a hash table from so many constants on

Tokens = list["str | Tokens"]


class ColumnName(NamedTuple):
    alias: str  # of its table; empty if the plan does not say
    name: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))


class KeyPart(NamedTuple):
    """One side of an equality."""

    column: ColumnName | None  # None if it is computed
    type: str  # "text", "numeric", or empty if unknown


class Calls(NamedTuple):
    """A node's aggregates."""

    states: Counts  # to add one value to each
    for_each_row: Counts  # that, and to compute the values
    distinct: int  # how many take each value only once


def _parse(text: str) -> Tokens:
    """Tokens, with a nested list for each pair of brackets."""
    stack: list[Tokens] = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            group: Tokens = []
            stack[-1].append(group)
            stack.append(group)
        elif token == ")":
            stack = stack[:-1] or stack
        else:
            stack[-1].append(token)
    return stack[0]


def _split(tokens: Tokens, word: str) -> list[Tokens]:
    while len(tokens) == 1 and isinstance(tokens[0], list):
        tokens = tokens[0]
    cuts = [-1, *(at for at, token in enumerate(tokens) if token == word), len(tokens)]
    return [tokens[start + 1 : end] for start, end in itertools.pairwise(cuts)]


def _flat(tokens: Tokens) -> Iterator[str]:
    for token in tokens:
        yield from _flat(token) if isinstance(token, list) else (token,)


def _type(tokens: Tokens) -> str:
    for token in reversed(list(_flat(tokens))):
        if token.startswith(_TEXT_CASTS):
            return "text"
        if token.startswith("::numeric") or re.fullmatch(r"\d+\.\d+", token):
            return "numeric"
    return ""


def condition_steps(text: str, passing: float) -> Counts:
    """The steps to test one row. `passing` is the condition's selectivity."""
    return _steps(_parse(text), min(max(passing, _RAREST), 1.0), "")


def operator_count(text: str) -> float:
    """A condition's operators, as PostgreSQL's planner counts them: with no short circuit."""
    return sum(condition_steps(text.replace(" OR ", " AND "), 1.0).values())


def output_steps(outputs: Sequence[str], has_numerics: bool) -> Counts:
    """The steps of a VERBOSE plan's `Output`, without its aggregates. Arithmetic of no known type
    is taken to be on `numeric` if the node returns any."""
    steps: Counts = {}
    for output in dict.fromkeys(outputs):
        steps = added(
            steps, _steps(_without_calls(_parse(output), []), 0.5, "numeric" * has_numerics)
        )
    return steps


def aggregate_steps(outputs: Sequence[str], has_numerics: bool) -> Calls:
    calls: list[tuple[str, Tokens]] = []
    for output in outputs:
        _without_calls(_parse(output), calls)
    states, arguments, distinct = Counts(), Counts(), 0
    # The sum and the average of one value share their state.
    for name, tokens in {(n.replace("avg", "sum"), str(t)): (n, t) for n, t in calls}.values():
        words = list(_flat(tokens))
        is_count = "THEN" in words and all(
            then.isdigit() for word, then in itertools.pairwise(words) if word == "THEN"
        )
        adds = has_numerics and not is_count and bool(_SUMS.fullmatch(name))
        seldom = _BRANCH_SHARE if "WHERE" in words or words[-4:-2] == ["ELSE", "NULL"] else 1.0
        states = added(states, {"numeric_aggregate": adds * seldom, "aggregate": 1 - adds * seldom})
        arguments = added(arguments, _steps(tokens, 0.5, "numeric" * has_numerics))
        distinct += "DISTINCT" in words
    return Calls(states, added(states, arguments), distinct)


def _without_calls(tokens: Tokens, calls: list[tuple[str, Tokens]]) -> Tokens:
    """Move each aggregate, with its arguments and its FILTER, to `calls`."""
    rest: Tokens = []
    for before, token in itertools.pairwise(["", *tokens]):
        if isinstance(token, str):
            rest.append(token)
        elif isinstance(before, str) and _AGGREGATES.fullmatch(before):
            calls.append((before, token))
        elif before == "FILTER" and calls:
            calls[-1] = (calls[-1][0], [*calls[-1][1], token])
        else:
            rest.append(_without_calls(token, calls))
    return rest


def _steps(tokens: Tokens, passing: float, default_type: str) -> Counts:
    steps: Counts = {}
    for word in ("OR", "AND"):
        if len(parts := _split(tokens, word)) > 1:
            # Later parts see fewer rows. Each is taken to settle the same share of them.
            going_on = (passing if word == "AND" else 1 - passing) ** (1 / len(parts))
            each = going_on if word == "AND" else 1 - going_on
            for at, part in enumerate(parts):
                steps = added(steps, _steps(part, each, default_type), going_on**at)
            return steps
    (tokens,) = parts
    type, share = _type(tokens), 1.0
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if token in ("THEN", "WHEN", "ELSE", "END"):
            share = _BRANCH_SHARE if token == "THEN" else 1.0
        elif isinstance(token, list):
            steps = added(steps, _steps(token, passing, default_type), share)
        elif price := _price(token, following, type, default_type):
            is_list = token == "IN" or following in ("ANY", "ALL")
            steps = added(steps, {price: _comparisons(tokens, passing) if is_list else 1}, share)
    return steps


def _price(token: str, following: "str | Tokens", type: str, default_type: str) -> str | None:
    if token in _COMPARISONS:
        return f"{type}_comparison" if type else "operation"
    if token in ("~~", "!~~", "~~*", "!~~*", "~", "!~", "~*", "!~*"):
        return "match_pattern"
    if token == "hashed":  # a subplan's rows
        return "find_group"
    if token in ("+", "-", "*", "/", "%") and following:
        is_integer = isinstance(following, str) and following.isdigit()
        if is_integer or (type or default_type) != "numeric":
            return "operation"
        return "numeric_division" if token in "/%" else "numeric_operation"
    if (token != "||" and not isinstance(following, list)) or _AGGREGATES.fullmatch(token):
        return None
    if _TEXT_FUNCTIONS.match(token.lower()):
        return "text_function"
    if token.lower() in ("extract", "round"):
        return "numeric_operation"
    return "operation" if token[0].islower() else None


def _comparisons(tokens: Tokens, passing: float) -> float:
    length = 1 + sum(token.count(",") for token in _flat(tokens))
    return 2.0 if length >= _HASHED_LIST else max(length * (1 - passing / 2), 1)


def column_of(text: str) -> ColumnName | None:
    return _key_part(_parse(text)).column


def column_names(*texts: str) -> list[str]:
    """The columns that expressions read, each once and without its table."""
    tokens = (found for text in texts for found in _TOKEN.finditer(text))
    words = (found[0] for found in tokens if not found.string.startswith("(", found.end()))
    columns = (_COLUMN.fullmatch(word) for word in words if not _KEYWORDS.fullmatch(word))
    return [*dict.fromkeys(found[2] for found in columns if found)]


def key_pairs(condition: str) -> list[tuple[KeyPart, KeyPart]]:
    """The equalities of a `Hash Cond` or a `Merge Cond`, with their sides as printed."""
    pairs = []
    for part in _split(_parse(condition), "AND") if condition else ():
        sides = _split(part, "=")
        one, other = map(_key_part, sides if len(sides) == 2 else ([], []))
        pairs.append((one, other))
    return pairs


def _key_part(tokens: Tokens) -> KeyPart:
    type = _type(tokens)
    while len(tokens) == 2 and str(tokens[1]).startswith(_TEXT_CASTS):  # as of a varchar
        tokens = tokens[0] if isinstance(tokens[0], list) else tokens[:1]
    while len(tokens) == 1 and isinstance(tokens[0], list):
        tokens = tokens[0]
    if len(tokens) != 1 or not (found := _COLUMN.fullmatch(str(tokens[0]))):
        return KeyPart(None, type)
    return KeyPart(ColumnName(*(unquoted(part or "") for part in found.groups())), type)


def unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name
