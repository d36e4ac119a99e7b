"""Casts, and the functions that read the clock, chance or the session."""

import time

import numpy as np

from mppsim.columns.strict import spread
from mppsim.columns.types import TIMESTAMPTZ
from mppsim.columns.vector import Vector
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
}
