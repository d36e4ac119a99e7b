"""EXPLAIN's text format, parsed into the form of its JSON, as far as `printed` reads that."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mppsim.errors import SqlError, SqlState
from mppsim.plan.explain.describe import Description
from mppsim.server_plans.expressions import unquoted

_NUMBER = r"\d+(?:\.\d+)?"
_NODE = re.compile(
    rf"(?P<title>[A-Z].*?)"
    rf"(?: +\(cost=(?P<startup>{_NUMBER})\.\.(?P<cost>{_NUMBER}) rows=(?P<planned>{_NUMBER})"
    rf" width=(?P<width>\d+)\))?"
    rf"(?: +\((?:actual (?:time={_NUMBER}\.\.(?P<last>{_NUMBER}) )?"
    rf"rows=(?P<rows>{_NUMBER}) loops=(?P<loops>\d+)|(?P<never>never executed))\))?"
    r"(?:(?<=\)) +(?:<[-<=]|--|#|←).*)?"  # a remark by whoever pasted it
)
_COUNTS = {
    "startup": "Startup Cost",
    "cost": "Total Cost",
    "planned": "Plan Rows",
    "width": "Plan Width",
    "last": "Actual Total Time",
    "rows": "Actual Rows",
    "loops": "Actual Loops",
}
_NAME = r'(?:"(?:[^"]|"")+"|[^\s."(]+)'
_MOTION = re.compile(r"(.+ Motion) (\d+):(\d+) +\(slice\d.*")
_JOIN = re.compile(r"(Hash|Merge|Nested Loop)(?: (.+))? Join|(Nested Loop)")
_AGGREGATE = re.compile(r"(?:Streaming )?(?:(Partial|Finalize) )?(Hash|Group|Mixed|)Aggregate")
_STRATEGIES = {"Hash": "Hashed", "Group": "Sorted", "Mixed": "Mixed", "": "Plain"}
_OTHER = re.compile(
    rf"(?P<type>.+?)(?: Backward)?(?: \((?P<provider>[A-Z][^()]*)\))?(?: using {_NAME})?"
    rf"(?: (?:on|for) (?:{_NAME}\.)*(?P<relation>{_NAME})(?: (?P<alias>{_NAME}))?)?(?: +\(.*\))?"
)
_READS_NO_TABLE = ("CTE Scan", "WorkTable Scan", "Subquery Scan", "Function Scan", "Values Scan")
_SUBPLAN = re.compile(rf"((InitPlan|SubPlan) \S+|CTE {_NAME})(?: +\(.*\))?")
_DETAIL = re.compile(r"([A-Za-z][\w /()-]*?):(?: +(.*))?")
_FOOTER = re.compile(
    r"(Optimizer|Planning [Tt]ime|Execution [Tt]ime|Total runtime|Memory used): +(.*)"
)
_SLICE_MEMORY = re.compile(r"\*? *\(slice\d+\).*")
# Lines that hold several figures, and the JSON's names for those that matter here.
_FIGURES = {
    "Buckets": {"Batches": "Hash Batches", "Memory Usage": "Peak Memory Usage"},
    "Batches": {"Batches": "HashAgg Batches"},
    "Planned Partitions": {"Batches": "HashAgg Batches"},
    "Heap Blocks": {"exact": "Exact Heap Blocks", "lossy": "Lossy Heap Blocks"},
}
_COUNTED = re.compile(
    r"Rows Removed by .*|Rows Transferred|Workers \w+|Heap Fetches|Functions|.* Size"
)
_LISTS = frozenset({"Output", "Group Key", "Sort Key", "Presorted Key"})


class Line(NamedTuple):
    number: int
    text: str


def unreadable(number: int | None, why: str, hint: str | None = None) -> SqlError:
    message = f"could not read {'' if number is None else f'line {number} of '}the plan: {why}"
    return SqlError(SqlState.INVALID_TEXT_REPRESENTATION, message, hint=hint)


def starts_plan(line: str) -> bool:
    return bool(re.match(r" *[A-Z](?:(?!->|: ).|: \d)*\((?:cost=\d|actual (?:time|rows)=)", line))


def parse_text(lines: Sequence[Line]) -> Description:
    """The first line is the plan's root. What follows the plan's last line is passed over."""
    statement: Description = {"Plan": (node := _node(lines[0], lines[0].text.strip()))}
    ancestors = [(-1, node)]  # with their indentation; the root's is often lost in pasting
    subplan: Description = {}
    stray: Line | None = None
    is_free_text = False
    for line in lines[1:]:
        text = line.text.lstrip()
        if text.startswith("->") or (label := _SUBPLAN.fullmatch(text)):
            if stray is not None:
                raise unreadable(stray.number, "it is neither a node nor a node's detail")
            indent, is_free_text = len(line.text) - len(text), False
            while ancestors[-1][0] >= indent:
                ancestors.pop()
            if text.startswith("->"):
                node, subplan = _node(line, text[2:].lstrip()) | subplan, {}
                ancestors[-1][1].setdefault("Plans", []).append(node)
                ancestors.append((indent, node))
            elif label:
                subplan = {"Parent Relationship": label[2] or "InitPlan", "Subplan Name": label[1]}
        elif footer := _FOOTER.fullmatch(text):
            statement |= _footer(footer[1], footer[2])
        elif text == "JIT:":  # a worker's may come before the statement's, which has the totals
            node = statement["JIT"] = {}
        elif re.search(r"\((?:cost=\d|actual (?:time|rows)=)", text):
            raise unreadable(line.number, 'a node must begin with "->"')
        elif detail := _DETAIL.fullmatch(text):
            is_free_text |= detail[1] in ("Extra Text", "Remote SQL")
            if stray is None:
                _add_detail(node, detail[1], detail[2] or "", line)
        elif text and not is_free_text and not _SLICE_MEMORY.fullmatch(text):
            stray = stray or line
    return statement


def _node(line: Line, text: str) -> Description:
    found = _NODE.fullmatch(text)
    if not found or "rows=" in found["title"] or found["title"] == text:
        raise unreadable(line.number, "a node must end in its cost or its actual rows, whole")
    counts = {key: float(found[name]) for name, key in _COUNTS.items() if found[name]}
    if found["never"]:
        counts |= {"Actual Rows": 0, "Actual Loops": 0}
    title = found["title"].removeprefix("Async ")
    own = {"Line": line.number, "Parallel Aware": title.startswith("Parallel ")}
    return own | _identity(title.removeprefix("Parallel ")) | counts


def _identity(title: str) -> Description:
    if found := _MOTION.fullmatch(title):
        senders, receivers = int(found[2]), int(found[3])
        return {"Node Type": found[1], "Senders": senders, "Receivers": receivers}
    if found := _JOIN.fullmatch(title):
        name = f"{found[1]} Join" if found[1] in ("Hash", "Merge") else "Nested Loop"
        return {"Node Type": name, "Join Type": found[2] or "Inner"}
    if found := _AGGREGATE.fullmatch(title):
        strategy, mode = _STRATEGIES[found[2]], found[1] or "Simple"
        return {"Node Type": "Aggregate", "Strategy": strategy, "Partial Mode": mode}
    if found := re.match("(Hash)?SetOp", title):
        return {"Node Type": "SetOp", "Strategy": "Hashed" if found[1] else "Sorted"}
    found = _OTHER.fullmatch(title)
    assert found is not None
    names = {
        "Node Type": found["type"],
        "Custom Plan Provider": found["provider"],
        "Relation Name": found["relation"],
        "Alias": found["alias"] or found["relation"],
    }
    if found["type"] == "Bitmap Index Scan":  # it is "on" an index
        return {"Node Type": found["type"]}
    if found["type"] in _READS_NO_TABLE:
        del names["Relation Name"]
    elif found["type"] in ("Insert", "Update", "Delete", "Merge"):
        names |= {"Node Type": "ModifyTable", "Operation": found["type"]}
    return {key: unquoted(name) for key, name in names.items() if name}


def _add_detail(node: Description, key: str, value: str, line: Line) -> None:
    if key in ("Group Key", "Hash Key") and node.get("Node Type") == "Aggregate":
        _add_grouping_set(node, key, _split_list(value) if value != "()" else [])
    elif key in _FIGURES:
        for label, name in _FIGURES[key].items():
            if found := re.search(rf"{label}[:=] *(\d+)", f"{key}: {value}"):
                node[name] = int(found[1])
    elif _COUNTED.fullmatch(key):
        if not (found := re.fullmatch(rf"({_NUMBER})(?: bytes)?", value)):
            raise unreadable(line.number, f'"{key}" must be a number')
        node[key] = int(float(found[1])) if key.startswith("Workers") else float(found[1])
    elif key in _LISTS:
        node.setdefault(key, []).extend(_split_list(value))
    elif key == "Buffers":  # the node's come before its workers' and the planner's
        found = re.match(r"shared (?:hit=\d+ )?read=(\d+)", value)
        node.setdefault("Shared Read Blocks", int(found[1]) if found else 0)
    elif key == "Options":
        node[key] = {"Optimization": "Optimization true" in value}
    elif key == "Inner Unique":
        node[key] = value == "true"
    else:
        node.setdefault(key, value)


def _add_grouping_set(node: Description, key: str, columns: list[str]) -> None:
    """A lone Group Key is a plain GROUP BY."""
    sets = node.setdefault("Sets", [])
    sets.append({f"{key}s": [columns]})
    if len(sets) == 1 and key == "Group Key":
        node[key] = columns
    else:
        node |= {"Group Key": [], "Grouping Sets": sets}


def listed(expressions: str | list[str]) -> list[str]:
    """Some versions print a list as one string."""
    if isinstance(expressions, list):
        return expressions
    return _split_list(expressions) if expressions else []


def _split_list(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes."""
    items, depth, start = [], 0, 0
    for token in re.finditer(r"""'[^']*'|"[^"]*"|[][(),]""", text):
        depth += (token[0] in "([") - (token[0] in ")]")
        if token[0] == "," and depth == 0:
            items.append(text[start : token.start()].strip())
            start = token.end()
    return [*items, text[start:].strip()]


def _footer(key: str, value: str) -> Description:
    if key == "Optimizer":
        return {key: value}
    found = re.match(_NUMBER, value) if key.startswith(("Execution", "Total")) else None
    return {"Execution Time": float(found[0])} if found else {}
