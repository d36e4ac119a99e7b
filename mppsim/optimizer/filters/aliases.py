"""Telling a statement's scans of one table apart, in what is shown of its filters."""

from collections import Counter
from collections.abc import Sequence

from mppsim.optimizer.filters.candidates import StepFilters
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column
from mppsim.plan.tree import descendants


def name_columns(steps: Sequence[StepFilters], planning: Planning) -> None:
    """A table that is read twice gets its alias: `nation.n_name (n2)`. A CTE goes by its alias."""
    counts = Counter([scan.name for step in steps for scan in step.scans])
    if counts.total() == len(counts) and not any(step.shared_scans for step in steps):
        return
    names, used = planning.column_names, Counter[str]()
    for step in steps:
        for node in descendants(step.root):
            if type(node) is n.SharedScan:
                labels = planning.ids.labels
                names |= {c.id: labels[c.id] for c in node.columns if c.id in labels}
            elif type(node) is n.Scan and counts[node.name] > 1:
                alias = node.alias or node.name
                used[alias] += 1
                alias += f"_{used[alias] - 1}" * (used[alias] > 1)  # as PostgreSQL numbers them
                if alias != node.name:
                    names |= {c.id: f"{planning.name([c])} ({alias})" for c in node.columns}
        for node in reversed(list(descendants(step.root))):
            if type(node) is n.Project:
                for column, value in zip(node.columns, node.expressions, strict=True):
                    if type(value) is Column and value.id in names:
                        names[column.id] = names[value.id]
