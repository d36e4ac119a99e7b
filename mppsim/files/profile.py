"""What the values of one column of text look like, gathered block by block."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns import types
from mppsim.columns.numeric import WORD_DIGITS
from mppsim.columns.types import NUMERIC_DIGITS, Kind, SqlType
from mppsim.errors import SqlError
from mppsim.files.floats import exact_floats
from mppsim.files.spellings import BELOW_MICROSECONDS, CLOCK, SPELLINGS, ZONE, any_match, tidy
from mppsim.values.digits import NumberShape, iso_dates, number_shape
from mppsim.values.parsing import parse_usual
from mppsim.values.text import from_strings

_SAMPLE_VALUES = 200
_DOUBLE_DIGITS = 17  # the most that a program prints
_SURE_DOUBLE_DIGITS = 15  # every number of so many survives

# A column has a trait if some value matches its pattern. Four more traits have no pattern:
# "filled" (not all NULL), "plain" (`digits` reads it), "padded" (with spaces), and "long" (a double
# would lose digits).
_NUMBER_TRAITS = {
    "code": r"^([-+]?0\d|\+[\d ]+$|\d+[eE]\d+$)",  # 007, +44123 or 12E345: not meant as a number
    "float": "(?i)[ef]",
    "infinite": "(?i)inf",
    "nan": "(?i)nan",
    "comma": ",",
    "separator": "[.,]",
}
_TIME_TRAITS = {
    "clock": CLOCK,
    "zone": f"(?i){CLOCK}{ZONE}$",
    "no zone": f"(?i)^[^:]*({CLOCK})?$",
    "nanoseconds": BELOW_MICROSECONDS,
    "short year": r"^\d\d?\D\d\d?\D\d\d(\D|$)",
    "no dots": r"^\d\d?[-/]",
}


@dataclass
class Profile:
    values: int = 0  # that are not missing
    matches: Counter[str] = field(default_factory=Counter)  # by spelling
    shapes: dict[str, NumberShape] = field(default_factory=dict)  # by spelling
    traits: set[str] = field(default_factory=set)

    def add(self, other: "Profile") -> None:
        self.values += other.values
        self.matches += other.matches
        self.traits |= other.traits
        for name, shape in other.shapes.items():
            self.shapes[name] = NumberShape._make(map(max, shape, self.shapes.get(name, shape)))

    @property
    def is_text(self) -> bool:
        """Whether so many values have no spelling that there is no point in looking at more."""
        return self.values > _SAMPLE_VALUES and not self.matches

    def can_be_guessed(self, type: SqlType, spelling: str | None) -> bool:
        """Whether a load may start with this type, chosen from the first block alone: later values
        either fail to load, or would have led a full survey to the same type."""
        if type.is_text:
            return self.values > 0 and self.best_spellings(list(SPELLINGS)) != ["comma"]
        if "plain" not in self.traits or spelling not in ("point", "date"):
            return False
        if type.kind is Kind.NUMERIC:  # among whole numbers, 1.234 might be one too
            return "comma" not in self.matches or type.scale in (0, 1, 2)
        return type.is_integer or type.kind is Kind.DATE

    def best_spellings(self, names: list[str]) -> list[str]:
        most = max((self.matches[name] for name in names), default=0)
        best = [name for name in names if most and self.matches[name] == most]
        if "dmy" in best and "no dots" not in self.traits:  # where dots are usual, days go first
            return [name for name in best if name != "mdy"]
        return best

    def obstacle(self, spelling: str) -> str | None:
        """A pattern for values that have this spelling and yet force the column to be text, such as
        a time without a zone among times with one. None if there are no such values."""
        if SPELLINGS[spelling].kind is Kind.NUMERIC:
            return _NUMBER_TRAITS["infinite"] if {"infinite", "long"} <= self.traits else None
        if {"zone", "no zone"} <= self.traits:
            return _TIME_TRAITS["no zone"]
        return _TIME_TRAITS["nanoseconds"] if "nanoseconds" in self.traits else None

    def type_as(self, spelling: str) -> SqlType:
        """The type that holds all values, which have this spelling."""
        kind = SPELLINGS[spelling].kind
        if kind is Kind.NUMERIC:
            return self._number_type(self.shapes.get(spelling, NumberShape(0, 0, 0, False)))
        if kind is Kind.DATE and "clock" in self.traits:
            return types.TIMESTAMPTZ if "zone" in self.traits else types.TIMESTAMP
        return SqlType(kind)

    def _number_type(self, shape: NumberShape) -> SqlType:
        digits = shape.whole + shape.places
        has_codes = "code" in self.traits and "separator" not in self.traits
        if has_codes or shape.has_leading_zero:
            return types.TEXT
        if "float" in self.traits or ("nan" in self.traits and "long" not in self.traits):
            return types.NUMERIC if "long" in self.traits else types.DOUBLE
        if digits <= WORD_DIGITS:
            return (
                SqlType(Kind.NUMERIC, WORD_DIGITS, shape.places) if shape.places else types.BIGINT
            )
        is_short = shape.significant <= _DOUBLE_DIGITS and shape.whole <= _SURE_DOUBLE_DIGITS
        if shape.places and is_short and "long" not in self.traits:  # as programs print doubles
            return types.DOUBLE
        if digits > NUMERIC_DIGITS:
            return types.TEXT
        return SqlType(Kind.NUMERIC, max(digits, NUMERIC_DIGITS // 2), shape.places)


def profile_of(column: pa.Array) -> Profile:
    values = column.drop_null() if column.null_count else column
    if not len(values):
        return Profile()
    shape = number_shape(from_strings(values))
    if shape is not None and shape.places != 3:  # 1.234 may be a thousand and more
        names = ["point"] if shape.places else ["point", "comma"]
        counts = Counter(dict.fromkeys(names, len(values)))
        traits = {"filled", "plain"}
        if shape.significant > _SURE_DOUBLE_DIGITS and not _fit_doubles(values):
            traits.add("long")
        return Profile(len(values), counts, dict.fromkeys(names, shape), traits)
    if iso_dates(values) is not None:
        traits = {"filled", "plain", "no zone"}
    elif all(parse_usual(part, Kind.TIMESTAMP, "UTC") is not None for part in (values[:1], values)):
        traits = {"filled", "clock", "no zone"}
    else:
        return _profile_by_patterns(values)
    return Profile(len(values), Counter(date=len(values)), traits=traits)


def _profile_by_patterns(values: pa.Array) -> Profile:
    profile = Profile(traits={"filled"})
    sample = values[:_SAMPLE_VALUES]
    if any_match(sample, r"^\s|\s$"):
        profile.traits.add("padded")
    sample = tidy(sample).drop_null()
    names = [name for name, s in SPELLINGS.items() if s.matches(sample).true_count or not sample]
    if not names:
        profile.values = len(values)
        return profile
    distinct = pc.value_counts(tidy(values).drop_null())
    values, counts = distinct.field("values"), distinct.field("counts")
    profile.values = pc.sum(counts, min_count=0).as_py()
    for name in names:
        is_match = SPELLINGS[name].matches(values)
        if is_match.true_count:
            profile.matches[name] = pc.sum(counts.filter(is_match)).as_py()
            _describe(values.filter(is_match), name, profile)
    return profile


def _describe(values: pa.Array, spelling: str, profile: Profile) -> None:
    traits = _TIME_TRAITS
    if SPELLINGS[spelling].kind is Kind.NUMERIC:
        traits = _NUMBER_TRAITS
        plain = SPELLINGS[spelling].rewrite(values)
        digits = pc.replace_substring_regex(plain, r"(?i)^[-+]|\.?(e.*|inf.*|nan)?$", "")
        digits = pc.replace_substring_regex(digits, r"^(\.|$)", r"0\1")
        if shape := number_shape(from_strings(digits)):
            profile.shapes[spelling] = shape
        if not _fit_doubles(plain):
            profile.traits.add("long")
    profile.traits |= {trait for trait, pattern in traits.items() if any_match(values, pattern)}


def _fit_doubles(numbers: pa.Array) -> bool:
    try:
        return exact_floats(numbers, Kind.DOUBLE) is not None
    except SqlError:  # out of range
        return False
