"""How often a skewed foreign key refers to the few rows that a condition leaves of its table.

Were all keys equally frequent, one genre of a hundred would have a hundredth of the films.
"""

import numpy as np

from mppsim.optimizer.estimates.frequencies import sampled_frequencies
from mppsim.optimizer.estimates.samples import ScanSample
from mppsim.plan.expressions import Column

# A condition that leaves more rows describes them rather than names them, and their frequencies
# average out.
MOST_NAMED_ROWS = 32
_FEWEST_TO_COUNT = 16  # referring rows in the sample that meet their own scan's condition


def reference_chance(
    named: ScanSample, key: Column, referring: ScanSample, foreign_key: Column, even: float
) -> float:
    """That a row of each scan has the same key. `even`: the chance if there were no skew."""
    positions = (referring.positions[foreign_key.id],)
    excess = sampled_frequencies(referring.statistics, positions, [foreign_key]).excess
    if not excess:
        return even
    if not named.is_whole_table:
        # Which keys they are is unknown. People ask about a key about as often as rows refer to it.
        return even + excess
    keys, values = named.surviving_values(key), referring.surviving_values(foreign_key)
    if not len(keys) or len(values) < _FEWEST_TO_COUNT:
        return even
    found = int(np.count_nonzero(values.values == keys.values[:, np.newaxis]))
    known = 1 - referring.statistics.column(*positions).null_share
    return known * (found or min(0.5, even * len(keys) * len(values))) / (len(keys) * len(values))
