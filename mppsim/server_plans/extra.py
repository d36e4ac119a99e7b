"""Operators for which a plan has no node."""

from typing import Any

from mppsim.prediction.work import Kind, Operator


def filter_node(below: Operator, number: int, kind: Kind, **own: Any) -> Operator:
    return above(below, number, kind, f"Custom Scan (Anser Bloom {kind.title()})", **own)


def above(below: Operator, number: int, kind: Kind, title: str, **own: Any) -> Operator:
    """A new operator that, so far, passes all its rows on."""
    return Operator(
        kind=kind,
        number=number,
        title=title,
        rows=below.rows,
        width=below.width,
        columns=below.columns,
        inputs=(below,),
        site=below.site,
        is_copied=below.is_copied,
        **own,
    )
