"""The names of files, and those that tables and columns get from them."""

import glob
import os
import re
from collections.abc import Sequence

from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.files.streams import reading, shown, suffix_of

# What Spark, Hive and Dask leave beside the data, and hidden files.
_BOOKKEEPING = re.compile(rb"_SUCCESS|_temporary|(_common)?_metadata|_(started|committed)_.*|\..*")


def expand(patterns: Sequence[str | os.PathLike[str]]) -> list[bytes]:
    """Absolute paths. A name that exists is taken as it is, whatever characters it has."""
    paths: list[bytes] = []
    for pattern in map(os.path.expanduser, map(os.fsencode, patterns)):
        matches = [] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        data = [match for match in matches if not _BOOKKEEPING.fullmatch(os.path.basename(match))]
        paths += dict.fromkeys(file for match in data or [pattern] for file in _files_in(match))
    if not paths:
        raise invalid_parameter("there are no files to load")
    return list(map(os.path.abspath, paths))


def _files_in(path: bytes) -> list[bytes]:
    if not os.path.isdir(path):
        return [path]
    with reading(shown(path)):
        names = sorted(name for name in os.listdir(path) if not _BOOKKEEPING.fullmatch(name))
    if os.path.isdir(os.path.join(path, b"_delta_log")):
        message = f"cannot load {shown(path)}, a Delta table, whose files may hold deleted rows"
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message, hint="Save it as plain Parquet files.")
    return [file for name in names for file in _files_in(os.path.join(path, name))]


def simple_name(text: str) -> str:
    """In lower case, with underscores for all but letters and digits."""
    name = re.sub(r"\W+", "_", re.sub(r"^\W+|\W+$", "", text.lower()))
    return f"_{name}" if name[:1].isdigit() else name


def table_name(path: bytes) -> str:
    name = os.path.basename(path)
    return simple_name(name[: name.lower().rfind(suffix_of(path))].decode(errors="replace"))
