"""The names of files, and those that tables and columns get from them."""

import glob
import os
import re
from collections.abc import Sequence

from mppsim.errors import SqlError, SqlState
from mppsim.files.streams import suffix_of


def expand(patterns: Sequence[str | os.PathLike[str]]) -> list[bytes]:
    """Absolute paths. A name that exists is taken as it is, whatever characters it has."""
    paths = []
    for pattern in map(os.path.expanduser, map(os.fsencode, patterns)):
        matches = [] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        paths += matches or [pattern]
    if not paths:
        raise SqlError(SqlState.INVALID_PARAMETER_VALUE, "there are no files to load")
    return list(map(os.path.abspath, paths))


def simple_name(text: str) -> str:
    """In lower case, with underscores for all but letters and digits."""
    name = re.sub(r"\W+", "_", re.sub(r"^\W+|\W+$", "", text.lower()))
    return f"_{name}" if name[:1].isdigit() else name


def table_name(path: bytes) -> str:
    name = os.path.basename(path)
    return simple_name(name[: name.lower().rfind(suffix_of(path))].decode(errors="replace"))
