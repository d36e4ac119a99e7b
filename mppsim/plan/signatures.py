"""The functions and operators that have fixed argument types, and the choice among overloads."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from mppsim.columns.types import BIGINT, DOUBLE, INTEGER, TIME_KINDS, Kind, SqlType
from mppsim.plan.casts import NUMBERS, can_coerce

# Each line is `names (arguments) result`. Arguments after a semicolon may be left out.
_DECLARATIONS = """
+ - @ abs (smallint) smallint
+ - @ abs (integer) integer
+ - @ abs (bigint) bigint
+ - @ abs (real) real
+ - @ abs sign ceil ceiling floor round trunc sqrt exp ln log log10 (numeric) numeric
+ - @ abs sign ceil ceiling floor round trunc sqrt exp ln log log10 (double) double
+ - * / % mod & | # (smallint, smallint) smallint
+ - * / % mod & | # << >> gcd lcm (integer, integer) integer
+ - * / % mod & | # gcd lcm (bigint, bigint) bigint
+ - * / % mod div ^ power pow log (numeric, numeric) numeric
+ - * / (real, real) real
+ - * / ^ power pow atan2 (double, double) double
<< >> (bigint, integer) bigint
<< >> (smallint, integer) smallint
~ (smallint) smallint
~ (integer) integer
~ (bigint) bigint
round trunc (numeric, integer) numeric
variance_root (numeric) numeric
scale (numeric) integer
factorial (bigint) numeric
|/ ||/ cbrt degrees radians sin cos tan cot asin acos atan (double) double
sinh cosh tanh asinh acosh atanh (double) double
pi random () double
width_bucket (double, double, double, integer) integer
width_bucket (numeric, numeric, numeric, integer) integer

length char_length character_length octet_length bit_length ascii (text) integer
lower upper initcap reverse md5 quote_ident quote_literal (text) text
btrim ltrim rtrim (text; text) text
substring substr (text, integer; integer) text
substring (text, text; text) text
left right repeat (text, integer) text
lpad rpad (text, integer; text) text
strpos position (text, text) integer
replace translate (text, text, text) text
split_part (text, text, integer) text
overlay (text, text, integer; integer) text
chr to_hex (integer) text
to_hex (bigint) text
~~ !~~ ~~* !~~* ~ !~ ~* !~* ^@ starts_with (text, text) boolean
like_escape (text, text) text
similar_to_escape (text; text) text
regexp_like (text, text; text) boolean
regexp_replace (text, text, text; text) text
regexp_count (text, text; integer, text) integer
regexp_substr (text, text; integer) text

+ - (date, integer) date
+ (integer, date) date
- (date, date) integer
+ (date, time) timestamp
+ (time, date) timestamp
+ - (date, interval) timestamp
+ - (timestamp, interval) timestamp
+ - (timestamptz, interval) timestamptz
+ - (time, interval) time
+ (interval, date) timestamp
+ (interval, timestamp) timestamp
+ (interval, timestamptz) timestamptz
+ (interval, time) time
+ - (interval, interval) interval
- age (timestamp, timestamp) interval
- age (timestamptz, timestamptz) interval
- (time, time) interval
- justify_days justify_hours justify_interval (interval) interval
* / (interval, double) interval
* (double, interval) interval
isfinite (date) boolean
isfinite (timestamp) boolean
isfinite (timestamptz) boolean
isfinite (interval) boolean
age (timestamp) interval
age (timestamptz) interval
extract (text, date) numeric
extract (text, time) numeric
extract (text, timestamp) numeric
extract (text, timestamptz) numeric
extract (text, interval) numeric
date_part (text, date) double
date_part (text, time) double
date_part (text, timestamp) double
date_part (text, timestamptz) double
date_part (text, interval) double
date_trunc (text, timestamp) timestamp
date_trunc (text, timestamptz; text) timestamptz
date_trunc (text, interval) interval
date_bin (interval, timestamp, timestamp) timestamp
date_bin (interval, timestamptz, timestamptz) timestamptz
timezone (text, timestamp) timestamptz
timezone (text, timestamptz) timestamp
make_date (integer, integer, integer) date
make_time (integer, integer, double) time
make_timestamp (integer, integer, integer, integer, integer, double) timestamp
make_interval (; integer, integer, integer, integer, integer, integer, double) interval
to_char (timestamp, text) text
to_char (timestamptz, text) text
to_char (interval, text) text
to_char (numeric, text) text
to_char (double, text) text
to_char (integer, text) text
to_char (bigint, text) text
to_date (text, text) date
to_timestamp (text, text) timestamptz
to_timestamp (double) timestamptz
now transaction_timestamp current_timestamp clock_timestamp () timestamptz
localtimestamp () timestamp
localtime () time
current_date () date

