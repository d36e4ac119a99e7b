"""Data directories that earlier commits wrote, each beside the script that made it."""

import tarfile
from pathlib import Path

_KEPT = Path(__file__).parents[1] / "storage"


def unpack(name: str, directory: Path) -> Path:
    with tarfile.open(_KEPT / f"{name}.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory


def script_of(name: str) -> str:
    return (_KEPT / f"{name}.sql").read_text()
