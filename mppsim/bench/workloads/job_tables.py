"""The shape of the movie database that the Join Order Benchmark runs on.

The row counts are those of its IMDB snapshot (Leis et al., "How Good Are Query Optimizers,
Really?", 2015), rounded. The columns' figures are our own rough choices, and hold no IMDB value.
"""

from typing import NamedTuple


class Shape(NamedTuple):
    distinct: float = -1  # a count; below 0, minus a share of the rows
    null_share: float = 0.0
    width: int = 0
    skew: float = 0.0  # Zipf's exponent
    # The share of rows with a value that queries ask for. With none, each such value is in one
    # row, as a name is, and that row is among those most referred to.
    asked_share: float = 0.0
    follows: str | None = None  # an earlier column that it is correlated with
    bounds: tuple[int | str, ...] = ()  # of buckets with equally many rows


_NAME = Shape(width=17)
_CODE = Shape(20_000, 0.1, 6, 0.5, asked_share=0.05)
_CHECKSUM = Shape(width=33)
_YEAR = Shape(130, 0.03, bounds=(1890, 1960, 1984, 1997, 2003, 2007, 2010, 2012, 2019))
UNLISTED = Shape(100, 0.9, 6)  # any other column
_IN_EVERY_TABLE = {"id": Shape(), "md5sum": _CHECKSUM}

# A table's rows at scale 1, and its columns.
_TABLES: dict[str, tuple[int, dict[str, Shape]]] = {
    "aka_name": (900_000, {"person_id": Shape(-0.65, skew=0.25), "name": _NAME}),
    "aka_title": (360_000, {"movie_id": Shape(-0.6, skew=0.25), "title": _NAME}),
    "cast_info": (
        36_000_000,
        {
            "person_id": Shape(-0.11, skew=0.45),
            "movie_id": Shape(-0.064, skew=0.35),
            "role_id": Shape(11, skew=1.0),
            "person_role_id": Shape(-0.085, 0.5, skew=0.6),
            "note": Shape(-0.02, 0.6, 17, 0.7, asked_share=0.12, follows="role_id"),
            "nr_order": Shape(1000, 0.65, skew=1.0),
        },
    ),
    "char_name": (3_100_000, {"name": _NAME, "name_pcode_nf": _CODE, "surname_pcode": _CODE}),
    "comp_cast_type": (4, {"kind": _NAME}),
    "company_name": (
        235_000,
        {"name": _NAME, "country_code": Shape(200, 0.1, 5, 0.7, asked_share=0.55)},
    ),
    "company_type": (4, {"kind": _NAME}),
    "complete_cast": (
        135_000,
        {"movie_id": Shape(-0.7), "subject_id": Shape(4), "status_id": Shape(4)},
    ),
    "info_type": (113, {"info": _NAME}),
    "keyword": (134_000, {"keyword": _NAME, "phonetic_code": _CODE}),
    "kind_type": (7, {"kind": Shape(width=10)}),
    "link_type": (18, {"link": _NAME}),
    "movie_companies": (
        2_600_000,
        {
            "movie_id": Shape(-0.42, skew=0.28),
            "company_id": Shape(-0.09, skew=0.85),
            "company_type_id": Shape(2),
            "note": Shape(-0.05, 0.5, 25, 0.7, asked_share=0.2, follows="company_type_id"),
        },
    ),
    "movie_info": (
        15_000_000,
        {
            "movie_id": Shape(-0.165, skew=0.42),
            "info_type_id": Shape(70, skew=1.0),
            "info": Shape(-0.18, 0, 40, 0.6, asked_share=0.25, follows="info_type_id"),
            "note": Shape(-0.01, 0.9, 19, 0.7, asked_share=0.01),
        },
    ),
    "movie_info_idx": (
        1_400_000,
        {
            "movie_id": Shape(-0.33),
            "info_type_id": Shape(12, skew=1.0),
            "info": Shape(-0.1, 0, 6, 0.7, bounds=("1.0", "5.0", "6.0", "7.0", "8.0", "9.9")),
        },
    ),
    "movie_keyword": (
        4_500_000,
        {"movie_id": Shape(-0.105, skew=0.35), "keyword_id": Shape(-0.03, skew=0.75)},
    ),
    "movie_link": (
        30_000,
        {
            "movie_id": Shape(-0.2, skew=0.6),
            "linked_movie_id": Shape(-0.55, skew=0.4),
            "link_type_id": Shape(18, skew=0.7),
        },
    ),
    "name": (
        4_200_000,
        {
            "name": _NAME,
            "gender": Shape(2, 0.35, 2, asked_share=0.65),
            "name_pcode_cf": _CODE,
            "name_pcode_nf": _CODE,
            "surname_pcode": _CODE,
        },
    ),
    "person_info": (
        3_000_000,
        {
            "person_id": Shape(-0.18, skew=0.45),
            "info_type_id": Shape(22, skew=0.5),
            "info": Shape(-0.65, width=100),
            "note": Shape(-0.005, 0.97, 16, 0.7, asked_share=0.003),
        },
    ),
    "role_type": (12, {"role": _NAME}),
    "title": (
        2_500_000,
        {
            "title": _NAME,
            "kind_id": Shape(7, skew=1.0),
            "production_year": _YEAR._replace(follows="kind_id"),
            "phonetic_code": _CODE,
            "episode_nr": Shape(1000, 0.45, bounds=(1, 3, 6, 10, 20, 60, 2000)),
        },
    ),
}
ROWS = {name: rows for name, (rows, _) in _TABLES.items()}
SHAPES = {name: _IN_EVERY_TABLE | columns for name, (_, columns) in _TABLES.items()}
