"""ATTACH and DETACH. An attachment belongs to its session, and to no transaction."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from mppsim.errors import missing_extra
from mppsim.plan.nodes import RemoteScan
from mppsim.plan.remote import Source

if TYPE_CHECKING:
    from mppsim.federation.attached import AttachedDatabase


class Attachments:
    def __init__(self) -> None:
        # Replaced at each change, by which a statement that was bound earlier is known to be stale.
        self.databases: Mapping[str, AttachedDatabase] = {}

    def attach(self, source: Source, oids: Iterator[int], check: Callable[[], None]) -> None:
        try:
            from mppsim.federation.attached import AttachedDatabase
        except ModuleNotFoundError as error:
            raise missing_extra(str(error.name), "federation") from None
        self.databases = {**self.databases, source.name: AttachedDatabase(source, oids, check)}

    def detach(self, name: str) -> None:
        self.databases = {other: each for other, each in self.databases.items() if other != name}

    def sources(self, scans: Sequence[RemoteScan], held: ExitStack) -> dict[str, Source]:
        """For the segments. Where several read one source, `held` keeps a snapshot open."""
        found = {scan.source: self.databases[scan.source].source for scan in scans}
        for name in {scan.source for scan in scans if len(scan.queries) > 1}:
            found[name] = held.enter_context(self.databases[name].shared_snapshot())
        return found
