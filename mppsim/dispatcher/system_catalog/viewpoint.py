"""What the system tables are made from."""

from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar, cast
from weakref import WeakKeyDictionary

from mppsim.dispatcher.catalog.database import Database
from mppsim.dispatcher.catalog.locks import Locks
from mppsim.dispatcher.hosting.segments import Segments
from mppsim.dispatcher.running.dispatch import Dispatcher
from mppsim.dispatcher.running.session_objects import Cursors, PreparedStatements
from mppsim.dispatcher.running.statement_queue import StatementQueue
from mppsim.runtime.topology import Topology
from mppsim.settings import Settings
from mppsim.storage.directory import ClusterState
from mppsim.wire.messages import Client

if TYPE_CHECKING:
    from mppsim.federation.attached import AttachedDatabase

_T = TypeVar("_T")
# A cache for each snapshot, with the owner of temporary objects and the search path that it is for.
_remembered = WeakKeyDictionary[Database, tuple[object, dict[Hashable, object]]]()


class Activity(Protocol):
    """What others may see of a session."""

    client: Client
    dispatcher: Dispatcher
    cursors: Cursors
    statements: PreparedStatements
    statement_started: float
    is_active: bool

    @property
    def settings(self) -> Settings: ...

    @property
    def status(self) -> str: ...


class Monitor(Protocol):
    """What statements may see of the coordinator."""

    topology: Topology
    segments: Segments
    queue: StatementQueue
    locks: Locks
    sessions: dict[int, Activity]

    def state(self) -> ClusterState: ...

    def directory_of(self, content: int) -> Path: ...


class Viewpoint(NamedTuple):
    """One snapshot, as one session sees it."""

    database: Database
    session_id: int
    settings: Settings
    cluster: Monitor
    attached: Mapping[str, "AttachedDatabase"]

    def remembered(self, what: Hashable, make: Callable[[], _T]) -> _T:
        """Cache a result that depends only on the snapshot. Clients read the catalog often."""
        if self.attached:
            return make()
        owner = self.session_id if self.database.owned_by(self.session_id) else None
        reader = (owner, self.settings.search_path)
        last_reader, made = _remembered.get(self.database, (None, {}))
        if reader != last_reader:
            _remembered[self.database] = reader, (made := {})
        if what not in made:
            made[what] = make()
        return cast(_T, made[what])
