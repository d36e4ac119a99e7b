"""What a plan asks of one runtime filter."""

from enum import StrEnum

import msgspec

from mppsim.columns.types import SqlType


class Reach(StrEnum):
    """Whose keys a consumer needs."""

    LOCAL = "local"  # its own process's producer saw every build row that its rows can match
    PARTITIONED = "partitioned"  # every segment's; the build rows lie by `partition_key`
    MERGED = "merged"  # every producer's, and any of them may hold any key


class Pass(StrEnum):
    """What a filter is made in: a join, or a pass of predicate transfer."""

    JOIN = "join"
    FORWARD = "forward"
    BACKWARD = "backward"


class FilterSpec(msgspec.Struct, frozen=True):
    cond: int  # counts from 0 within a statement
    types: tuple[SqlType, ...]  # of the key's columns; several make one tuple filter
    reach: Reach
    producers: int  # how many processes run the producer: one, or every segment
    estimated_keys: float  # over all producers
    source: str  # for people: whose keys these are
    partition_key: tuple[int, ...] = ()  # the parts of the key that the build rows were hashed by
    null_safe: bool = False  # rows with a NULL in the key must pass
    estimated_rows: float = 0.0  # that Anser would size it for, under size_from rows or hash_rows
    estimated_probe_rows: float = 0.0  # that reach its consumers, over all segments
    estimated_probe_keys: float = 0.0  # distinct keys among them
    # What a pruned row would have cost further on, for deciding whether the filter pays.
    saved_ns_per_row: float = 0.0
    saved_bytes_per_row: float = 0.0
    is_remote: bool = False  # another database gets its keys, and could not use a bloom filter
    sole_producer: int = 0  # which process it is, if there is only one
    topology: str = "star"  # of the first round, or of the whole exchange if the size is planned
    may_reroute: bool = False  # after the first round, `auto` may send the data another way
    expected_bytes: int = 0  # for EXPLAIN and the memory budget
    plugins: str | None = None  # for people: the settings that name one
    pass_name: Pass = Pass.JOIN  # for people
