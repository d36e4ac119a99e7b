"""Which code implements each call. `plan.signatures` has already checked the types."""

import math
from typing import Any

from mppsim.columns.effort import Meter, checkpoint, is_metered
from mppsim.columns.types import TIME_KINDS, Kind
from mppsim.columns.vector import Vector
from mppsim.executor.functions import (
    arrays,
    branches,
    byte_strings,
    constraints,
    exact,
    fields,
    floats,
    infinite_times,
    injection,
    json,
    like,
    logic,
    objects,
    powers,
    regex,
    sequences,
    strings,
    system,
    time_templates,
    times,
)
from mppsim.executor.functions.comparison import comparison
from mppsim.executor.functions.site import Implementation, Site
from mppsim.plan.expressions import Call
from mppsim.plan.functions import COMPARISONS

# What lies under a NULL could make these slow, so they never see it.
COSTLY = frozenset(
    {"repeat", "lpad", "rpad", "factorial", "element", "subscript", *powers.FUNCTIONS}
)

_CALENDAR = times.FUNCTIONS | fields.FUNCTIONS | time_templates.FUNCTIONS

# A server process adds those of `microbench`, which lies above the executor.
FUNCTIONS: dict[str, Implementation] = {
    **dict.fromkeys(COMPARISONS, comparison),
    "not": logic.negation,
    "is_null": logic.is_null,
    "not_distinct": logic.not_distinct,
    "greatest": branches.extreme,
    "least": branches.extreme,
    **system.FUNCTIONS,
    **injection.FUNCTIONS,
    **constraints.FUNCTIONS,
    **sequences.FUNCTIONS,
    **arrays.FUNCTIONS,
    **byte_strings.FUNCTIONS,
    **json.FUNCTIONS,
    **objects.FUNCTIONS,
    **strings.FUNCTIONS,
    **like.FUNCTIONS,
    **regex.FUNCTIONS,
    **infinite_times.FUNCTIONS,
    **{name: infinite_times.guarded(function) for name, function in _CALENDAR.items()},
}
_TIMES = TIME_KINDS | {Kind.INTERVAL}


def implementation(call: Call) -> Implementation:
    function = _look_up(call)

    def interruptible(site: Site, *args: Any) -> Vector:
        if is_metered():
            checkpoint()
            return function(site, *args)
        with Meter(site.env.check_interrupt, math.inf):  # for one row, which cannot be divided
            return function(site, *args)

    return interruptible


def _look_up(call: Call) -> Implementation:
    name = call.function
    if call.args and not any(arg.type.kind in _TIMES or arg.type.is_text for arg in call.args):
        numbers = floats.FUNCTIONS if call.args[0].type.is_float else exact.FUNCTIONS
        if name in numbers:
            return numbers[name]
    return FUNCTIONS[name]
