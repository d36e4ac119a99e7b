"""A figure that a plan only bounds."""

from typing import NamedTuple

LOW, LIKELY, HIGH = range(3)  # positions in a `Range`


class Range(NamedTuple):
    low: float
    likely: float
    high: float

    @classmethod
    def exactly(cls, value: float) -> "Range":
        return cls(value, value, value)

    def times(self, other: "Range | float") -> "Range":
        other = other if isinstance(other, Range) else Range.exactly(other)
        return Range(self.low * other.low, self.likely * other.likely, self.high * other.high)

    def over(self, other: "Range") -> "Range":
        return Range(self.low / other.high, self.likely / other.likely, self.high / other.low)

    def within(self, least: float, most: float) -> "Range":
        return Range(*(min(max(value, least), most) for value in self))
