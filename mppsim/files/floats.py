"""Whether numbers written as text keep all their digits as floats.

A number keeps them if its float, printed to as many digits, is that number again. So 0.1 and
0.10000000000000001 both do as doubles, and 9007199254740993 does not.
"""

import math
from decimal import Decimal

import numpy as np
import pyarrow as pa

from mppsim.columns.types import Kind, SqlType
from mppsim.kernels.jit import kernel
from mppsim.values.literals import parse_literal
from mppsim.values.text import array_values, from_strings, pool_of

_MOST_PLACES = 27  # 5**27 still fits a word
_POWERS_OF_FIVE = 5 ** np.arange(_MOST_PLACES + 1)


def exact_floats(strings: pa.Array, kind: Kind) -> np.ndarray | None:
    """Strings without NULLs as floats, or None if one would lose digits. Raises for bad syntax."""
    dtype = SqlType(kind).dtype
    try:
        floats = array_values(strings.cast(pa.from_numpy_dtype(dtype)))
    except pa.ArrowInvalid:  # PostgreSQL reads more, such as spaces around a number
        floats = np.array([parse_literal(s, kind, "UTC") for s in strings.to_pylist()], dtype)
    pool, limits = pool_of(from_strings(strings)), np.finfo(dtype)
    doubles, is_doubtful = floats.astype(np.float64, copy=False), np.empty(len(floats), np.bool_)
    _mark_doubtful(
        pool.offsets, pool.data, doubles, limits.nmant + 1, limits.precision, is_doubtful
    )
    doubtful = strings.filter(is_doubtful).unique().to_pylist()
    return floats if all(_keeps_digits(text, kind) for text in doubtful) else None


def _keeps_digits(text: str, kind: Kind) -> bool:
    value = SqlType(kind).dtype.type(parse_literal(text, kind, "UTC"))
    if not math.isfinite(value):  # as it was written, since an overflow raises
        return True
    number = Decimal(text)
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0") or "0"
    return number in (Decimal(f"{float(value):.{len(digits) - 1}e}"), Decimal(str(value)))


@kernel
def _mark_doubtful(
    offsets: np.ndarray,
    data: np.ndarray,
    floats: np.ndarray,
    bits: int,
    sure_digits: int,
    is_doubtful: np.ndarray,
) -> None:
    """False: the number keeps its digits. True proves nothing.

    The text is n / 10**places, and the float is m / 2**(shift + places). They differ by at most
    half of the last digit if |m * 5**places - n * 2**shift| <= 2**(shift - 1). The products may
    wrap around, but their difference is below 5**places, so it comes out right.
    """
    for row in range(len(floats)):
        number = digits = places = exponent = 0
        in_fraction = in_exponent = is_exponent_negative = is_odd = False
        for at in range(offsets[row], offsets[row + 1]):
            byte = int(data[np.uint64(at)])
            if ord("0") <= byte <= ord("9"):
                if in_exponent:
                    exponent = min(exponent * 10 + byte - ord("0"), 9999)
                else:
                    number = number * 10 + byte - ord("0")
                    digits += digits > 0 or number != 0
                    places += in_fraction
            elif byte == ord("."):
                in_fraction = True
            elif byte == ord("e") or byte == ord("E"):
                in_exponent = True
            elif byte == ord("-"):
                is_exponent_negative = in_exponent
            elif byte != ord("+"):
                is_odd = True
        places += exponent if is_exponent_negative else -exponent
        is_doubtful[row] = True
        if is_odd or not math.isfinite(floats[row]) or places > _MOST_PLACES:
            continue
        if digits <= sure_digits:
            is_doubtful[row] = False
        elif places >= 0:
            fraction, power = math.frexp(abs(floats[row]))
            shift = bits - power - places
            if 0 < shift < 63:
                scaled = np.int64(math.ldexp(fraction, bits)) * _POWERS_OF_FIVE[places]
                is_doubtful[row] = abs(scaled - (number << shift)) > 1 << (shift - 1)
