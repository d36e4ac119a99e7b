"""Plug-ins that load, and then each make one mistake."""

import os
import sys

import numpy as np

from mppsim.plugins import BitsetKind, Framing, Rule, StaticKind, Topology

SALT = int.from_bytes(os.urandom(8))


class OneBit(BitsetKind):
    def add(self, bits, hashes, hash_count):
        np.bitwise_or.at(bits, hashes % len(bits), 1 << (hashes >> 58))

    def may_contain(self, bits, hashes, hash_count):
        return bits[hashes % len(bits)] & (1 << (hashes >> 58)) != 0


class LosesRepeats(OneBit):
    name = "loses_repeats"

    def add(self, bits, hashes, hash_count):
        bits[hashes % len(bits)] |= 1 << (hashes >> 58)


class NotOrable(BitsetKind):
    """Holds one key in each word, and all ones where several meet."""

    name = "not_orable"

    def add(self, bits, hashes, hash_count):
        slots = hashes % len(bits)
        free = bits[slots] == 0
        bits[slots[free]] = hashes[free]
        bits[slots[bits[slots] != hashes]] = 2**64 - 1

    def may_contain(self, bits, hashes, hash_count):
        found = bits[hashes % len(bits)]
        return (found == hashes) | (found == 2**64 - 1)


class Listed(StaticKind):
    def build(self, hashes, bits_per_key):
        return hashes

    def may_contain(self, data, hashes):
        return np.isin(hashes, data)


class DropsLast(Listed):
    name = "drops_last"

    def build(self, hashes, bits_per_key):
        return hashes[:1000]


class Salted(Listed):
    name = "salted"

    def build(self, hashes, bits_per_key):
        return hashes ^ SALT

    def may_contain(self, data, hashes):
        return np.isin(hashes ^ SALT, data)


class ExpectsOrder(Listed):
    name = "expects_order"

    def may_contain(self, data, hashes):
        return (hashes >= hashes[0]) & np.isin(hashes, data)


class Remembers(Listed):
    name = "remembers"

    def build(self, hashes, bits_per_key):
        self.hashes = hashes
        return hashes

    def may_contain(self, data, hashes):
        return np.isin(hashes, self.hashes)


class AnswersNumbers(Listed):
    name = "answers_numbers"

    def may_contain(self, data, hashes):
        return np.isin(hashes, data).astype(np.int64)


class BuildsList(Listed):
    name = "builds_list"

    def build(self, hashes, bits_per_key):
        return hashes.tolist()


class Scribbles(Listed):
    name = "scribbles"

    def may_contain(self, data, hashes):
        hashes.sort()
        return np.isin(hashes, data)


class Exits(Listed):
    name = "exits"

    def build(self, hashes, bits_per_key):
        sys.exit(3)


class KeepsNuls(Framing):
    name = "keeps_nuls"

    def encode(self, data):
        return data


class Lossy(Framing):
    name = "lossy"

    def encode(self, data):
        return super().encode(data.replace(b"\1", b"\0"))


class CannotDecode(Framing):
    name = "cannot_decode"

    def decode(self, text):
        raise NotImplementedError("not yet")


class SaysNothing(Rule):
    name = "says_nothing"

    def give_up(self, progress):
        pass


class FailsMerged(Rule):
    name = "fails_merged"

    def give_up(self, progress):
        return 1 / (progress.stage != "merged") > 1


class AssumesDensity(Rule):
    name = "assumes_density"

    def give_up(self, progress):
        return progress.density > 0.9


class Inverted(Rule):
    name = "inverted"

    def give_up(self, progress):
        return progress.keys < 10 * progress.estimated_keys


class NoOwner(Topology):
    name = "no_owner"

    def fold_to(self, host, stripe, hosts):
        return (host + 1) % hosts


class Circles(Topology):
    name = "circles"

    def fold_to(self, host, stripe, hosts):
        return {0: None, 1: 2 % hosts}.get(host, 1)


class OffByOne(Topology):
    name = "off_by_one"

    def fold_to(self, host, stripe, hosts):
        return host + 1 if host else None
