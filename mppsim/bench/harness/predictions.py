"""Asking an mppsim session for a query's prediction."""

import json
from typing import Any

import msgspec

from mppsim.cluster.connection import Connection
from mppsim.prediction.result import Prediction

Explained = dict[str, Any]


def explain(connection: Connection, sql: str, analyze: bool = False) -> Explained:
    options = f"ANALYZE {analyze}, COSTS OFF, FORMAT JSON"
    (found,) = json.loads(connection.sql(f"EXPLAIN ({options}) {sql}")[0][0].as_py())
    return dict(found)


def prediction_in(explained: Explained) -> Prediction:
    return msgspec.convert(explained["Prediction"], Prediction, str_keys=True)


def predict(connection: Connection, sql: str, may_run: bool = True) -> Prediction | None:
    """The query runs only if no plan with the same rows has. None if it has no target."""
    found = explain(connection, sql)
    if may_run and "Target" in found and "Prediction" not in found:
        found = explain(connection, sql, analyze=True)
    return prediction_in(found) if "Prediction" in found else None
