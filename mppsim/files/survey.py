"""The pass over whole text files that comes before loading them, and settles each column."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import pyarrow.compute as pc

from mppsim.columns.types import FLOAT_KINDS, INTEGER_KINDS, TEXT, Kind, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.files.blocks import Cells, Place
from mppsim.files.layout import Head, TextOptions
from mppsim.files.lenient import lenient_blocks, lenient_cells
from mppsim.files.profile import Profile, profile_of
from mppsim.files.spellings import SPELLINGS, any_match, tidy, without
from mppsim.plan.manifest import Piece

_THREADS = min(os.cpu_count() or 1, 8)
# The kind of spelling for each kind of column.
_KINDS = dict.fromkeys(INTEGER_KINDS | FLOAT_KINDS, Kind.NUMERIC)
_KINDS |= {Kind.TIMESTAMP: Kind.DATE, Kind.TIMESTAMPTZ: Kind.DATE}
_DECORATED_NUMBER = (
    r"^(\(\d[\d.,]*\)|[-+]?\p{Sc} ?\d[\d.,]*|[-+]?\d[\d.,]* ?([-%\p{Sc}]| \pL{1,3}))$"
)


def _first_parts(orders: list[str]) -> str:
    parts = {"dmy": "the day", "mdy": "the month", "ymd": "the year"}
    return " or ".join(parts[order] for order in orders).capitalize()


@dataclass
class TextFile:
    path: bytes
    head: Head
    positions: dict[str, int]  # the field of each column
    pieces: list[Piece] = field(default_factory=list)


class Survey:
    """Of files that have the same columns. If it is a guess, it profiles just the first block."""

    def __init__(self, files: Sequence[TextFile], options: TextOptions, is_guess: bool) -> None:
        self.notes: list[str] = []
        self.profiles = {name: Profile() for file in files for name in file.positions}
        self._files = files
        self._options = options
        self._first: Cells | None = None
        self._left_out: list[int] = []  # the count of each block
        for profiles in self._profile_blocks(is_guess):
            for name, profile in profiles.items():
                self.profiles[name].add(profile)
        if count := sum(self._left_out):
            self.notes.append(f"left out {count:,} row{'s' * (count > 1)} without any value")
        if not any(file.pieces for file in files):
            self.notes.append("there are no rows below the header")

    def infer(self, name: str) -> tuple[SqlType, str | None]:
        """The type and the spelling of a column of a new table."""
        profile = self.profiles[name]
        best = profile.best_spellings(self._allowed())
        if best == ["comma"] and "comma" not in profile.traits and not self._has_decimal_commas():
            best = []  # 10.100.200.1 is no number
        if best and profile.matches[best[0]] == profile.values:
            if pattern := profile.obstacle(best[0]):
                self._note_text(name, self._find(name, pattern))
                return TEXT, None
            spelling = self._settle(name, best)
            type = profile.type_as(spelling)
            self._note_nan(name, type)
            has_five_digits = type.is_integer and profile.shapes[spelling].whole == 5
            if has_five_digits and "date" in name.split("_"):
                self.notes.append(f'column "{name}" holds numbers, perhaps a spreadsheet\'s dates')
            return type, spelling
        if best and 2 * profile.matches[best[0]] >= profile.values:
            self._note_text(name, self._find(name, SPELLINGS[best[0]].regex, matches=False))
        elif self._first is not None:
            self._note_decorated_numbers(name, self._first)
        return TEXT, self.spelling_for(name, TEXT)

    def spelling_for(self, name: str, type: SqlType) -> str | None:
        """How to read a column as a type that is given."""
        profile = self.profiles[name]
        if type.is_text:
            if "padded" in profile.traits and not self._options.trim:
                self.notes.append(
                    f'column "{name}" keeps the spaces around its values; --trim removes them'
                )
            return None
        self._note_nan(name, type)
        kind = _KINDS.get(type.kind, type.kind)
        names = [known for known in self._allowed() if SPELLINGS[known].kind is kind]
        # ISO dates load under every date spelling, so they do not count towards the choice.
        best = profile.best_spellings([known for known in names if known != "date"])
        return self._settle(name, best) if best else next(iter(names), None)

    def _note_text(self, name: str, cause: Place | None) -> None:
        if cause is not None:
            self.notes.append(f'column "{name}" is text because of {cause}')

    def _note_nan(self, name: str, type: SqlType) -> None:
        if "nan" in self.profiles[name].traits and (type.is_integer or type.kind is Kind.NUMERIC):
            self.notes.append(f'NaN is NULL in column "{name}", whose type is {type}')

    def _allowed(self) -> list[str]:
        return [
            name
            for name, spelling in SPELLINGS.items()
            if spelling.option is None
            or getattr(self._options, spelling.option[0]) in (None, spelling.option[1])
        ]

    def _is_sure_of(self, spelling: str, trait: str = "filled") -> bool:
        """Whether some column with a trait is all in this spelling, and in no other."""
        return any(
            trait in profile.traits
            and profile.matches[spelling] == profile.values
            and profile.best_spellings(list(SPELLINGS)) == [spelling]
            and (spelling != "comma" or "comma" in profile.traits)
            for profile in self.profiles.values()
        )

    def _has_decimal_commas(self) -> bool:
        return self._options.decimal == "," or self._is_sure_of("comma")

    def _settle(self, name: str, spellings: list[str]) -> str:
        """Choose among spellings that fit a column equally, as the other columns suggest."""
        traits = self.profiles[name].traits
        is_number = spellings[0] == "point"
        if len(spellings) == 1 or (is_number and "separator" not in traits):
            return spellings[0]
        # Whether a two-digit year comes first can be learned only from other two-digit years.
        trait = "short year" if "ymd" in spellings else "filled"
        sure = [spelling for spelling in spellings if self._is_sure_of(spelling, trait)]
        if len(sure) == 1:
            return sure[0]
        is_european = any(file.head.layout.delimiter == ";" for file in self._files)
        if is_number and not (sure or is_european or "comma" in traits):
            return "point"
        choices = [SPELLINGS[spelling].option or ("", "") for spelling in spellings]
        place = self._find(name, "[.,]" if is_number else r"^\d\d?\D")
        error = SqlError(
            SqlState.INVALID_PARAMETER_VALUE,
            f'the {"numbers" if is_number else "dates"} of column "{name}" are ambiguous',
            detail=None if is_number else f"{_first_parts(spellings)} may come first.",
            hint="Say how they are written: "
            + " or ".join(f"--{option.replace('_', '-')} {value}" for option, value in choices),
        )
        raise (place or Place(column=name)).blame(error)

    def _note_decorated_numbers(self, name: str, cells: Cells) -> None:
        values = cells.columns[self._files[0].positions[name]][:1].drop_null()
        if any_match(values, _DECORATED_NUMBER):
            self._note_text(name, cells.place(0)._replace(value=values[0].as_py()))

    def _find(self, name: str, pattern: str, matches: bool = True) -> Place | None:
        """The first value of a column that matches a pattern, or the first that does not."""
        for file in self._files:
            for piece, block in lenient_blocks(file.path, file.head.layout):
                cells = self._cells(file, piece, block)
                values = tidy(cells.columns[file.positions[name]])
                row = pc.index(pc.match_substring_regex(values, pattern), matches).as_py()
                if row >= 0:
                    return cells.place(row)._replace(value=values[row].as_py())
        return None

    def _cells(self, file: TextFile, piece: Piece, block: bytes) -> Cells:
        cells = lenient_cells(block, Place(file.path, piece.line), file.head.layout)
        if null := self._options.null:
            return cells._replace(columns=[without(c, pc.equal(c, null)) for c in cells.columns])
        return cells

    def _profile_blocks(self, is_guess: bool) -> Iterator[dict[str, Profile]]:
        waiting: deque[Future[dict[str, Profile]]] = deque()
        with ThreadPoolExecutor(_THREADS) as threads:
            for file in self._files:
                for piece, block in lenient_blocks(file.path, file.head.layout, is_guess):
                    file.pieces.append(piece)
                    if not (is_guess and waiting):
                        waiting.append(threads.submit(self._profile_block, file, piece, block))
                    if len(waiting) > _THREADS + 1:
                        yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    def _profile_block(self, file: TextFile, piece: Piece, block: bytes) -> dict[str, Profile]:
        cells = self._cells(file, piece, block)
        self._left_out.append(cells.left_out)
        if file is self._files[0] and piece is file.pieces[0]:
            self._first = cells
        return {
            name: profile_of(cells.columns[position])
            for name, position in file.positions.items()
            if not self.profiles[name].is_text
        }
