"""The choices in the benchmarks. The command line imports them, so nothing heavy is here."""

from enum import StrEnum


class Keys(StrEnum):
    SEQUENTIAL = "sequential"  # Anser's: 1, 2, 3, ..., which a minimum and a maximum describe
    SCATTERED = "scattered"  # spread over 63 bits, in random order


class Shape(StrEnum):
    SOURCE = "source"  # Anser's: the probe side placed by its key, the build side on one segment
    SHUFFLED = "shuffled"  # both spread randomly, and no broadcast, so that rows cross the link


class Variant(StrEnum):
    PLAIN = "plain"
    DUPLICATES = "duplicates"  # each build key comes several times
    TEXT = "text"  # the key is text
    PAYLOAD = "payload"  # the query also sums a column of each side
    GENERAL = "general"  # duplicates and payload together
    WIDE = "wide"  # the query also reads 128 bytes of text in each probe row

    @property
    def has_duplicates(self) -> bool:
        return self in (Variant.DUPLICATES, Variant.GENERAL)

    @property
    def has_payload(self) -> bool:
        return self in (Variant.PAYLOAD, Variant.GENERAL)


class Parts(StrEnum):
    """How the segments' parts make one filter, in the exchange benchmark."""

    PARTITIONED = "partitioned"  # each segment's part is a stripe of the filter
    ORED = "ored"  # each part is as large as the filter
