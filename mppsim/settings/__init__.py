"""Settings: the `table` of them all, their `parsers`, and the `profiles` that set several."""

from mppsim.settings.parsers import ENGINES, parse_bytes
from mppsim.settings.profiles import PROFILES, STRATEGIES, Value
from mppsim.settings.table import (
    MESSAGE_LEVELS,
    MOST_SEGMENTS,
    SETTINGS,
    Settings,
    add_choice,
    choices_of,
    find_setting,
    presets_first,
)

__all__ = [
    "ENGINES",
    "MESSAGE_LEVELS",
    "MOST_SEGMENTS",
    "PROFILES",
    "SETTINGS",
    "STRATEGIES",
    "Settings",
    "Value",
    "add_choice",
    "choices_of",
    "find_setting",
    "parse_bytes",
    "presets_first",
]
