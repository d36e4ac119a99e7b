"""Names for filter keys in EXPLAIN, where a statement scans a table twice or reads a CTE."""

from collections import Counter
from collections.abc import Sequence

from mppsim.optimizer.filters.candidates import StepContext
from mppsim.optimizer.planning import Planning
from mppsim.plan.expressions import Column


def name_columns(steps: Sequence[StepContext], planning: Planning) -> None:
    """A table's column gets its scan's alias: `nation.n_name (n2)`. A CTE's keeps its label."""
    counts = Counter([scan.name for step in steps for scan in step.scans])
    if counts.total() == len(counts) and not any(step.shared_scans for step in steps):
        return
    names, labels, used = planning.column_names, planning.ids.labels, Counter[str]()
    for step in steps:
        for reader in step.shared_scans:
            names |= {c.id: labels[c.id] for c in reader.columns if c.id in labels}
        for scan in (scan for scan in step.scans if counts[scan.name] > 1):
            alias = scan.alias or scan.name
            used[alias] += 1
            alias += f"_{used[alias] - 1}" * (used[alias] > 1)  # as PostgreSQL numbers them
            for column in scan.columns if alias != scan.name else ():
                if stored := planning.estimator.stored_name(column):
                    names[column.id] = f"{stored} ({alias})"
        for project in reversed(step.projections):
            for column, value in zip(project.columns, project.expressions, strict=True):
                if type(value) is Column and value.id in names:
                    names[column.id] = names[value.id]
