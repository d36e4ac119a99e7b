"""A Ray node's share of a cluster: a data directory that has only segments in it."""

import os
from dataclasses import dataclass
from pathlib import Path

from mppsim.storage.directory import MAX_SEGMENTS, DataDirectory

ROOT_VARIABLE = "MPPSIM_NODE_DATA"


@dataclass(frozen=True)
class Holdings:
    directory: str
    segments: list[int]


def survey(cluster: str) -> Holdings:
    """What this node has of a cluster. The root is the one that Ray was started with here."""
    root = os.environ.get(ROOT_VARIABLE) or Path.home() / "mppsim-node-data"
    directory = DataDirectory(Path(root, cluster))
    held = [content for content in range(MAX_SEGMENTS) if directory.tables(content).is_dir()]
    return Holdings(str(directory.path), held)
