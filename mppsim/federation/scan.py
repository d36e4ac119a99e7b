"""Running a `RemoteScan` on a segment, with its runtime filters in the remote query."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
from sqlglot import exp

from mppsim.columns.batch import Batch
from mppsim.errors import SqlError, SqlState
from mppsim.exchange.consumer import Consumer
from mppsim.executor.context import IDLE, Batches, Context
from mppsim.executor.runtime_filters import consumer_of, wait_for
from mppsim.federation.dialects import DIALECTS
from mppsim.federation.dialects.base import CatalogColumn, Dialect, StaysLocal
from mppsim.federation.expressions import Values
from mppsim.federation.reader import Reader, rows_of
from mppsim.federation.relations import column_name
from mppsim.federation.values import remote_vectors
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import FilterConsumer, RemoteDefinition, RemoteScan
from mppsim.plan.remote import Source


class RemoteScans:
    """Of one statement in one process. Those of one source share a connection, in turn."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        self._idle: dict[str, Reader] = {}
        self._opened: list[Reader] = []

    def run(self, node: RemoteScan, filters: Sequence[FilterConsumer], context: Context) -> Batches:
        consumers = [consumer_of(each, context) for each in filters]
        for consumer in consumers:
            yield from wait_for(consumer)
        if context.segment >= len(node.queries) or any(c.rules_out_all() for c in consumers):
            return
        source, sql = self._sources[node.source], node.queries[context.segment]
        if context.settings.federation_pushdown:
            sql = _restricted(sql, filters, consumers, DIALECTS[source.type])
        context.record_remote_sql(node, sql)
        for arrays in self._read(source, sql, node):
            if arrays is None:
                context.wake_at(0.0)
                yield IDLE
                continue
            context.measure(node, "Rows Transferred", arrays.num_rows)
            batch = Batch(arrays.num_rows, remote_vectors(arrays, node))
            for consumer in consumers:
                rows = consumer.select(batch) if batch.rows else None
                batch = batch if rows is None else batch.take(rows)
            yield from batch.split()

    def close(self) -> None:
        for reader in self._opened:
            reader.close()

    def _read(self, source: Source, sql: str, node: RemoteScan) -> Iterator[pa.RecordBatch | None]:
        reader = self._idle.pop(source.name, None)
        if reader is None:
            self._opened.append(reader := Reader(source))
        for definition in node.definitions:
            yield from _check_unchanged(definition, reader, source)
        try:
            yield from reader.batches(sql)
        except SqlError as error:
            if error.state is SqlState.FDW_ERROR and any(node.origins):
                error.hint = f"It was reading {', '.join(filter(None, node.origins))}."
            raise
        self._idle[source.name] = reader


def _check_unchanged(
    definition: RemoteDefinition, reader: Reader, source: Source
) -> Iterator[None]:
    """A query that was written for another type could round a value, or misorder it."""
    current = set()
    for batch in reader.batches(definition.catalog_query):
        if batch is None:
            yield None
        else:
            current |= {CatalogColumn.of(row).digest for row in rows_of(batch)}
    for name, digest in definition.digests:
        if digest not in current:
            column = f"{definition.table}.{name}"
            raise SqlError(
                SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
                f'column {column} of attached database "{source.name}" has changed',
                hint="DETACH the database and ATTACH it again.",
            )


def _restricted(
    sql: str, filters: Sequence[FilterConsumer], consumers: Sequence[Consumer], dialect: Dialect
) -> str:
    """The query, with a test for each filter whose keys the source can be sent."""
    tests = []
    for node, consumer in zip(filters, consumers, strict=True):
        key = node.keys[0]
        if isinstance(key, Column) and (keys := consumer.keys()):
            with suppress(StaysLocal):
                tests.append(_key_test(key, keys, dialect))
    if not tests:
        return sql
    return f"SELECT * FROM ({sql}) AS filtered WHERE {dialect.text(exp.and_(*tests, copy=False))}"


def _key_test(column: Column, keys: list[int] | range, dialect: Dialect) -> exp.Expr:
    values, name = Values(dialect), exp.column(column_name(column.id))
    if isinstance(keys, range):
        low, high = (values.constant(key, column.type).sql for key in (keys.start, keys.stop - 1))
        return exp.Between(this=name, low=low, high=high)
    return exp.In(this=name, expressions=[values.constant(key, column.type).sql for key in keys])
