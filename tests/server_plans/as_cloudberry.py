"""One of our plans, printed as Cloudberry would print it."""

import math

from mppsim.plan.explain.text import as_text


def as_cloudberry(statement, segments, table_rows):
    """Rows become one process's. Cloudberry skips no blocks, so a scan tests all of its table."""

    def convert(node, processes):
        if "Senders" in node:
            processes = min(node["Receivers"], segments)
        if node["Node Type"] == "Seq Scan" and "Filter" in node and node["Actual Loops"]:
            removed = table_rows[node["Relation Name"]] - node["Actual Rows"]
            node = node | {"Rows Removed by Filter": removed}
        counts = {key: math.ceil(n / processes) for key, n in node.items() if "Rows" in key}
        if is_copied(node):  # we estimate one copy already
            counts["Plan Rows"] = node["Plan Rows"]
        below = [convert(each, node.get("Senders", processes)) for each in node.get("Plans", ())]
        if node["Node Type"] == "Sequence":  # our earlier steps become InitPlans
            below[:-1] = [convert(each, processes_of(each)) for each in node["Plans"][:-1]]
        return node | counts | {"Plans": below}

    def is_copied(node):
        if "Senders" in node:
            return node["Node Type"] == "Broadcast Motion"
        return "Plans" in node and all(map(is_copied, node["Plans"]))

    def processes_of(node):
        if "Senders" in node:
            return min(node["Receivers"], segments)
        return processes_of(node["Plans"][0]) if "Plans" in node else segments

    plan = convert(statement["Plan"], 1)
    return "\n".join(as_text(statement | {"Plan": plan, "Optimizer": "Postgres-based planner"}))
