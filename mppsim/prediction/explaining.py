"""What EXPLAIN shows of a prediction. Every figure's label says that it is predicted."""

import msgspec

from mppsim.plan.explain.describe import Annotations, Description
from mppsim.prediction.result import Prediction
from mppsim.prediction.target import Target

_NOT_COUNTED = "There is no predicted time until this plan has run; use EXPLAIN ANALYZE."


def annotations(target: Target, prediction: Prediction | None) -> Annotations:
    if prediction is None:
        return Annotations({"Target": str(target), "Prediction Notes": [_NOT_COUNTED]}, {})
    nodes: dict[int, Description] = {
        number: {"Predicted Rows": round(each.rows), "Predicted CPU Time": round(each.cpu_ms, 3)}
        for number, each in prediction.operators.items()
    }
    for each in prediction.filters:
        nodes[each.number]["Predicted Filter"] = (
            f"{each.state} kind={each.kind} bytes={each.filter_bytes}"
            f" false positives={each.false_positive_rate:.2%} exchange={each.exchange_ms:.3f} ms"
        )
    statement = {
        "Target": prediction.target,
        "Predicted Time": round(prediction.ms, 3),
        "Predicted Range": [round(prediction.low_ms, 3), round(prediction.high_ms, 3)],
        "Predicted Link Bytes": round(prediction.link_bytes),
        "Prediction Notes": list(prediction.notes),
        "Prediction": msgspec.to_builtins(prediction, str_keys=True),
    }
    return Annotations(statement, nodes)
