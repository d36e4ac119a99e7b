"""A suite's trials in a directory, so that a run resumes, and engines need not run together."""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec
import pyarrow as pa

from mppsim.bench.harness.saved_work import SavedWork, read_work
from mppsim.bench.harness.trials import Contender, Run, Trial
from mppsim.errors import SqlError, SqlState
from mppsim.prediction.result import Prediction
from mppsim.storage.directory import write_atomically

NOT_RUN = "not run"

_Record = TypeVar("_Record")


class Entrant(msgspec.Struct, frozen=True):
    """What is saved of a `Contender`: all but its functions."""

    name: str
    settings: dict[str, str]
    is_peer: bool
    is_reference: bool

    @classmethod
    def of(cls, one: Contender) -> "Entrant":
        return cls(one.name, dict(one.settings), one.is_peer, one.is_reference)


class Engine(msgspec.Struct, frozen=True):
    """What the last command for an engine ran."""

    name: str
    setting: str  # for people: the cluster and the method
    dataset: str  # its fingerprint
    entrants: list[Entrant]
    table_bytes: int | None  # None if the tables are on other machines


class _SavedTrial(msgspec.Struct):
    failure: str
    runs: list[Run]
    discarded: int
    inspected: dict[str, int]
    prediction: Prediction | None
    answers: list[bytes]  # as Arrow IPC streams
    second_opinion: bytes | None


class SavedTrials:
    """A trial's file is named after its data, settings and SQL, so none serves for another."""

    def __init__(self, directory: Path, schema: str) -> None:
        self.directory = directory / schema
        self.directory.mkdir(parents=True, exist_ok=True)

    def engine(self, name: str) -> Engine | None:
        return _read(self.directory / f"{name}.json", Engine)

    def keep_engine(self, engine: Engine) -> None:
        _write(self.directory / f"{engine.name}.json", engine)

    def trial(self, engine: Engine, entrant: Entrant, query: str, sql: str) -> Trial:
        contender = Contender(run=_not_run, **msgspec.structs.asdict(entrant))
        saved = _read(self._path(engine, entrant, query, sql), _SavedTrial)
        if saved is None:
            return Trial(contender, failure=NOT_RUN)
        if opinion := saved.second_opinion:
            contender = replace(contender, second_opinion=lambda sql: _table(opinion))
        return Trial(
            contender,
            saved.runs,
            list(map(_table, saved.answers)),
            saved.failure,
            inspected=saved.inspected,
            prediction=saved.prediction,
            discarded=saved.discarded,
        )

    def keep_trial(
        self, engine: Engine, trial: Trial, query: str, sql: str, second_opinion: pa.Table | None
    ) -> None:
        saved = _SavedTrial(
            trial.failure,
            trial.runs,
            trial.discarded,
            trial.inspected,
            trial.prediction,
            list(map(_stream, trial.answers)),
            None if second_opinion is None else _stream(second_opinion),
        )
        _write(self._path(engine, Entrant.of(trial.contender), query, sql), saved)

    def keep_work(self, work: SavedWork) -> Path:
        """Adds its queries to those that were kept under the same settings."""
        strategy = work.settings.get("anser.strategy", "work")
        plan = _label(strategy, sorted(work.settings.items()), work.segments, work.hosts)
        path = self.directory / f"{plan}.json.xz"
        with suppress(FileNotFoundError, SqlError):
            queries = read_work(path).queries | work.queries
            work = msgspec.structs.replace(work, queries=queries)
        work.write(path)
        return path

    def _path(self, engine: Engine, entrant: Entrant, query: str, sql: str) -> Path:
        settings = sorted(entrant.settings.items())
        contender = _label(entrant.name, engine.setting, engine.dataset, settings)
        return self.directory / "trials" / contender / f"{_label(query, sql)}.json"


def _label(name: str, *facts: object) -> str:
    digest = hashlib.sha256(repr((name, facts)).encode()).hexdigest()[:8]
    return re.sub(r"\W+", "_", name)[:60] + f"-{digest}"


def _not_run(sql: str) -> pa.Table:
    raise SqlError(SqlState.DATA_EXCEPTION, NOT_RUN)


def _read(path: Path, type: type[_Record]) -> _Record | None:
    """None if it is missing or damaged: it is then made again."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=type)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _write(path: Path, record: msgspec.Struct) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, msgspec.json.encode(record))


def _stream(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _table(stream: bytes) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()
