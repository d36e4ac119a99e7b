"""Writing numbers by templates such as 'FM999,990.00'."""

import re
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

from mppsim.columns.types import NUMERIC_DIGITS
from mppsim.errors import unsupported
from mppsim.executor.functions.site import in_python

_DECIMALS = Context(prec=5 * NUMERIC_DIGITS)
_LAYOUT = re.compile(
    r'(?P<before>(?:"[^"]*"|[^"\w.,])*)(?P<lead>S?)(?P<whole>[90,G]*)(?P<point>[.D]?)'
    r'(?P<fraction>[90]*)(?P<trail>S|MI|PR|)(?P<after>(?:"[^"]*"|[^"\w.,])*)',
    re.IGNORECASE,
)
_TRAILING_SIGNS = {"": ("", ""), "S": ("+", "-"), "MI": (" ", "-"), "PR": (" ", ">")}


class _Layout(NamedTuple):
    before: str
    lead: str
    whole: str
    point: str
    fraction: str
    trail: str
    after: str
    is_padded: bool


@lru_cache(maxsize=64)
def _layout(template: str) -> _Layout:
    stripped, fill_modes = re.subn('FM(?=[^"]*(?:"[^"]*"[^"]*)*$)', "", template, flags=re.I)
    if len(template) > 2 * NUMERIC_DIGITS or not (match := _LAYOUT.fullmatch(stripped)):
        raise unsupported(f'number format "{template}"')
    before, lead, whole, point, fraction, trail, after = match.groups()
    return _Layout(
        before.replace('"', ""),
        lead.upper(),
        whole.upper().replace("G", ","),
        point and ".",
        fraction,
        trail.upper(),
        after.replace('"', ""),
        not fill_modes,
    )


def _write(value: int | float | str, template: str) -> str:
    layout, number = _layout(template), Decimal(value)
    if not number.is_finite():
        raise unsupported("formatting NaN or infinity")
    if not layout.whole and not layout.fraction:
        return layout.before + layout.after
    rounding = ROUND_HALF_EVEN if isinstance(value, float) else ROUND_HALF_UP
    rounded = number.quantize(Decimal(f"1e-{len(layout.fraction)}"), rounding, _DECIMALS)
    is_negative = (number if isinstance(value, float) else rounded) < 0
    whole, _, fraction = f"{rounded.copy_abs():f}".partition(".")
    if whole == "0" and layout.fraction:
        whole = ""
    places = layout.whole.replace(",", "")
    if len(whole) > len(places):
        whole, fraction = "#" * len(places), "#" * len(fraction)
    digits = iter(whole.zfill(len(places.lstrip("9"))).rjust(len(places)))
    body = ""
    for symbol in layout.whole:
        body += next(digits) if symbol != "," else "," if body.strip() else " "
    if not layout.is_padded:
        kept = len(layout.fraction.rstrip("9"))
        fraction = fraction[:kept] + fraction[kept:].rstrip("0")
        body = body.strip() or "0" * (not fraction)
    return _with_sign(layout, body + layout.point + fraction, is_negative)


def _with_sign(layout: _Layout, body: str, is_negative: bool) -> str:
    signs = {"S": ("", ""), "MI": ("", ""), "PR": (" ", "<")}.get(layout.trail, (" ", "-"))
    lead = (("+", "-") if layout.lead else signs)[is_negative]
    trail = _TRAILING_SIGNS[layout.trail][is_negative]
    signed = (lead + body.lstrip()).rjust(len(lead + body)) + trail
    return layout.before + (signed if layout.is_padded else signed.strip()) + layout.after


to_char = in_python(_write)
