"""Answers for other programs: JSON, and a page for a browser."""

from typing import Any

import msgspec

from mppsim.advice import tables
from mppsim.advice.answer import Answer
from mppsim.advice.comparison import Comparison, Variant
from mppsim.advice.subject import Estimate
from mppsim.advice.verdict import effect_of

Json = dict[str, Any]


def describe(answer: Answer) -> Json:
    """The object that `predict --json` prints for a statement."""
    given, survey = answer.given, answer.survey
    comparisons = list(survey.points.values()) if survey else [answer.comparison]
    return {
        "sql": answer.sql,
        "measured_ms": given.measured_ms,
        **_figures(given.estimate),
        "critical_path": [part._asdict() for part in tables.parts_of(given.estimate.likely)],
        "variants": [_variant(each, one) for one in comparisons for each in one.variants],
        "break_even": [each._asdict() for each in survey.break_evens] if survey else [],
        "notes": answer.notes,
        "advice": answer.advice,
    }


def _figures(estimate: Estimate) -> Json:
    return {
        "target": estimate.likely.target,
        "predicted_ms": estimate.ms,
        "predicted_low_ms": estimate.low_ms,
        "predicted_high_ms": estimate.high_ms,
    }


def _variant(variant: Variant, comparison: Comparison) -> Json:
    estimate, speed_up = variant.estimate, comparison.speed_up(variant)
    filters = [
        msgspec.to_builtins(cases[0])
        | {
            "rows_pruned_low": min(case.rows_pruned for case in cases),
            "rows_pruned_high": max(case.rows_pruned for case in cases),
        }
        for cases in zip(*(case.filters for case in estimate.cases), strict=True)
    ]
    return {
        "name": variant.name,
        "settings": dict(variant.settings),
        **_figures(estimate),
        "link_bytes": round(estimate.likely.link_bytes),
        "filters": filters,
        "speed_up": speed_up and speed_up._asdict(),
        "change": speed_up and effect_of(speed_up),
        "server_settings": estimate.server_settings,
    }
