"""What kind of server a DSN leads to, and sessions on it."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from mppsim.bench.harness.ddl import for_postgres
from mppsim.bench.harness.foreign import ForeignConnection
from mppsim.cluster.connection import Connection
from mppsim.cluster.driver import open_connection, sql_errors
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.passwords import libpq_options

MPPSIM, POSTGRES = "mppsim", "PostgreSQL"
_DISTRIBUTED = (MPPSIM, "Cloudberry", "Greenplum")
_RAY_ADDRESS = "SELECT setting FROM pg_settings WHERE name = 'ray_address' AND setting <> ''"
_HINTS = {
    "anser": "Anser needs a Cloudberry with shared_preload_libraries = 'anser' and "
    "anser.enable = on.",
    "netem": "Only mppsim emulates a link. Throttle a real one with tc.",
}


@dataclass(frozen=True)
class Server:
    dsn: str = field(repr=False)
    product: str
    version: str
    segments: int | None  # None if it has no DISTRIBUTED clauses
    sorts_bytewise: bool  # its text, as DuckDB does
    anser_enable: str | None  # its master switch, which no session can set
    hosts: int = 1  # that hold its segments
    is_on_ray: bool = False  # the hosts are then Ray's nodes

    @property
    def warning(self) -> str:
        if self.is_mppsim or self.anser_enable != "off":
            return ""
        return (
            "anser.enable is off, so Anser makes no filter, whatever anser.runtime_filter says. "
            "Turn it on with: gpconfig -c anser.enable -v on && gpstop -u"
        )

    @property
    def is_mppsim(self) -> bool:
        return self.product == MPPSIM

    def connect(self) -> Connection:
        if self.is_mppsim:
            return Connection(self.dsn)
        return ForeignConnection(self.dsn, is_distributed=self.segments is not None)

    def adapt(self, ddl: str) -> str:
        return for_postgres(ddl) if self.segments is None else ddl

    @contextmanager
    def scratch_schema(self, purpose: str) -> Iterator[str]:
        """A fresh name. The schema that gets it is removed at the end, whatever happens."""
        name = f"mppsim_{purpose}_{secrets.token_hex(8)}"
        try:
            yield name
        finally:
            self._remove_schema(name)

    def _remove_schema(self, name: str) -> None:
        """On a connection of its own, since an error or an interrupt may have spoilt any other."""
        removal = f"DROP SCHEMA IF EXISTS {name} CASCADE"
        try:
            with self.connect() as connection:
                exists = connection.sql("SELECT 1 FROM pg_namespace WHERE nspname = $1", [name])
                if exists.num_rows:  # a read-only server would refuse even IF EXISTS
                    connection.sql(removal)
        except SqlError as error:
            message, hint = f'could not remove schema "{name}"', f"Run {removal}."
            raise SqlError(error.state, message, detail=error.message, hint=hint) from None

    def check_settings(self, connection: Connection, names: Iterable[str]) -> None:
        """PostgreSQL accepts any name with a dot, as an extension's that may yet be loaded."""
        query = "SELECT name FROM pg_settings WHERE lower(name) = lower($1)"
        for name in () if self.is_mppsim else names:
            if "." in name and not connection.sql(query, [name]).num_rows:
                raise SqlError(
                    SqlState.UNDEFINED_OBJECT,
                    f'this {self.product} server has no setting "{name}"',
                    hint=_HINTS.get(name.lower().partition(".")[0]),
                )


def identify(dsn: str) -> Server:
    check_url(dsn, "--dsn")
    with open_connection(dsn) as connection, sql_errors():
        [(version, sorts_bytewise, enable)] = connection.execute(
            "SELECT version(), 'B' < 'a', current_setting('anser.enable', true)"
        )
        # Others name themselves after PostgreSQL's version, and before how they were built.
        product = next((name for name in _DISTRIBUTED if name in version.split(" on ")[0]), None)
        if product is None:
            return Server(dsn, POSTGRES, version, None, sorts_bytewise, enable)
        [(segments, hosts)] = connection.execute(
            "SELECT count(*), count(DISTINCT hostname) FROM gp_segment_configuration "
            "WHERE content >= 0 AND role = 'p'"
        )
        is_on_ray = connection.execute(_RAY_ADDRESS).fetchone() is not None
        return Server(dsn, product, version, segments, sorts_bytewise, enable, hosts, is_on_ray)


def runs_on_ray(connection: Connection) -> bool:
    """If so, data is better made on the segments than sent through the coordinator."""
    return bool(connection.sql(_RAY_ADDRESS).num_rows)


def check_url(dsn: str, option: str) -> None:
    try:
        libpq_options(dsn)
    except ValueError:
        raise invalid_parameter(
            f"{option} is not a valid connection URL",
            hint="Write postgresql://user:password@host:port/database, and percent-encode any "
            "@, / or % in the password.",
        ) from None
