"""How rows and groups fall on processes."""

import math

from mppsim.prediction.work import Spread


def fullest(spread: Spread | None, rows: float, processes: int) -> float:
    """How many times the average the fullest process holds."""
    if spread is None or processes == 1:
        return 1.0
    heavy = sum(spread.heaviest)
    keys = max(min(spread.distinct, rows) - len(spread.heaviest), 1)
    mean = keys / processes
    # The expected maximum of so many keys thrown at the processes, by the normal approximation.
    most = min(max(mean + 0.8 * math.sqrt(2 * mean * math.log(processes)), 1), keys)
    with_heaviest = max(spread.heaviest, default=0) * (1 - 1 / processes) + 1 / processes
    return processes * min(max((1 - heavy) * most / keys + heavy / processes, with_heaviest), 1)


def processes_per_group(rows: float, groups: float, processes: int) -> float:
    """How many processes hold a row of one group, if its rows lie at random."""
    return processes * (1 - (1 - 1 / processes) ** max(rows / max(groups, 1), 1))


def groups_among(rows: float, keys: float) -> float:
    """The distinct keys of so many rows, if each draws one at random."""
    return -keys * math.expm1(-rows / keys)


def draws_behind(groups: float, keys: float) -> float:
    """The inverse of `groups_among`: how many random draws find so many distinct keys."""
    return -keys * math.log(1 - groups / keys)


def possible_groups(rows: float, groups: float) -> float:
    """The number of keys for which `groups_among(rows, keys)` is `groups`."""
    low, high = groups, groups * 1e6
    for _ in range(20):
        keys = math.sqrt(low * high)
        low, high = (keys, high) if groups_among(rows, keys) < groups else (low, keys)
    return high


def groups_behind(partial_groups: float, rows: float, processes: int) -> float:
    """The distinct groups, given the sum of the groups that each process holds."""
    low, high = partial_groups / processes, partial_groups
    for _ in range(20):
        groups = (low + high) / 2
        is_short = groups * processes_per_group(rows, groups, processes) < partial_groups
        low, high = (groups, high) if is_short else (low, groups)
    return high