length octet_length (bytea) integer
substring substr (bytea, integer; integer) bytea
md5 (bytea) text
sha256 (bytea) bytea
encode (bytea, text) text
decode convert_to (text, text) bytea
convert_from (bytea, text) text
gen_random_uuid uuid_generate_v4 uuidv4 () uuid

-> (json, text) json
-> (json, integer) json
-> - (jsonb, text) jsonb
-> - (jsonb, integer) jsonb
->> (json, text) text
->> (json, integer) text
->> (jsonb, text) text
->> (jsonb, integer) text
#> (json, text_array) json
#> - (jsonb, text_array) jsonb
#>> (json, text_array) text
#>> (jsonb, text_array) text
@> <@ (jsonb, jsonb) boolean
? (jsonb, text) boolean
?| ?& (jsonb, text_array) boolean
json_typeof (json) text
jsonb_typeof jsonb_pretty (jsonb) text
json_array_length (json) integer
jsonb_array_length (jsonb) integer
jsonb_strip_nulls (jsonb) jsonb
jsonb_set (jsonb, text_array, jsonb; boolean) jsonb

version () text
current_setting (text; boolean) text
set_config (text, text, boolean) text
pg_sleep (double) text
gp_inject_fault (text, text, integer; integer) text
gp_inject_fault (text, text, text, text, text, integer, integer, integer, integer; integer) text
gp_inject_fault_infinite (text, text, integer) text
gp_wait_until_triggered_fault (text, integer, integer) text
pg_size_pretty (bigint) text

anser_test_bench_fold (integer, integer) double
anser_test_bench_add (bigint, integer, integer) double
anser_test_bench_probe (bigint, integer, integer, integer) text
anser_test_bench_frame (integer, double, text) text
"""

# Functions whose text is a record of numbers, "(1,2)". In FROM they have these columns.
RECORDS = {
    "anser_test_bench_probe": {
        "ms": DOUBLE, "false_positive_rate": DOUBLE, "false_negatives": BIGINT, "hit_ms": DOUBLE,
        "filter_bytes": BIGINT, "hashes": INTEGER, "density": DOUBLE,
    },
    "anser_test_bench_frame": {
        "ms": DOUBLE, "wire_bytes": BIGINT, "encode_ms": DOUBLE, "decode_ms": DOUBLE,
        "fold_dense_ms": DOUBLE, "fold_wire_ms": DOUBLE,
    },
}  # fmt: skip

_PREFERRED = (Kind.DOUBLE, Kind.TEXT, Kind.TIMESTAMPTZ, Kind.INTERVAL, Kind.BOOLEAN)


class Signature(NamedTuple):
    arguments: tuple[SqlType, ...]
    result: SqlType


def _read_declarations() -> dict[str, list[Signature]]:
    signatures = defaultdict(list)
    for names, required, optional, result in re.findall(
        r"(.+) \(([^;)]*);?(.*)\) (\w+)", _DECLARATIONS
    ):
        words = f"{required} {optional}".replace(",", "").split()
        types = tuple(SqlType(Kind[word.upper()]) for word in words)
        for name in names.split():
            for count in range(len(required.split()), len(types) + 1):
                signatures[name].append(Signature(types[:count], SqlType(Kind[result.upper()])))
    return dict(signatures)


SIGNATURES = _read_declarations()


@lru_cache(maxsize=4096)
def best_signatures(name: str, given: tuple[Kind, ...]) -> tuple[Signature, ...]:
    """The overloads that fit best, by PostgreSQL's rules. More than one is an ambiguity."""
    fitting = {
        signature: _merit(given, [type.kind for type in signature.arguments])
        for signature in SIGNATURES.get(name, ())
        if len(signature.arguments) == len(given)
        and all(map(can_coerce, map(SqlType, given), signature.arguments))
    }
    best = max(fitting.values(), default=None)
    return tuple(signature for signature, merit in fitting.items() if merit == best)


def _merit(given: tuple[Kind, ...], wanted: list[Kind]) -> tuple[int, ...]:
    pairs = list(zip(given, wanted, strict=True))
    known = [(have, want) for have, want in pairs if have is not Kind.UNKNOWN]
    guessed = [want for have, want in pairs if have is Kind.UNKNOWN]
    return (
        sum(have is want for have, want in known),
        sum(
            have is not want and want in _PREFERRED and _category(have) == _category(want)
            for have, want in known
        ),
        sum(want is Kind.TEXT for want in guessed),
        sum(want in _PREFERRED for want in guessed),
    )


def _category(kind: Kind) -> tuple[bool, bool, bool]:
    return kind in NUMBERS, kind in TIME_KINDS, SqlType(kind).is_string
