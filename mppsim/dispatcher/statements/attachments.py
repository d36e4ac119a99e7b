"""ATTACH and DETACH. An attachment belongs to its session, and to no transaction."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from mppsim.errors import SqlError, SqlState
from mppsim.plan.nodes import RemoteScan
from mppsim.plan.remote import Source

if TYPE_CHECKING:
    from mppsim.dispatcher.session import Session


def attach(session: "Session", source: Source) -> str:
    try:
        from mppsim.federation.attached import AttachedDatabase
    except ModuleNotFoundError as error:
        message, hint = f"ATTACH needs {error.name}", "Install mppsim[federation]."
        raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message, hint=hint) from None
    oids = session.coordinator.catalog.oids
    database = AttachedDatabase(source, oids, session.check_interrupt)
    session.set_attached({**session.attached, source.name: database})
    return "ATTACH"


def detach(session: "Session", name: str) -> str:
    session.set_attached({other: each for other, each in session.attached.items() if other != name})
    return "DETACH"


def sources(session: "Session", scans: Sequence[RemoteScan], held: ExitStack) -> dict[str, Source]:
    """For the segments. Where several read one source, `held` keeps a snapshot open for them."""
    found = {scan.source: session.attached[scan.source].source for scan in scans}
    for name in {scan.source for scan in scans if len(scan.queries) > 1}:
        found[name] = held.enter_context(session.attached[name].shared_snapshot())
    return found
