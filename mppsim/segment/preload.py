"""Imported by the fork server alone. All segments share what is loaded here, and its memory."""

import os

import mppsim.segment.server  # noqa: F401
from mppsim.runtime import process

# When the coordinator dies this process group is orphaned, and the system ends stopped members.
os.setpgid(0, 0)
process.prepare()
