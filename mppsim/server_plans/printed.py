"""A plan's nodes as the server printed them, checked."""

from collections.abc import Iterator
from typing import Annotated, TypeVar

import msgspec

from mppsim.plan.explain.describe import Description
from mppsim.server_plans.text import unreadable

T = TypeVar("T")
_Count = Annotated[float, msgspec.Meta(ge=0, le=1e40)]
_Processes = Annotated[int, msgspec.Meta(ge=0, le=2**16)]

JOINS = frozenset({"Hash Join", "Merge Join", "Nested Loop"})
_ONE_INPUT = frozenset(
    {"Aggregate", "Gather", "Gather Merge", "Group", "Hash", "Incremental Sort", "Limit"}
    | {"Materialize", "Memoize", "RuntimeFilter", "Sort", "Unique", "WindowAgg"}
)


def _json_name(field: str) -> str:
    return field.replace("_", " ").title().replace(" By ", " by ").replace("Hashagg", "HashAgg")


class GroupingPhase(msgspec.Struct, rename=_json_name, frozen=True):
    hash_keys: list[list[str]] = []
    group_keys: list[list[str]] = []
    sort_key: list[str] = []


class Printed(msgspec.Struct, rename=_json_name, frozen=True):
    """What is read of one node, under the names of EXPLAIN's JSON."""

    node_type: str
    plans: "list[Printed]" = []
    line: int | None = None  # in a text plan
    parent_relationship: str = ""
    subplan_name: str = ""
    parallel_aware: bool | None = None  # None before PostgreSQL 9.6, and so in Greenplum 6
    relation_name: str = ""
    alias: str = ""
    custom_plan_provider: str = ""
    operation: str = ""
    join_type: str = "Inner"
    inner_unique: bool = False
    strategy: str = ""
    partial_mode: str = "Simple"
    senders: _Processes = 0
    receivers: _Processes = 0
    workers_planned: _Processes = 0
    workers_launched: _Processes | None = None
    startup_cost: _Count = 0
    total_cost: _Count = 0
    plan_rows: _Count | None = None
    plan_width: _Count | None = None
    actual_rows: _Count | None = None
    actual_loops: _Count = 1
    actual_total_time: _Count | None = None  # a prediction does not use it
    output: list[str] = []
    filter: str = ""
    join_filter: str = ""
    hash_cond: str = ""
    merge_cond: str = ""
    hash_key: str | list[str] = ""
    group_key: list[str] = []
    grouping_sets: list[GroupingPhase] = []
    partition_by: str | list[str] = ""
    sort_key: list[str] = []
    sort_method: str = ""
    sort_space_type: str = ""
    hash_batches: _Count | None = None
    hashagg_batches: _Count | None = None
    exact_heap_blocks: _Count | None = None
    shared_read_blocks: _Count | None = None
    lossy_heap_blocks: _Count = 0
    peak_memory_usage: _Count = 0  # kB
    rows_removed_by_filter: _Count | None = None
    rows_removed_by_join_filter: _Count = 0
    rows_removed_by_index_recheck: _Count = 0
    rows_removed_by_bloom_filter: _Count = 0
    rows_removed_by_local_bloom_filter: _Count = 0
    rows_removed_by_pushdown_runtime_filter: _Count = 0
    bloom_filter_size: _Count = 0
    local_bloom_condition: int | str | None = None
    runtime_filter: str = ""  # ours: its name, and in text more
    filter_reach: str = ""  # ours
    transfer_slot: int | str | None = None  # ours

    @property
    def is_motion(self) -> bool:
        return self.node_type.endswith(" Motion")

    @property
    def is_gather(self) -> bool:
        """Whether it is PostgreSQL's Gather of parallel workers, and so not a motion."""
        return self.node_type in ("Gather", "Gather Merge")

    @property
    def is_producer(self) -> bool:
        return self.custom_plan_provider.endswith("Bloom Producer")

    @property
    def is_consumer(self) -> bool:
        is_cloudberrys = self.node_type == "RuntimeFilter"
        return is_cloudberrys or self.custom_plan_provider.endswith("Bloom Consumer")

    @property
    def workers(self) -> int:
        return self.workers_planned if self.workers_launched is None else self.workers_launched

    @property
    def expressions(self) -> list[str]:
        """Its expressions that read its inputs' columns."""
        conditions = (self.filter, self.join_filter, self.hash_cond, self.merge_cond)
        return [*self.output, *self.group_key, *conditions]

    @property
    def inputs(self) -> "list[Printed]":
        return [p for p in self.plans if p.parent_relationship not in ("InitPlan", "SubPlan")]

    def all(self) -> "Iterator[Printed]":
        pending = [self]
        while pending:
            yield (current := pending.pop())
            pending.extend(reversed(current.plans))


class _JitOptions(msgspec.Struct, rename=_json_name, frozen=True):
    optimization: bool = False


class Jit(msgspec.Struct, rename=_json_name, frozen=True):
    """What a statement compiled to machine code, in all its processes together."""

    functions: _Count = 0
    options: _JitOptions = _JitOptions()


def converted(description: object, type: type[T]) -> T:
    try:
        return msgspec.convert(description, type)
    except msgspec.ValidationError as error:
        raise unreadable(None, str(error)) from None


def checked(plan: Description) -> Printed:
    """The plan's root, if every node has the inputs and the row counts that it needs."""
    root = converted(plan, Printed)
    for node in root.all():
        has_one = node.is_motion or node.is_producer or node.is_consumer
        needed = 2 if node.node_type in JOINS else int(has_one or node.node_type in _ONE_INPUT)
        if needed and len(node.inputs) != needed:
            why = f"{node.node_type} needs {('one input', 'two inputs')[needed - 1]}"
            hint = "Paste the whole plan, with its indentation."
            raise unreadable(node.line, f"{why}, but has {len(node.inputs)}", hint)
        if node.actual_rows is None and (node.plan_rows is None or root.actual_rows is not None):
            why = f"{node.node_type} has no row count"
            raise unreadable(node.line, why, "Use EXPLAIN ANALYZE.")
    return root
