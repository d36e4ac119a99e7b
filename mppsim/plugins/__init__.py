"""Users' own filter kinds, framings, give-up rules and topologies; see doc/plugins.md.

A plug-in file subclasses what `api` declares. `loading` runs the file in each process and enters
its classes in the engine's tables, behind `adapters` that check whatever they return. `checking`
is `mppsim check`.
"""

from mppsim.plugins.api import BitsetKind, Framing, Progress, Rule, StaticKind, Topology

__all__ = ["BitsetKind", "Framing", "Progress", "Rule", "StaticKind", "Topology"]
