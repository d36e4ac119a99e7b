"""What a prediction must know of keys: the commonest, for skew, and whether they come in order."""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.hashing import key_words
from mppsim.executor.context import IDLE, Batches, Context
from mppsim.executor.expressions import compile_expressions
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Expression
from mppsim.plan.functions import can_fail, is_volatile
from mppsim.plan.measurements import NodeMeasurement
from mppsim.plan.tree import descendants, inputs

_MOST_WORDS = 2**14
_KEYS_REPORTED = 64
_ROWS_FOR_ORDER, _MOST_DESCENTS = 256, 0.05
_FEWEST_SIGHTINGS = 8  # of a key, for its share to mean anything


class KeySample:
    """Keeps each row with the same chance, which halves whenever the sample is full."""

    def __init__(self, node: n.Node, keys: Sequence[Expression], context: Context) -> None:
        self.node = node
        self._keys = keys
        self._is_ordered: bool | None = None
        self._context = context
        self._random = np.random.default_rng(0)
        self._words = np.empty(0, np.int64)
        self._chance = 1.0

    def watch(self, batches: Batches) -> Batches:
        keys = compile_expressions(self._keys, self._context)
        types = [key.type for key in self._keys]
        for batch in batches:
            if self._is_ordered is None and batch.rows >= _ROWS_FOR_ORDER and types[0].is_ordinal:
                values = keys(batch.take(slice(0, _ROWS_FOR_ORDER)))[0].values
                self._is_ordered = bool(np.mean(values[1:] < values[:-1]) < _MOST_DESCENTS)
            if batch is not IDLE and batch.rows and type(self.node) is n.Motion:
                while len(self._words) + self._chance * batch.rows > _MOST_WORDS:
                    self._words = self._words[self._random.random(len(self._words)) < 0.5]
                    self._chance /= 2
                if count := self._random.binomial(batch.rows, self._chance):
                    rows = np.sort(self._random.choice(batch.rows, count, replace=False))
                    words = key_words(keys(batch.take(rows.astype(np.uint32))), types)
                    self._words = np.concatenate([self._words, words.astype(np.int64)])
            yield batch

    def record(self, measurement: NodeMeasurement) -> None:
        words, counts = np.unique(self._words, return_counts=True)
        top = [at for at in np.argsort(counts)[-_KEYS_REPORTED:] if counts[at] >= _FEWEST_SIGHTINGS]
        measurement.key_rows = {int(words[at]): float(counts[at] / self._chance) for at in top}
        measurement.is_ordered = bool(self._is_ordered)


def key_samples(plan: n.Plan, context: Context) -> dict[int, KeySample]:
    """One for each node that hashes the rows streaming into it, by the number of that input."""
    return {
        inputs(node)[0].number: KeySample(node, keys, context)
        for step in plan.steps
        for node in descendants(step.root)
        if (keys := _hashed_keys(node)) and not any(map(can_fail, keys))
        if not any(map(is_volatile, keys))
    }


def _hashed_keys(node: n.Node) -> Sequence[Expression]:
    if type(node) is n.Join:
        return [key.left for key in node.keys]
    return node.keys if type(node) is n.Motion or type(node) is n.Aggregate else ()
