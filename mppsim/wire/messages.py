"""Control messages between the coordinator and a segment."""

from collections.abc import Sequence

import msgspec

from mppsim.columns.types import SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.exchange.reports import FilterReport
from mppsim.faults import Order
from mppsim.plan.manifest import Manifest
from mppsim.plan.measurements import NodeMeasurement
from mppsim.plan.nodes import Parameters
from mppsim.plan.remote import Source
from mppsim.plan.row_rules import RowRules
from mppsim.plan.tables import FileEntry, Table
from mppsim.settings import Value


class Client(msgspec.Struct, frozen=True, array_like=True):
    """Whose request this is, for the log and for faults. It is sent with each one."""

    session: int
    user: str
    database: str
    host: str
    port: int
    connected: float


class Write(msgspec.Struct):
    table: Table
    prefix: str  # of the new files' names
    files: Sequence[FileEntry]  # what the table holds on this segment
    absorb: Sequence[FileEntry]  # small files among them, to be merged into one
    rules: RowRules


class Load(msgspec.Struct):
    """Files that the segments read as the rows of a table."""

    source: Table
    manifest: Manifest
    shows_progress: bool


class Memory(msgspec.Struct, array_like=True):
    """Bytes, the same for every process."""

    share: int  # of the cluster's budget, for all the statements in a process
    reserved: int  # of that share, for what this statement needs besides its operators' claims
    file_bytes: int  # the size at which a new table file ends


class Execute(msgspec.Struct, tag=True):
    plan: msgspec.Raw  # encoded once for all segments and executions
    sql: str
    settings: dict[str, Value]
    parameters: Parameters
    now: int
    timed: bool
    memory: Memory
    command_count: int  # the session's statements so far: the log's cmdN
    files: dict[int, Sequence[FileEntry]] = {}  # of each table that the plan scans
    write: Write | None = None
    sources: dict[str, Source] = {}  # the attached databases that the plan reads
    one_segment: int = 0  # the one that runs a slice at `Site.ONE_SEGMENT`
    starts_early: bool = False  # some broadcast in the plan may be sent ahead of its turn
    load: Load | None = None
    exports: bool = False  # COPY TO: verify what is read, as for a write


class Summarize(msgspec.Struct, tag=True):
    files: Sequence[FileEntry]
    types: list[SqlType]


class Migrate(msgspec.Struct, tag=True):
    file: FileEntry  # of an older format
    types: list[SqlType]


class Discard(msgspec.Struct, tag=True):
    names: list[str]  # "PREFIX-*" stands for all files of one write


Request = Execute | Summarize | Migrate | Discard | Order


class Failure(msgspec.Struct):
    state: SqlState
    message: str
    detail: str | None = None
    hint: str | None = None

    @classmethod
    def of(cls, error: SqlError) -> "Failure":
        return cls(error.state, error.message, error.detail, error.hint)

    def as_error(self) -> SqlError:
        return SqlError(self.state, self.message, detail=self.detail, hint=self.hint)


class Report(msgspec.Struct, omit_defaults=True):
    failure: Failure | None = None
    nodes: dict[int, NodeMeasurement] = {}
    filters: list[FilterReport] = []
    cpu_seconds: float = 0.0
    link_bytes: int = 0  # sent to other hosts
    filter_bytes: int = 0  # the share of those that filters took
    peak_bytes: int = 0  # under track_memory
    inserted: int = 0
    deleted: int = 0
    added: list[FileEntry] = []
    removed: list[str] = []
    summary: bytes | None = None  # an encoded `storage.summary.Summary`
    reply: str = ""  # of gp_inject_fault
    last_arrival: float = 0.0  # of the frames that it has sent, if one is still on its way
    # Only from a segment that does not share the coordinator's machine:
    log: str = ""  # the lines that the request added
    midpoint: float = 0.0  # between taking the request and answering it, on its own clock


class LogLine(msgspec.Struct, array_like=True):
    """From a segment, for the client."""

    text: str
    slice: int


encode = msgspec.msgpack.Encoder().encode
decode_request = msgspec.msgpack.Decoder(tuple[Client, Request]).decode
decode_log_line = msgspec.msgpack.Decoder(LogLine).decode
decode_progress = msgspec.msgpack.Decoder(int).decode
decode_report = msgspec.msgpack.Decoder(Report).decode
