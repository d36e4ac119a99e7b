"""Finding the plans in text as people paste it, and taking off what surrounds them."""

import json
import re
from collections.abc import Iterator

from mppsim.plan.explain.describe import Description
from mppsim.server_plans.text import Line, parse_text, starts_plan, unreadable

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_MAIL_QUOTE = re.compile(r"^(?: *>)+")
_LEFT_FRAME = re.compile(r"^ *(?:[|│║] *)?(?:QUERY PLAN *)?[|│║]|^QUERY PLAN(?= +\S)")
_RIGHT_FRAME = re.compile(r"[+↵]?[|│║]?$")
_RULE = re.compile(r"[-+=|\u2500-\u257f ]*(?:\[ RECORD \d+ \][-+\u2500-\u257f]*|QUERY PLAN)?")
_CSV_FIELD = re.compile(r'"(?:[^"]|"")*"')
_JSON_START = re.compile(
    r'(?:^|(?<=[]}])) *+(?:\[\s*)?\{\s*"(?:Plan|Query Text|Execution Time|JIT|Optimizer|Settings'
    r'|Triggers|Planning|Planning Time|Slice statistics|Statement statistics)"\s*:',
    re.M,
)
_CSV_JSON = re.compile(r'"(\[\s*\{\s*""Plan"":(?:[^"]|"")*+)"')
_OTHER_FORMAT = re.compile(r"^ *(?:- Plan: *$|<explain xmlns)", re.M)
_EXPLAIN = re.compile(
    r"^ *(?:\S+=[#>] *)?explain\s*(?:\([^()]*\)|(?:analy[sz]e\b\s*|verbose\b\s*)*)([^;]+);",
    re.I | re.M,
)
_PROMPT = re.compile(r"^ *\w+[-(][#>] ", re.M)


def find_plans(text: str) -> list[Description]:
    """Each in the form of EXPLAIN's JSON, with `Query Text` if the paste shows the statement."""
    text = _CSV_JSON.sub(lambda found: found[1].replace('""', '"'), text.removeprefix("\ufeff"))
    lines = [_unframed(line) for line in re.split(r"\r\n?|\n", text)]
    if found := _OTHER_FORMAT.search(text := "\n".join(lines)):
        hint = "Use EXPLAIN's text format, or FORMAT JSON."
        raise unreadable(text.count("\n", 0, found.start()) + 1, "it is in YAML or XML", hint)
    plans: list[Description] = []
    position = 0
    while found := _JSON_START.search(text, position):
        before, first = text[position : found.start()], text.count("\n", 0, position) + 1
        plans += _text_plans(before, first)
        statements, position = _json_at(text, found.end() - len(found[0].lstrip()))
        plans += [_with_query(statement, before) for statement in statements]
    return [*plans, *_text_plans(text[position:], text.count("\n", 0, position) + 1)]


def _unframed(line: str) -> str:
    line = _COLOUR.sub("", line).replace("\xa0", " ").expandtabs()
    line = _MAIL_QUOTE.sub("", line).rstrip()
    if _CSV_FIELD.fullmatch(line) and not line.startswith('"['):  # as pgAdmin copies a column
        line = line[1:-1].replace('""', '"')
    line = _LEFT_FRAME.sub(lambda frame: " " * len(frame[0]), line)
    line = _RIGHT_FRAME.sub("", line, 1).rstrip()
    return "" if _RULE.fullmatch(line) else line


def _json_at(text: str, start: int) -> tuple[list[Description], int]:
    try:
        found, end = json.JSONDecoder().raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise unreadable(error.lineno, f"it is not valid JSON ({error.msg})") from None
    statements = found if isinstance(found, list) else [found]
    if not all(isinstance(each, dict) and "Plan" in each for each in statements):
        raise unreadable(None, 'the JSON has no "Plan"')
    return statements, end


def _text_plans(text: str, first_number: int) -> Iterator[Description]:
    lines = list(_unwrapped(text.split("\n"), first_number))
    starts = [at for at, line in enumerate(lines) if starts_plan(line.text)]
    for line in lines[: starts[0]] if starts else lines:
        if re.match(r" *->  [A-Z]", line.text):
            why = "the plan's first line is missing, or has no row counts (COSTS OFF)"
            raise unreadable(line.number, why)
    for previous, start, end in zip([0, *starts], starts, [*starts[1:], len(lines)], strict=False):
        before = "\n".join(line.text for line in lines[previous:start])
        yield _with_query(parse_text(lines[start:end]), before)


def _unwrapped(texts: list[str], first_number: int) -> Iterator[Line]:
    """Mail programs and psql's wrapped format break long lines."""
    current = Line(first_number, "")
    for number, text in enumerate(texts, first_number):
        if current.text.endswith((".", "…")) and text.startswith((".", "…")):
            current = Line(current.number, current.text[:-1] + text[1:])
        elif _continues(current.text, text.strip()):
            current = Line(current.number, f"{current.text} {text.strip()}")
        else:
            yield current
            current = Line(number, text)
    yield current


def _continues(line: str, following: str) -> bool:
    if not following or following.startswith("->") or not line:
        return False
    if re.match(r"\((?:cost=|actual |never |slice\d+;)", following):
        return True
    if not re.search(r"->|\(cost=|\(actual|(?:Cond|Filter|Key|Buckets|Method):", line):
        return False
    bare = re.sub("'[^']*'", "", line)
    is_open = bare.count("(") > bare.count(")") or bare.endswith((",", ":"))
    lacks_counts = line.lstrip().startswith("->") and not re.search(r"rows=|executed", line)
    return (is_open or lacks_counts) and not re.match(r"[A-Z][\w -]+: ", following)


def _with_query(statement: Description, before: str) -> Description:
    asked = _EXPLAIN.findall(before)
    return ({"Query Text": _PROMPT.sub("", asked[-1]).strip()} if asked else {}) | statement
