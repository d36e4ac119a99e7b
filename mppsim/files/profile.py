"""What the values of one column of text look like, gathered block by block."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns import types
from mppsim.columns.digits import NumberShape, iso_dates, number_shape
from mppsim.columns.literals import NUMERIC_DIGITS
from mppsim.columns.numeric import WORD_DIGITS
from mppsim.columns.text import from_strings
from mppsim.columns.types import Kind, SqlType
from mppsim.files.spellings import CLOCK, SPELLINGS, ZONE, tidy

_SAMPLE_VALUES = 200
_DOUBLE_DIGITS = 17

# Numbers whose first or last characters would be lost: codes and telephone numbers.
_CODE = r"^([-+]?0\d|\+[\d ]+$|\d+[eE]\d+$)"
_FLOAT = r"(?i)[a-z]"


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

    @property
    def has_codes(self) -> bool:
        return "code" in self.traits and "marked" not in self.traits

    def can_be_guessed(self, type: SqlType, spelling: str | None) -> bool:
        """Whether the rest of a file cannot change the choice, provided that it is as plain."""
        if type.is_text:
            return self.values > 0 and self.best_spellings(list(SPELLINGS)) != ["comma"]
        if "plain" not in self.traits or spelling not in ("point", "date"):
            return False
        if type.kind is Kind.NUMERIC:  # among whole numbers, 1.234 might be one too
            return "comma" not in self.matches or type.scale in (0, 1, 2)
        return type.is_integer or type.kind is Kind.DATE

    def best_spellings(self, names: list[str]) -> list[str]:
        most = max((self.matches[name] for name in names), default=0)
        return [name for name in names if most and self.matches[name] == most]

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
        if self.has_codes or shape.has_leading_zero:
            return types.TEXT
        if "float" in self.traits:
            return types.DOUBLE if shape.significant <= _DOUBLE_DIGITS else SqlType(Kind.NUMERIC)
        if digits <= WORD_DIGITS:
            return (
                SqlType(Kind.NUMERIC, WORD_DIGITS, shape.places) if shape.places else types.BIGINT
            )
        if shape.places and shape.significant <= _DOUBLE_DIGITS:  # as programs print doubles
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
        return Profile(len(values), counts, dict.fromkeys(names, shape), {"filled", "plain"})
    if iso_dates(values) is not None:
        return Profile(len(values), Counter(date=len(values)), traits={"filled", "plain"})
    return _profile_by_patterns(values)


def _profile_by_patterns(values: pa.Array) -> Profile:
    profile = Profile(traits={"filled"})
    sample = values[:_SAMPLE_VALUES]
    if _any(sample, r"^\s|\s$"):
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
    traits = {"clock": CLOCK, "zone": f"(?i){CLOCK}{ZONE}$"}
    if SPELLINGS[spelling].kind is Kind.NUMERIC:
        traits = {"code": _CODE, "float": _FLOAT, "comma": ",", "marked": "[.,]"}
        plain = SPELLINGS[spelling].rewrite(values)
        digits = pc.replace_substring_regex(plain, r"(?i)^[-+]|\.?(e.*|inf.*|nan)?$", "")
        digits = pc.replace_substring_regex(digits, r"^(\.|$)", r"0\1")
        if shape := number_shape(from_strings(digits)):
            profile.shapes[spelling] = shape
    profile.traits |= {trait for trait, pattern in traits.items() if _any(values, pattern)}


def _any(values: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(values, pattern).true_count)
