"""Reads Greenplum's own syntax for partitions, in which CREATE TABLE lists them all."""

from dataclasses import dataclass, field

from mppsim.sql.token_reader import TokenReader


@dataclass
class ListedPartition:
    """Its values are SQL text."""

    name: str | None = None
    table_name: str | None = None
    is_default: bool = False
    values: list[str] = field(default_factory=list)
    start: list[str] = field(default_factory=list)
    end: list[str] = field(default_factory=list)
    every: list[str] = field(default_factory=list)
    includes_start: bool = True
    includes_end: bool = False
    partitions: "list[ListedPartition]" = field(default_factory=list)


@dataclass
class ListedLevel:
    """PARTITION BY, or one SUBPARTITION BY."""

    strategy: str
    keys: list[str]
    template: list[ListedPartition] = field(default_factory=list)  # for each table of this level


def read_levels(reader: TokenReader) -> list[ListedLevel]:
    """The partitions of the table itself are the first level's template."""
    levels: list[ListedLevel] = []
    while reader.accept("subpartition" if levels else "partition", "by"):
        if not any(reader.accept(method) for method in ("range", "list", "hash")):
            raise reader.syntax_error()
        levels.append(ListedLevel(reader.words[reader.at - 1], reader.parenthesized()))
        if reader.accept("subpartition", "template"):
            levels[-1].template = _partitions(reader)
        reader.accept(",")
    if levels and reader.sees("("):
        levels[0].template = _partitions(reader)
    return levels


def _partitions(reader: TokenReader) -> list[ListedPartition]:
    reader.expect("(")
    partitions = []
    while True:
        if not reader.column_encoding():
            partitions.append(_partition(reader))
        if not reader.accept(","):
            reader.expect(")")
            return partitions


def _partition(reader: TokenReader) -> ListedPartition:
    found = ListedPartition(is_default=reader.accept("default"))
    if reader.accept("partition") or reader.accept("subpartition"):
        found.name = reader.name()
    if reader.accept("values"):
        found.values = reader.parenthesized()
    if reader.accept("start"):
        found.start = reader.parenthesized()
        found.includes_start = reader.accept("inclusive") or not reader.accept("exclusive")
    if reader.accept("end"):
        found.end = reader.parenthesized()
        found.includes_end = not reader.accept("exclusive") and reader.accept("inclusive")
    if reader.accept("every"):
        found.every = reader.parenthesized()
    if found.is_default == bool(found.values or found.start or found.end):
        raise reader.syntax_error()
    while not (reader.sees(",") or reader.sees(")")):
        if reader.accept("with"):
            found.table_name = _table_name(reader)
        elif reader.accept("tablespace"):
            reader.name()
        elif not reader.column_encoding():
            found.partitions = _partitions(reader)
    return found


def _table_name(reader: TokenReader) -> str | None:
    """Of the storage options, only this one matters."""
    first, name = reader.at, None
    reader.parenthesized()
    end, reader.at = reader.at, first
    while reader.at < end:
        if reader.accept("tablename", "="):
            name = reader.string()
        else:
            reader.at += 1
    return name
