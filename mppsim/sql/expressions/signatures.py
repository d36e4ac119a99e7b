"""What aggregates and window functions take and return, as in PostgreSQL.

A signature converts the arguments and gives the result's type, or gives None if they do not fit.
"""

from collections.abc import Callable, Mapping, Sequence

from mppsim.columns import types as t
from mppsim.columns.types import Kind, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.plan.casts import can_coerce, require_comparable
from mppsim.plan.expressions import Constant, Expression
from mppsim.plan.functions import no_such_function
from mppsim.sql.context import Context

Args = Sequence[Expression]
Match = tuple[Args, SqlType] | None
Signature = Callable[[Args, Context], Match]

_WHOLE_NUMERIC = SqlType(Kind.NUMERIC, None, 0)
_SUMS = {
    Kind.SMALLINT: t.BIGINT,
    Kind.INTEGER: t.BIGINT,
    Kind.BIGINT: _WHOLE_NUMERIC,
    Kind.REAL: t.REAL,
    Kind.DOUBLE: t.DOUBLE,
    Kind.INTERVAL: t.INTERVAL,
}
_MOMENTS = dict.fromkeys((*t.INTEGER_KINDS, Kind.NUMERIC), t.NUMERIC) | dict.fromkeys(
    t.FLOAT_KINDS, t.DOUBLE
)


def _fixed(result: SqlType, *parameters: SqlType) -> Signature:
    def match(args: Args, context: Context) -> Match:
        pairs = list(zip(args, parameters, strict=False))
        if len(args) != len(parameters) or not all(can_coerce(a.type, p) for a, p in pairs):
            return None
        return [context.coerce(*pair) for pair in pairs], result

    return match


def _by_kind(results: Mapping[Kind, SqlType]) -> Signature:
    def match(args: Args, context: Context) -> Match:
        fits = len(args) == 1 and args[0].type.kind in results
        return (args, results[args[0].type.kind]) if fits else None

    return match


def _either(first: Signature, second: Signature) -> Signature:
    return lambda args, context: first(args, context) or second(args, context)


def _unconstrained(type: SqlType) -> SqlType:
    """Without a length or precision. A numeric's scale and a char's length show, so they stay."""
    is_padded = type.kind in (Kind.CHAR, Kind.CHAR_ARRAY)
    return type if is_padded else SqlType(type.kind, None, type.scale, type.named)


def _count(args: Args, context: Context) -> Match:
    return ([context.typed(arg) for arg in args], t.BIGINT) if len(args) <= 1 else None


def _numeric_sum(args: Args, context: Context) -> Match:
    return _one_of_its_values(args, context) if args and args[0].type.kind is Kind.NUMERIC else None


def _one_of_its_values(args: Args, context: Context) -> Match:
    if len(args) != 1:
        return None
    value = context.typed(args[0])
    return [value], _unconstrained(value.type)


def _extreme(args: Args, context: Context) -> Match:
    if len(args) != 1 or args[0].type.kind in t.UNSTORED_KINDS | t.JSON_KINDS | {Kind.BOOLEAN}:
        return None
    require_comparable(args[0].type, "min or max")
    is_varchar = args[0].type.kind is Kind.VARCHAR
    return _one_of_its_values([context.coerce(args[0], t.TEXT)] if is_varchar else args, context)


def _value_and(parameter: SqlType, value_at: int) -> Signature:
    """Two arguments: a value of any type, which the result has too, and one of a fixed type."""

    def match(args: Args, context: Context) -> Match:
        if len(args) != 2 or not can_coerce(args[1 - value_at].type, parameter):
            return None
        value, other = context.typed(args[value_at]), context.coerce(args[1 - value_at], parameter)
        return ([other, value] if value_at else [value, other]), _unconstrained(value.type)

    return match


def _shifted(args: Args, context: Context) -> Match:
    """lag and lead, always with their offset and default."""
    if not 1 <= len(args) <= 3:
        return None
    offset = args[1] if len(args) > 1 else Constant(1, t.INTEGER)
    if not can_coerce(offset.type, t.INTEGER):
        return None
    if len(args) < 3:
        value = context.typed(args[0])
        default: Expression = Constant(None, value.type)
        type = value.type
    else:
        try:
            (value, default), type = context.unify([args[0], args[2]], "lag")
        except SqlError as error:
            if error.state is SqlState.DATATYPE_MISMATCH:
                return None
            raise
    return [value, context.coerce(offset, t.INTEGER), default], _unconstrained(type)


_SPREADS = "stddev stddev_samp stddev_pop variance var_samp var_pop"
_REGRESSIONS = (
    "corr covar_pop covar_samp regr_avgx regr_avgy regr_intercept regr_r2 regr_slope regr_sxx "
    "regr_sxy regr_syy"
)

AGGREGATES: dict[str, Signature] = {
    "count": _count,
    "sum": _either(_by_kind(_SUMS), _numeric_sum),
    "avg": _by_kind(_MOMENTS | {Kind.INTERVAL: t.INTERVAL}),
    "min": _extreme,
    "max": _extreme,
    "any_value": _one_of_its_values,
    "string_agg": _fixed(t.TEXT, t.TEXT, t.TEXT),
    "regr_count": _fixed(t.BIGINT, t.DOUBLE, t.DOUBLE),
    **dict.fromkeys(("bool_and", "bool_or", "every"), _fixed(t.BOOLEAN, t.BOOLEAN)),
    **dict.fromkeys(("bit_and", "bit_or"), _by_kind({k: SqlType(k) for k in t.INTEGER_KINDS})),
    **dict.fromkeys(_SPREADS.split(), _by_kind(_MOMENTS)),
    **dict.fromkeys(_REGRESSIONS.split(), _fixed(t.DOUBLE, t.DOUBLE, t.DOUBLE)),
}

# Their arguments are the direct ones, then the one of WITHIN GROUP.
ORDERED_SET_AGGREGATES: dict[str, Signature] = {
    "percentile_cont": _either(
        _fixed(t.DOUBLE, t.DOUBLE, t.DOUBLE), _fixed(t.INTERVAL, t.DOUBLE, t.INTERVAL)
    ),
    "percentile_disc": _value_and(t.DOUBLE, value_at=1),
    "mode": _one_of_its_values,
}

WINDOW_FUNCTIONS: dict[str, Signature] = {
    **dict.fromkeys(("row_number", "rank", "dense_rank"), _fixed(t.BIGINT)),
    **dict.fromkeys(("percent_rank", "cume_dist"), _fixed(t.DOUBLE)),
    **dict.fromkeys(("lag", "lead"), _shifted),
    **dict.fromkeys(("first_value", "last_value"), _one_of_its_values),
    "ntile": _fixed(t.INTEGER, t.INTEGER),
    "nth_value": _value_and(t.INTEGER, value_at=0),
}


def resolve(
    name: str, signature: Signature, args: Args, context: Context
) -> tuple[tuple[Expression, ...], SqlType]:
    match = signature(args, context)
    if match is None:
        raise no_such_function(name, args, is_ambiguous=are_untyped(args))
    return tuple(match[0]), match[1]


def are_untyped(args: Args) -> bool:
    """Whether they are all quoted literals or NULLs, which fit every overload equally well."""
    return {arg.type.kind for arg in args} == {Kind.UNKNOWN}
