"""What the segments must know to read their shares of some files."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class Piece(Struct, frozen=True, array_like=True):
    """Whole rows of a text file, counted in its bytes as uncompressed UTF-8."""

    start: int
    size: int
    line: int


class CopyOptions(Struct, frozen=True):
    format: str  # text, csv, binary, parquet, arrow or manifest
    delimiter: str
    null: str
    header: str = "false"  # or true, or match
    quote: str | None = None  # None unless the format is csv
    escape: str | None = None
    encoding: str = "utf-8"
    trailing_delimiter: bool = False
    force_quote: tuple[str, ...] = ()  # column names, like the next two
    force_null: tuple[str, ...] = ()
    force_not_null: tuple[str, ...] = ()


class Layout(Struct, frozen=True):
    """How a file that someone saved is arranged."""

    encoding: str
    delimiter: str
    quote: str | None
    is_padded: bool  # with a space after each delimiter
    first_line: int  # of the data
    width: int  # fields in a row
    has_escapes: bool = False  # in quotes, a backslash protects a quote or a backslash


class Field(Struct, frozen=True):
    """Where a column is in such a file, and how its values are written."""

    position: int
    spelling: str | None  # a key of `spellings.SPELLINGS`; None takes the text as it is


class ParquetFile(Struct, frozen=True, tag=True):
    path: bytes
    names: list[str]  # the name in the file, or in a folder, of each column that is loaded
    partitions: dict[str, str | None] = {}  # the values of those that are in folder names


class StrictFile(Struct, frozen=True, tag=True):
    path: bytes
    options: CopyOptions
    pieces: list[Piece]


class LenientFile(Struct, frozen=True, tag=True):
    path: bytes
    layout: Layout
    fields: list[Field]
    null: str
    trims: bool
    pieces: list[Piece]
    # Only the start of the file was surveyed. Whatever differs from it must fail, not be tidied.
    is_guess: bool
    partitions: list[str | None]  # from folder names, for the columns after those of `fields`
    is_year_first: bool
    first_year: int | None  # of the hundred that a year of two digits may mean


TpcSuite = Literal["tpch", "tpcds"]


class TpcTable(Struct, frozen=True, tag=True):
    suite: TpcSuite
    scale: Annotated[float, Meta(gt=0, le=100_000)]
    name: str


class JoinRows(Struct, frozen=True, tag=True):
    """One side of the join benchmark."""

    is_build: bool
    rows: int
    key_space: Annotated[int, Meta(gt=0)]  # keys stand for the numbers 1 to this
    is_scattered: bool
    has_text_key: bool
    has_payload: bool
    has_note: bool = False  # long text, which does not compress


Recipe = TpcTable | JoinRows  # rows that the segments make, and so need no file for
Manifest = list[ParquetFile | StrictFile | LenientFile | Recipe]

# The coordinator tells the sender of a manifest how far it is, in notices of this and a row count.
PROGRESS_NOTICE = "rows read: "
