"""Casts, and the functions that read the clock, chance or the session."""

import time
from typing import Protocol, runtime_checkable

import numpy as np

from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.strict import spread
from mppsim.columns.types import TIMESTAMPTZ
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.executor.functions.site import Implementation, Site, in_python
from mppsim.settings import SETTINGS
from mppsim.values.conversion import convert
from mppsim.values.formatting import to_text
from mppsim.values.text import literal

# Between checks for a cancel. Naps grow, so that many sleepers do not keep the machine busy.
_SHORTEST_NAP, _LONGEST_NAP = 0.01, 0.25


def _cast(site: Site, vector: Vector) -> Vector:
    source = site.call.args[0].type
    return convert(vector, source, site.type, site.zone, truncates=site.name == "cast")


def _now(site: Site) -> Vector:
    return convert(Vector(np.array([site.env.now])), TIMESTAMPTZ, site.type, site.zone)


def _version(site: Site) -> Vector:
    return literal(f"PostgreSQL {site.env.settings.server_version} (mppsim)")


def _current_setting(site: Site, *args: Vector) -> Vector:
    def show(name: str, may_be_missing: bool = False) -> str | None:
        is_missing = may_be_missing and name.lower() not in SETTINGS
        return None if is_missing else site.env.settings.show(name)

    return in_python(show)(site, *args)


@runtime_checkable
class Session(Protocol):
    """The environment on the coordinator."""

    def set_config(self, name: str, value: str, is_local: bool) -> None: ...


def _set_config(site: Site, rows: int, *args: Vector) -> Vector:
    if not isinstance(site.env, Session):
        raise unsupported("set_config on the rows of a distributed table")
    shown = []
    columns = map(to_scalars, args, (arg.type for arg in site.call.args))
    for name, value, is_local in zip(*columns, strict=True):
        if name is None or value is None:
            raise SqlError(SqlState.NULL_VALUE_NOT_ALLOWED, "set_config needs a name and a value")
        site.env.set_config(str(name), str(value), bool(is_local))
        shown.append(site.env.settings.show(str(name)))
    return from_scalars(shown, site.type)


def _too_deep(site: Site, rows: int) -> Vector:
    """Reached by a row in the last level of an unrolled WITH RECURSIVE."""
    if not rows:
        return from_scalars([], site.type)
    message = f"recursive query does not end within {site.env.settings.recursion_levels} levels"
    raise SqlError(SqlState.INVALID_RECURSION, message)


def _sleep(site: Site, rows: int, seconds: Vector) -> Vector:
    wanted = seconds.values > 0 if seconds.nulls is None else (seconds.values > 0) & ~seconds.nulls
    deadline = time.monotonic() + seconds.values[wanted].sum()
    nap = _SHORTEST_NAP
    while (remaining := deadline - time.monotonic()) > 0:
        site.env.check_interrupt()
        time.sleep(min(remaining, nap))
        nap = min(1.25 * nap, _LONGEST_NAP)
    return spread(literal(""), rows).with_nulls(seconds.nulls)


def _random(site: Site, rows: int) -> Vector:
    return Vector(np.random.default_rng().random(rows))


FUNCTIONS: dict[str, Implementation] = {
    "cast": _cast,
    "assign": _cast,
    "output": lambda site, vector: to_text(vector, site.call.args[0].type, site.zone),
    **dict.fromkeys(["now", "localtimestamp", "localtime", "current_date"], _now),
    "pi": lambda site: Vector(np.array([np.pi])),
    "version": _version,
    "current_setting": _current_setting,
    # Volatile functions are told the number of rows.
    "random": _random,
    "clock_timestamp": lambda site, rows: Vector(np.array([time.time_ns() // 1000])),
    "pg_sleep": _sleep,
    "set_config": _set_config,
    "too_deep": _too_deep,
}
