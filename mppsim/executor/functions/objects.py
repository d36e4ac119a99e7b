"""Functions about the database's own objects.

Segments have no catalog, so the binder passes a function's answers along as one JSON constant.
"""

import json
import re

from mppsim.columns.types import Scalar
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.functions.site import Implementation, Site, in_python
from mppsim.pgwire.oids import type_name
from mppsim.plan.expressions import Constant
from mppsim.values.identifiers import respelled

_MISSING = {
    "relation": SqlState.UNDEFINED_TABLE,
    "schema": SqlState.INVALID_SCHEMA_NAME,
    "function": SqlState.UNDEFINED_FUNCTION,
    "type": SqlState.UNDEFINED_OBJECT,
}
_SIZE_UNITS = ("bytes", "kB", "MB", "GB", "TB", "PB")


def _answers(site: Site) -> dict[str, Scalar]:
    constant = site.call.args[-1]
    assert isinstance(constant, Constant)
    return json.loads(str(constant.value))


def _look_up(site: Site, keys: Vector, _: Vector) -> Vector:
    return in_python(_answers(site).get)(site, keys)


def _find_object(site: Site, names: Vector, nouns: Vector, _: Vector) -> Vector:
    """The oid of a named relation, schema or type; NULL or an error if there is none."""
    oids = _answers(site)

    def find(name: str, noun: str) -> Scalar:
        if name.isascii() and name.isdigit() and len(name) < 10:
            return int(name)
        plain = re.sub(r"\([\d, ]*\)", "", name) if noun == "type" else name
        oid = oids[name] if name in oids else oids.get(respelled(plain))
        if oid is None and site.name == "require_object":
            raise SqlError(_MISSING[noun], f'{noun} "{name}" does not exist')
        return oid

    return in_python(find)(site, names, nouns)


def _pretty_size(size: int) -> str:
    """In the largest unit of which there are at least ten."""
    for power, unit in enumerate(_SIZE_UNITS):  # noqa: B007
        amount = (2 * abs(size) // 1024**power + 1) // 2
        if amount < 10 * 1024:
            break
    return f"{'-' * (size < 0)}{amount} {unit}"


FUNCTIONS: dict[str, Implementation] = {
    "look_up": _look_up,
    "find_object": _find_object,
    "require_object": _find_object,
    "format_type": in_python(type_name),
    "pg_size_pretty": in_python(_pretty_size),
}
