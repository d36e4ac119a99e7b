"""The primitives to which `sql.expressions.arrays` reduces everything that is done with arrays."""

import json

import numpy as np

from mppsim.columns.combine import to_scalars
from mppsim.columns.types import TEXT
from mppsim.columns.vector import Vector
from mppsim.executor.functions.site import Implementation, Site, by_option, in_python, words
from mppsim.values.array_literals import element_at, elements
from mppsim.values.formatting import to_text


def _elements(site: Site, array: str) -> Vector:
    return elements(array, site.call.args[0].type, site.zone)


def _cardinality(site: Site, arrays: Vector) -> Vector:
    return in_python(lambda array: len(_elements(site, array)))(site, arrays)


def _element(site: Site, arrays: Vector, positions: Vector) -> Vector:
    def pick(array: str, at: Vector) -> Vector:
        return element_at(_elements(site, array), words(at), site.type)

    if len(positions) < len(arrays):
        positions = Vector(np.repeat(positions.values, len(arrays)))
    return by_option(pick, [arrays], positions)


def _array_to_string(site: Site, *args: Vector) -> Vector:
    def joined(array: str, separator: str, for_null: str | None = None) -> str:
        strings = to_text(_elements(site, array), site.call.args[0].type.element, site.zone)
        items = [for_null if item is None else item for item in to_scalars(strings, TEXT)]
        return separator.join(str(item) for item in items if item is not None)

    return in_python(joined)(site, *args)


FUNCTIONS: dict[str, Implementation] = {
    "cardinality": _cardinality,
    "element": _element,
    "array_to_string": _array_to_string,
    "relabel": lambda site, text: text,  # already in the form of the result's type
    "json_string": in_python(lambda text: json.dumps(text, ensure_ascii=False)),
}
