"""Answers for other programs: JSON, and a page for a browser."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from mppsim.advice import tables
from mppsim.advice.answer import Answer
from mppsim.advice.comparison import AS_IT_STANDS, Comparison, Variant
from mppsim.advice.subject import Estimate
from mppsim.advice.survey import Survey
from mppsim.advice.verdict import effect_of
from mppsim.bench.harness.session import NO_FILTER
from mppsim.bench.report.figures import duration, size, whole
from mppsim.pages import page
from mppsim.plan.explain.graph import Use, transfer_graph
from mppsim.prediction.result import Prediction
from mppsim.prediction.work import Kind, Operator
from mppsim.server_plans import pruning_ranges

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
        "variants": [
            _variant(each, comparison)
            for comparison in comparisons
            for each in comparison.variants
            if each.name != AS_IT_STANDS
        ],
        "break_even": [each._asdict() for each in survey.break_evens] if survey else [],
        "notes": answer.notes,
        "advice": answer.advice,
    }


def _figures(estimate: Estimate) -> Json:
    ranges = pruning_ranges(estimate.cases)
    return {
        "target": estimate.likely.target,
        "predicted_ms": estimate.ms,
        "predicted_low_ms": estimate.low_ms,
        "predicted_high_ms": estimate.high_ms,
        "link_bytes": round(estimate.likely.link_bytes),
        "filters": [
            msgspec.to_builtins(each)
            | {
                "rows_pruned_low": ranges[each.number].low_rows,
                "rows_pruned_high": ranges[each.number].high_rows,
            }
            for each in estimate.likely.filters
        ],
    }


def _variant(variant: Variant, comparison: Comparison) -> Json:
    speed_up = comparison.speed_up(variant)
    return {
        "name": variant.name,
        "settings": dict(variant.settings),
        **_figures(variant.estimate),
        "speed_up": speed_up and speed_up._asdict(),
        "change": speed_up and effect_of(speed_up),
        "server_settings": variant.estimate.server_settings,
    }


def html_page(answers: Sequence[Answer]) -> str:
    """It holds only what it shows: of the rows, their counts and no values."""
    return page("mppsim predict", "mppsim.advice", [*map(_shown, answers)])


def _shown(answer: Answer) -> Json:
    comparison, survey = answer.comparison, answer.survey
    names = [each.name for each in comparison.variants]
    return {
        "name": answer.name,
        "sql": answer.sql,
        "target": answer.given.estimate.likely.target,
        "headline": f"{tables.headline(answer)} {answer.given.measurement}",
        "advice": answer.advice,
        "notes": answer.notes,
        "to_try": answer.to_try,
        "alternatives": tables.alternatives(comparison)._asdict(),
        "variants": [*map(_details, comparison.variants)],
        "first": names.index(answer.explained[-1].name) if answer.explained else 0,
        "curve": _curve(survey) if survey and len(survey.axes) == 1 else None,
        "map": _map(survey) if survey and len(survey.axes) == 2 else None,
    }


def _details(variant: Variant) -> Json:
    estimate, prediction = variant.estimate, variant.estimate.likely
    lanes: dict[str, list[Json]] = {}
    for each in sorted(prediction.timeline, key=lambda each: each.start_ms):
        span = {"activity": each.bound_by, "label": each.title, "critical": each.is_critical}
        name = each.lane or "all slices"
        lanes.setdefault(name, []).append(span | {"start": each.start_ms, "end": each.end_ms})
    return {
        "name": variant.name,
        "ms": [estimate.low_ms, estimate.ms, estimate.high_ms],
        "path": tables.where_it_goes(prediction)._asdict(),
        "parts": [[part.ms / estimate.ms, part.limit] for part in tables.parts_of(prediction)],
        "filters": tables.filters_of(estimate)._asdict(),
        "graph": _graph(prediction),
        "lanes": [{"name": name, "spans": spans} for name, spans in lanes.items()],
        "plan": [row for step in prediction.work.steps for row in _plan(step, 0, prediction)],
    }


def _graph(prediction: Prediction) -> Json:
    """Filters between the same two tables are one arrow."""
    passes = {each.spec.cond: each.spec.pass_name for each in prediction.work.filters}
    graph = transfer_graph(
        Use(f.source, f.target, passes[f.cond], f.rows_checked, f.rows_checked - f.rows_pruned)
        for f in sorted(prediction.filters, key=lambda each: each.cond)
    )
    places = {table.name: at for at, table in enumerate(graph.tables)}
    arrows: dict[tuple[int, int], list[Use]] = {}
    for source, target, use in graph.edges:
        arrows.setdefault((places[source], places[target]), []).append(use)
    return {
        "tables": [[name, _change(before, after)] for name, before, after in graph.tables],
        "arrows": [
            {
                "from": source,
                "to": target,
                "pruned": tables.pruned_percent(
                    max((u.rows_in - u.rows_out) / (u.rows_in or 1) for u in uses)
                ),
                "title": "\n".join(
                    f"{u.pass_name}: {u.source} to {u.target}, {_change(u.rows_in, u.rows_out)}"
                    for u in uses
                ),
            }
            for (source, target), uses in arrows.items()
        ],
    }


def _change(before: float | None, after: float | None) -> str:
    if before is None or after is None:
        return "not filtered"
    return f"{whole(before)} \u2192 {whole(after)} rows"


def _plan(node: Operator, depth: int, prediction: Prediction) -> Iterator[Json]:
    outcome, about = prediction.operators[node.number], ""
    if node.kind is Kind.PRODUCER and node.filter is not None:
        about = f"filter {node.filter}, of {prediction.work.filters[node.filter].spec.source}"
    for each in prediction.filters:
        if each.number == node.number:
            about = f"filter {each.cond}, on {each.target}, {size(each.filter_bytes)}"
    yield {
        "depth": depth,
        "title": node.title,
        "filter": about,
        "rows": whole(outcome.rows),
        "cpu": duration(outcome.cpu_ms),
        "share": outcome.critical_ms / prediction.ms,
    }
    for below in (*node.subplans, *node.inputs):
        yield from _plan(below, depth + 1, prediction)


def _curve(survey: Survey) -> Json:
    (axis,) = survey.axes
    lines: dict[str, list[Json]] = {name: [] for name in (NO_FILTER, *survey.contenders)}
    for (value,), comparison in survey.points.items():
        for each in comparison.variants:
            point = {"x": axis.position(value), "ms": each.estimate.ms}
            lines[each.name].append(point | {"speed_up": comparison.speed_up(each)})
    return {
        "setting": axis.setting,
        "values": [[axis.position(value), value] for value in axis.values],
        "lines": lines,
        "break_evens": [axis.position(each.value) for each in survey.break_evens if each.value],
        "findings": list(tables.findings(survey)),
        "table": tables.curve(survey)._asdict(),
    }


def _map(survey: Survey) -> Json:
    return {
        "axes": [{"setting": axis.setting, "values": axis.values} for axis in survey.axes],
        "names": [NO_FILTER, *survey.contenders],
        "cells": tables.map_of(survey),
        "key": tables.MAP_KEY,
    }
