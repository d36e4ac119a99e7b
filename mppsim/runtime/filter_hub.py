"""All the runtime filters of one statement in one process."""

from collections.abc import Iterator

from mppsim.columns.batch import Batch
from mppsim.executor.context import Batches, Consumer, Context, stream
from mppsim.filters.base import DamagedFilter
from mppsim.plan.nodes import FilterConsumer, FilterProducer
from mppsim.plan.runtime_filters import FilterReport, FilterSpec
from mppsim.runtime.consumer import FilterProbe
from mppsim.runtime.filter_audit import AuditedProbe, AuditedProducer
from mppsim.runtime.filter_line import FilterLine, FilterPort
from mppsim.runtime.producer import Producer
from mppsim.wire.push import decode_push

__all__ = ["FilterHub", "FilterPort"]


class FilterHub:
    def __init__(self, port: FilterPort) -> None:
        self._port = port
        self._lines: dict[int, FilterLine] = {}
        self._audited: list[AuditedProbe] = []

    def produce(self, node: FilterProducer, context: Context) -> Batches:
        producer = AuditedProducer if context.settings["anser.audit"] else Producer
        return producer(node, context, self._line(node.spec, context)).run()

    def consumer(self, node: FilterConsumer, context: Context) -> Consumer:
        """For a scan, which applies the consumers directly above it by itself."""
        line = self._line(node.spec, context)
        if not context.settings["anser.audit"]:
            return FilterProbe(node, context, line)
        self._audited.append(AuditedProbe(node, context, line))
        return self._audited[-1]

    def consume(self, node: FilterConsumer, context: Context) -> Batches:
        """The operator for a consumer above anything but a scan."""
        consumer = self.consumer(node, context)

        def keep_matches(batch: Batch) -> Iterator[Batch]:
            rows = consumer.select(batch)
            yield batch if rows is None else batch.take(rows)

        yield from consumer.wait()
        if not (consumer.rules_out_all() and context.can_skip(node.input)):
            yield from stream(context.run(node.input), keep_matches)

    def receive_push(self, payload: memoryview) -> None:
        """Take a message from the coordinator. One for another statement is dropped."""
        try:
            push = decode_push(payload)
        except DamagedFilter as error:
            self._port.log(f"anser: {error}", None)
            return
        session, command, cond = push.address
        if (session, command) == (self._port.session, self._port.command) and cond in self._lines:
            self._lines[cond].receive(push)

    def finish(self) -> list[FilterReport]:
        while self._audited:
            self._audited.pop().finish()
        return [line.finish() for line in self._lines.values()]

    def close(self) -> None:
        """The statement has ended, perhaps with producers left in mid-run."""
        for line in self._lines.values():
            line.closed = True

    def _line(self, spec: FilterSpec, context: Context) -> FilterLine:
        if spec.cond not in self._lines:
            self._lines[spec.cond] = FilterLine(spec, context.settings, context.segment, self._port)
        return self._lines[spec.cond]
