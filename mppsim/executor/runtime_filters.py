"""The operators that feed a filter's producer and apply its consumers."""

from contextlib import suppress
from functools import partial

from mppsim.errors import SqlError
from mppsim.exchange.consumer import Consumer
from mppsim.exchange.producer import Producer
from mppsim.executor.context import IDLE, Batches, Context, stream
from mppsim.executor.expressions import compile_expressions
from mppsim.executor.spill.tape import to_disk
from mppsim.faults import Fatal
from mppsim.filters.keys import non_null_words
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import FilterConsumer, FilterProducer

# Keys beyond this part of statement_mem go to disk. They may keep whole frames of a motion alive.
_KEY_SHARE = 16


def produce(node: FilterProducer, context: Context) -> Batches:
    exchanges = context.exchanges
    keys = compile_expressions(node.keys, context)
    producer = Producer(exchanges[node.spec.cond], node.number)
    try:
        for batch in context.run(node.input):
            if batch is not IDLE and not producer.is_done:
                if len(words := non_null_words(keys(batch), node.spec.types)):
                    producer.add(words)
                if producer.keys.nbytes > max(context.workspace.limit // _KEY_SHARE, 2**20):
                    producer.keys.relocate(partial(to_disk, node, context))
            yield batch
        producer.finish()
        while producer.is_busy:
            yield IDLE
    except GeneratorExit:
        # Python may close us long after a failure. A lost connection shows at the next poll.
        with suppress(SqlError, Fatal):
            if not exchanges.is_closed:
                producer.cancel()
        raise


def consumer_of(node: FilterConsumer, context: Context) -> Consumer:
    """For a scan, which applies the consumers directly above it by itself."""
    first, *more = node.keys
    column = first.id if isinstance(first, Column) and not more else None
    keys = compile_expressions(node.keys, context)
    return context.exchanges.consumer(node.spec.cond, node.number, keys, column)


def wait_for(consumer: Consumer) -> Batches:
    for _ in consumer.wait():
        yield IDLE


def consume(node: FilterConsumer, context: Context) -> Batches:
    """The operator for a consumer above anything but a scan."""
    consumer = consumer_of(node, context)
    yield from wait_for(consumer)
    if not (consumer.rules_out_all() and context.can_skip(node.input)):
        yield from stream(
            context.run(node.input), lambda batch: [batch.subset(consumer.select(batch))]
        )
