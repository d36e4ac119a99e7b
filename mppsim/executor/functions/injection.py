"""gp_inject_fault and its two shorthands."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.executor.functions.site import Implementation, Site, in_python
from mppsim.faults import ANY_SESSION, Action, Order


@runtime_checkable
class Injector(Protocol):
    """The environment on the coordinator, which can reach every process."""

    def inject_fault(self, dbid: int, order: Order) -> str: ...


def _once(name: str, type: str, dbid: int, session: int = ANY_SESSION) -> tuple[int, Order]:
    return dbid, Order(name, type, session=session)


def _in_full(
    name: str,
    type: str,
    ddl: str,
    database: str,
    table: str,
    first: int,
    last: int,
    extra: int,
    dbid: int,
    session: int = ANY_SESSION,
) -> tuple[int, Order]:
    if ddl or database or table:
        raise unsupported("limiting a fault to a DDL statement, a database or a table")
    return dbid, Order(name, type, first, last, extra, session)


def _in_either_form(*args: Any) -> tuple[int, Order]:
    return _once(*args) if len(args) <= 4 else _in_full(*args)


def _for_ever(name: str, type: str, dbid: int) -> tuple[int, Order]:
    return dbid, Order(name, type, last=-1)


def _until_triggered(name: str, count: int, dbid: int) -> tuple[int, Order]:
    return dbid, Order(name, Action.WAIT_UNTIL_TRIGGERED, extra=count)


def _sending(read: Callable[..., tuple[int, Order]]) -> Implementation:
    def call(site: Site, rows: int, *args: Vector) -> Vector:
        if not isinstance(site.env, Injector):
            raise SqlError(
                SqlState.FEATURE_NOT_SUPPORTED,
                f"{site.name} cannot run on a segment",
                hint="Call it without FROM, or on rows of gp_segment_configuration.",
            )
        inject = site.env.inject_fault
        return in_python(lambda *row: inject(*read(*row)), every_row=True)(site, *args)

    return call


FUNCTIONS: dict[str, Implementation] = {
    "gp_inject_fault": _sending(_in_either_form),
    "gp_inject_fault_infinite": _sending(_for_ever),
    "gp_wait_until_triggered_fault": _sending(_until_triggered),
}
