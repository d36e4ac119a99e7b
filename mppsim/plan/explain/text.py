"""Laying a plan's description out as psql shows it."""

from collections.abc import Iterator

from mppsim.plan.explain.describe import Description

# These have a line of their own, in this order, each with the unit that follows its value.
_DETAILS = dict.fromkeys(
    (
        "Output",
        "Returns",
        "Hash Cond",
        "Hash Arms",
        "Join Filter",
        "Rows Removed by Join Filter",
        "List Entries Read",
        "Hash Key",
        "Busy Keys",
        "Group Key",
        "Sort Key",
        "Top Rows",
        "Partition By",
        "Order By",
        "One-Time Filter",
        "Filter",
        "Rows Removed by Filter",
        "Partition Files Skipped",
        "Transfer Slot",
        "Rows Transferred",
    ),
    "",
) | {"Memory Usage": "kB", "Disk Usage": "kB"}


def as_text(statement: Description) -> list[str]:
    lines = list(_tree(statement["Plan"], 0))
    lines += [f"Refused: {note}" for note in statement.get("Refused", ())]
    for key in ("Planning Time", "Optimizer", "Execution Time"):
        if (value := statement.get(key)) is not None:
            lines.append(f"{key}: {value}" if key == "Optimizer" else f"{key}: {value:.3f} ms")
    if "Target" in statement:
        lines.append(f"Target: {statement['Target']}")
    if "Predicted Time" in statement:
        ms, (low, high) = statement["Predicted Time"], statement["Predicted Range"]
        lines.append(f"Predicted Time: {ms:.3f} ms (from {low:.3f} to {high:.3f})")
        lines.append(f"Predicted Link Bytes: {statement['Predicted Link Bytes']}")
    return lines + [f"Note: {note}" for note in statement.get("Prediction Notes", ())]


def _tree(node: Description, depth: int) -> Iterator[str]:
    indent = " " * (6 * depth + 2)
    arrow = indent[6:] + "->  " if depth else ""
    yield arrow + title(node) + _counts(node)
    for key, unit in _DETAILS.items():
        if (value := node.get(key)) is not None:
            yield f"{indent}{key}: {', '.join(value) if isinstance(value, list) else value}{unit}"
    yield from (f"{indent}Remote SQL: {query}" for query in node.get("Remote SQL", ()))
    if "Runtime Filter" in node:
        yield from (indent + line for line in _runtime_filter(node))
    if "Predicted Rows" in node:
        rows, ms = node["Predicted Rows"], node["Predicted CPU Time"]
        yield f"{indent}Predicted: rows={rows} cpu={ms:.3f} ms"
    if "Predicted Filter" in node:
        yield f"{indent}Predicted Filter: {node['Predicted Filter']}"
    for child in node.get("Plans", ()):
        yield from _tree(child, depth + 1)


def title(node: Description) -> str:
    name: str = node["Node Type"]
    if "Join Type" in node and node["Join Type"] != "Inner":
        return f"{name.removesuffix(' Join')} {node['Join Type']} Join"
    if "Senders" in node:
        ends = f"{node['Senders']}:{node['Receivers']}"
        return f"{name} {ends}  (slice{node['Slice']}; segments: {node['Segments']})"
    match name:
        case "Aggregate":
            mode = "" if node["Partial Mode"] == "Simple" else f"{node['Partial Mode']} "
            return mode + ("HashAggregate" if node["Strategy"] == "Hashed" else name)
        case "Seq Scan":
            names = dict.fromkeys((node["Relation Name"], node["Alias"]))
            return f"{name} on {' '.join(names)}".rstrip()
        case "Foreign Scan":
            return f"{name} on {'.'.join(filter(None, (node['Source'], node['Table'])))}"
        case "Custom Scan":
            return f"{name} ({node['Custom Plan Provider']})"
        case "Function Scan":
            return f"{name} on {node['Function Name']}"
        case "Shared Scan":
            return f"{name} on {node['Alias']} (share id {node['Share ID']})"
        case "ModifyTable":
            return f"{node['Operation']} on {node['Relation Name']}"
    return name


def _counts(node: Description) -> str:
    parts = []
    if "Plan Rows" in node:
        costs = f"{node['Startup Cost']:.2f}..{node['Total Cost']:.2f}"
        parts.append(f"(cost={costs} rows={node['Plan Rows']} width={node['Plan Width']})")
    if node.get("Actual Loops") == 0:
        parts.append("(never executed)")
    elif "Actual Total Time" in node:
        times = f"{node['Actual Startup Time']:.3f}..{node['Actual Total Time']:.3f}"
        parts.append(f"(actual time={times} rows={node['Actual Rows']} loops=1)")
    elif "Actual Rows" in node:
        parts.append(f"(actual rows={node['Actual Rows']} loops=1)")
    return ("  " if "Plan Rows" in node else " " if parts else "") + " ".join(parts)


def _runtime_filter(node: Description) -> Iterator[str]:
    is_producer = node["Custom Plan Provider"].endswith("Producer")
    origin = f"({node['Filter Reach']})" if is_producer else f"from {node['Filter Source']}"
    yield f"Runtime Filter: {node['Runtime Filter']} on {', '.join(node['Filter Key'])} {origin}"
    if "Plug-ins" in node:
        yield f"Plug-ins: {node['Plug-ins']}"
    size = node.get("Bloom Filter Size", 0)
    yield f"Bloom Filter Size: {size} bytes"
    statistics = f"Bloom Filter Stats: memory={-(-size // 1024)}kB"
    if is_producer:
        yield statistics
    elif "Filter State" in node:
        rejected = node["Rows Removed by Bloom Filter"]
        yield f"{statistics} checked={node['Rows Checked']} rejected={rejected}"
        wait = f" wait={node['Filter Wait Time']:.3f} ms" if "Filter Wait Time" in node else ""
        outcome = f"{node['Filter State']} kind={node['Filter Kind']} keys={node['Filter Keys']}"
        yield f"Filter State: {outcome}{wait}"
        yield f"Rows Removed by Bloom Filter: {rejected}"
