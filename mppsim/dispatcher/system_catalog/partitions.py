"""The condition that the rows of a partition meet, as SQL."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from mppsim.plan.definitions import Definitions
from mppsim.plan.tables import Bound, Table

_UNBOUNDED = ("MINVALUE", "MAXVALUE")


def partition_condition(table: Table, definitions: Definitions) -> str | None:
    line, terms = definitions.ancestry(table), list[str]()
    for child, parent in pairwise(line):
        bounds = [each.bound for each in definitions.children(parent) if each.bound]
        if child.bound and not child.bound.is_default:
            terms[:0] = _terms(child.bound, parent)
        elif others := [" AND ".join(_terms(it, parent)) for it in bounds if not it.is_default]:
            terms.insert(0, f"NOT ({' OR '.join(others)})")
    return " AND ".join(terms) or None


def _terms(bound: Bound, parent: Table) -> Iterator[str]:
    assert parent.partitioning
    keys = parent.partitioning.keys
    if bound.modulus:
        numbers = f"{parent.oid}, {bound.modulus}, {bound.remainder}"
        yield f"satisfies_hash_partition({numbers}, {', '.join(keys)})"
        return
    values = ", ".join(value for value in bound.values if value != "NULL")
    if "NULL" in bound.values:
        yield f"({keys[0]} IS NULL OR {keys[0]} IN ({values}))" if values else f"{keys[0]} IS NULL"
        return
    yield from (f"{key} IS NOT NULL" for key in keys)
    if values:
        yield f"{keys[0]} IN ({values})"
    yield from _end(keys, bound.lower, ">=", ">")
    yield from _end(keys, bound.upper, "<", "<=")


def _end(keys: Sequence[str], values: Sequence[str], usual: str, past: str) -> Iterator[str]:
    """`past` is the operator for an end that MAXVALUE has moved past the values before it."""
    if given := list(takewhile(lambda value: value not in _UNBOUNDED, values)):
        operator = past if "MAXVALUE" in values else usual
        sides = ", ".join(keys[: len(given)]), ", ".join(given)
        yield f" {operator} ".join(f"({side})" if given[1:] else side for side in sides)
