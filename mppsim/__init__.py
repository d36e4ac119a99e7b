"""An MPP SQL cluster on an emulated network, for studying runtime join filters.

    with mppsim.Cluster(segments=3, link="rate 1gbit delay 1ms") as cluster:
        cluster.load("orders", "orders.parquet", distributed_by="o_orderkey")
        table = cluster.sql("SELECT * FROM orders WHERE o_custkey = $1", [42])

`doc/architecture.md` follows one query through the packages.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mppsim.errors import SqlError

if TYPE_CHECKING:
    from mppsim.cluster.connection import Connection, connect
    from mppsim.cluster.local import Cluster

__all__ = ["Cluster", "Connection", "SqlError", "connect"]

# Imported on first use: server processes and light commands need neither psycopg nor Arrow.
_CLIENT_MODULES = {"Cluster": "local", "Connection": "connection", "connect": "connection"}


def __getattr__(name: str) -> Any:
    if name not in _CLIENT_MODULES:
        raise AttributeError(f"module 'mppsim' has no attribute {name!r}")
    return getattr(import_module(f"mppsim.cluster.{_CLIENT_MODULES[name]}"), name)
