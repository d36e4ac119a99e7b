"""Settings: the `table` of them all, their `parsers`, and the `profiles` that set several."""

from mppsim.settings.parsers import parse_bytes
from mppsim.settings.profiles import PROFILES, Value
from mppsim.settings.table import (
    MESSAGE_LEVELS,
    SETTINGS,
    Settings,
    add_choice,
    choices_of,
    find_setting,
)

__all__ = [
    "MESSAGE_LEVELS",
    "PROFILES",
    "SETTINGS",
    "Settings",
    "Value",
    "add_choice",
    "choices_of",
    "find_setting",
    "parse_bytes",
]
