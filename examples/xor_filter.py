"""A filter kind that cannot be ORed: the xor filter of Graf and Lemire (2020).

Each key has three slots, whose bytes XOR to its fingerprint. That takes 9.84 bits a key, and lets
1 in 256 other keys pass. The array's last byte is the seed that worked.
"""

import numpy as np

from mppsim.plugins import StaticKind


def slots_of(hashes, seed, size):
    third = size // 3
    mixed = (hashes ^ (hashes >> 29)) * (0x9E3779B97F4A7C15 + 0x632BE59BD9B4E * int(seed))
    turns = [mixed, mixed << 21 | mixed >> 43, mixed << 42 | mixed >> 22]
    slots = [((turn >> 32) * third >> 32) + at * third for at, turn in enumerate(turns)]
    return np.array(slots, np.int64)


def peel(slots, size):
    """Take off, in rounds, the keys that have a slot to themselves. None if some never do."""
    rounds, keys = [], np.arange(slots.shape[1])
    while len(keys):
        theirs = slots[:, keys]
        alone = np.bincount(theirs.ravel(), minlength=size)[theirs] == 1
        free = alone.any(axis=0)
        if not free.any():
            return None
        rounds.append((keys[free], slots[alone[:, free].argmax(axis=0), keys[free]]))
        keys = keys[~free]
    return rounds


class Xor8(StaticKind):
    name = "xor8"

    def build(self, hashes, bits_per_key):
        size = 32 + int(1.23 * len(hashes))
        for seed in range(256):
            slots = slots_of(hashes, seed, size)
            if rounds := peel(slots, size):
                data = np.zeros(size + 1, np.uint8)
                data[-1] = seed
                for keys, own in reversed(rounds):
                    others = np.bitwise_xor.reduce(data[slots[:, keys]])
                    data[own] = hashes[keys].astype(np.uint8) ^ others
                return data
        raise RuntimeError("no seed works")

    def may_contain(self, data, hashes):
        slots = slots_of(hashes, data[-1], len(data) - 1)
        return np.bitwise_xor.reduce(data[slots]) == hashes.astype(np.uint8)
