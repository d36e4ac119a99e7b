from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from mppsim.cluster.connection import Connection

_KEPT = Path("mppsim-demo")
_TARGET = {"target.segments": "128", "target.hosts": "16"}
_PREDICT = (
    "mppsim predict FILE --set target.segments=128",
    "the same question about your own SQL, or the output of EXPLAIN ANALYZE",
)
_BENCH = (
    'mppsim bench join --filters --shape shuffled --link "rate 100mbit" --rows 2M --build-keys 10K',
    "the same comparison on a slower link, at several match rates",
)
_NEXT = (
    ("mppsim demo --keep", "keep the tables and a trace of the exchange"),
    ("mppsim shell", "run your own SQL on a new cluster"),
    _PREDICT,
    _BENCH,
)
_NEXT_WHEN_KEPT = (
    (f"mppsim shell -D {_KEPT}", "query these tables; try EXPLAIN ANALYZE"),
    (f"mppsim replay {_KEPT}/*/log/*.csv", "see where the exchange spent its time"),
    _PREDICT,
    _BENCH,
)


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help=f"Leave the tables and a trace in ./{_KEPT}.")
    ] = False,
) -> None:
    """Run one join over an emulated 1 Gbit link, with and without runtime filters,
    and predict it for Cloudberry."""
    from mppsim.bench.workloads.demo import run_demo

    run_demo(_KEPT if keep else None, then=_predict)
    print("\nTry next:")
    for command, purpose in _NEXT_WHEN_KEPT if keep else _NEXT:
        print(f"  {command}\n      {purpose}")


def _predict(connection: "Connection", sql: str) -> None:
    from mppsim.advice.answer import answer_for
    from mppsim.advice.scripts import Query, rolled_back
    from mppsim.advice.terminal import print_advice, print_alternatives

    print("Those times were measured here. The same rows can be priced for Cloudberry on 128")
    print("segments, where anser4 is the newest version of its own filters.", flush=True)
    with rolled_back(connection):
        answer = answer_for(Query(connection, 1, sql, _TARGET), against=["anser4"])
    print_alternatives(answer)
    print_advice(answer)
