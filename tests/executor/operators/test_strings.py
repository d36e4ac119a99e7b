import random

import numpy as np

from mppsim.columns.combine import from_scalars
from mppsim.columns.types import TEXT
from mppsim.executor.keys import strings


def test_strings_with_equal_hashes_stay_apart(monkeypatch):
    true_words = strings.value_words
    monkeypatch.setattr(strings, "value_words", lambda *args: true_words(*args) % 16)
    draw, table, known = random.Random(0), strings.StringTable(), {}
    for _ in range(5):
        words = [f"word {draw.randrange(60)}" for _ in range(30)]
        vector = from_scalars(words, TEXT)
        rows, numbers = table.match(vector)
        expected = [(row, known[word]) for row, word in enumerate(words) if word in known]
        assert list(zip(rows, numbers, strict=True)) == expected
        numbers, fresh = table.insert(vector)
        assert [table.pool()[number] for number in numbers] == words
        assert np.array_equal(numbers[fresh], np.arange(len(known), table.count))
        known |= dict(zip(words, numbers, strict=True))
        assert table.count == len(known)
