"""What running a plan showed, for EXPLAIN ANALYZE and for predictions."""

import msgspec

from mppsim.exchange.reports import FilterSummary


class NodeMeasurement(msgspec.Struct, array_like=True):
    """One node in one process, or summed over processes. Times include the node's inputs."""

    rows: int = 0
    first_seconds: float = 0.0  # until its first row
    seconds: float = 0.0
    figures: dict[str, float] = {}  # by the name that EXPLAIN shows
    remote_sql: list[str] = []  # as it was sent to an attached database
    # For a prediction:
    sent_bytes: int = 0  # by a motion
    is_ordered: bool = False  # whether a join's probe keys, or an aggregate's, came in order
    key_rows: dict[int, float] = {}  # about how many rows a motion's commonest keys have

    def add(self, other: "NodeMeasurement") -> None:
        """Count another process in: amounts add up, and the slowest one gives the times."""
        self.rows += other.rows
        self.is_ordered |= other.is_ordered
        self.sent_bytes += other.sent_bytes
        for word, rows in other.key_rows.items():
            self.key_rows[word] = self.key_rows.get(word, 0) + rows
        self.remote_sql += other.remote_sql
        self.first_seconds = max(self.first_seconds, other.first_seconds)
        self.seconds = max(self.seconds, other.seconds)
        for name, amount in other.figures.items():
            self.figures[name] = self.figures.get(name, 0) + amount


class Measurements(msgspec.Struct):
    nodes: dict[int, NodeMeasurement] = {}  # by node number; missing if it never ran
    filters: dict[int, FilterSummary] = {}  # by the number of the FilterConsumer node
    planning_seconds: float = 0.0
    execution_seconds: float = 0.0

    def add(self, nodes: dict[int, NodeMeasurement]) -> None:
        """Count in what one process measured."""
        for number, measurement in nodes.items():
            if number in self.nodes:
                self.nodes[number].add(measurement)
            else:
                self.nodes[number] = measurement
