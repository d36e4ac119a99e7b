"""Where a column store first reads each column of a table.

A scan hands on row numbers, and a column is fetched by the first operator that needs it. The fewer
rows are left by then, the more each costs, since it has a cache line to itself.
"""

from collections import Counter
from collections.abc import Iterable

from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, columns_in
from mppsim.plan.nodes import Node
from mppsim.plan.tree import columns_read, outputs

Reads = tuple[tuple[float, int], ...]  # as `Operator.first_reads`


class FirstReads:
    def __init__(self) -> None:
        self._unread: dict[int, float] = {}  # by column: the rows that its scan goes through

    def scanned(self, scan: n.Scan, rows: float) -> None:
        ids = columns_read(scan) | {column.id for column in scan.columns}
        self._unread |= dict.fromkeys(ids, rows)

    def of(self, node: Node) -> Reads:
        """The reads from its first input. A node that keeps or sends rows reads them whole."""
        if type(node) is n.Project:
            return self.read(columns_in(*(e for e in node.expressions if type(e) is not Column)))
        if isinstance(node, (n.Motion, n.Share, n.Window)):
            return self.of_all(node.input)
        return self.read(columns_read(node))

    def of_all(self, node: Node) -> Reads:
        return self.read(column.id for column in outputs(node))

    def read(self, columns: Iterable[int]) -> Reads:
        tables = Counter(self._unread.pop(each) for each in columns if each in self._unread)
        return tuple(tables.items())
