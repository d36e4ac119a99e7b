from pathlib import Path
from typing import Annotated

import typer

_KEPT = Path("mppsim-demo")
_BENCH = (
    'mppsim bench join --filters --shape shuffled --link "rate 100mbit" --rows 2M --build-keys 10K',
    "the same comparison on a slower link, at several match rates",
)
_NEXT = (
    ("mppsim demo --keep", "keep the tables and a trace of the exchange"),
    ("mppsim shell", "run your own SQL on a new cluster"),
    _BENCH,
)
_NEXT_WHEN_KEPT = (
    (f"mppsim shell -D {_KEPT}", "query these tables; try EXPLAIN ANALYZE"),
    (f"mppsim replay {_KEPT}/*/log/*.csv", "see where the exchange spent its time"),
    _BENCH,
)


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help=f"Leave the tables and a trace in ./{_KEPT}.")
    ] = False,
) -> None:
    """Run one join over an emulated 1 Gbit link, with and without runtime filters."""
    from mppsim.bench.workloads.demo import run_demo

    run_demo(_KEPT if keep else None)
    print("Try next:")
    for command, purpose in _NEXT_WHEN_KEPT if keep else _NEXT:
        print(f"  {command}\n      {purpose}")
