"""Typing calls of functions and operators, and what the optimizer may assume about them."""

from collections.abc import Callable, Sequence

from mppsim.columns.types import (
    BOOLEAN,
    DOUBLE,
    FLOAT_KINDS,
    INTEGER,
    TEXT,
    TIME_KINDS,
    Kind,
    SqlType,
)
from mppsim.errors import SqlError, SqlState
from mppsim.plan.casts import (
    NUMBERS,
    as_text,
    can_coerce,
    coerce,
    comparable,
    no_such_operator,
    require_comparable,
    unify,
)
from mppsim.plan.expressions import (
    Call,
    Constant,
    Expression,
    Parameter,
    calls_any,
    calls_in,
    has_more_parts,
    placeholder,
)
from mppsim.plan.signatures import SIGNATURES, Signature, best_signatures
from mppsim.values.literals import time_unit

Arguments = Sequence[Expression]

COMPARISONS = frozenset({"=", "<>", "<", "<=", ">", ">="})
ON_COORDINATOR = frozenset({"nextval", "setval", "currval", "sequence_state"})
VOLATILE = ON_COORDINATOR | frozenset(
    {"random", "clock_timestamp", "pg_sleep", "gen_random_uuid", "uuid_generate_v4", "uuidv4"}
    | {"set_config", "too_deep"}
    | {"gp_inject_fault", "gp_inject_fault_infinite", "gp_wait_until_triggered_fault"}
    | {name for name in SIGNATURES if name.startswith("anser_test_bench_")}
)

_WITH_EFFECT = VOLATILE - {"random", "clock_timestamp", "gen_random_uuid", "sequence_state"}

# Every other function returns NULL if any argument is NULL.
NOT_STRICT = frozenset(
    {"and", "or", "is_null", "not_distinct", "in", "case", "coalesce", "let"}
    | {"any_element", "array_item", "array_position", "array_remove", "json_key"}
    | {"greatest", "least", "concat", "concat_ws", "format", "set_config", "partition_remainder"}
)

_LIKES = frozenset({"~~", "!~~", "~~*", "!~~*"})
_MATCHES = _LIKES | {"~", "!~", "~*", "!~*"}
_CHECKING = {"format", "array_position", "array_remove", "json_key"}
_NEVER_FAILING = (NOT_STRICT - _CHECKING) | COMPARISONS | {
    "not", "||", "output", "length", "octet_length", "lower", "upper", "initcap", "reverse",
    "btrim", "ltrim", "rtrim", "left", "right", "strpos", "replace", "translate", "starts_with",
    "md5", "ascii", "sign", "ceil", "floor", "round", "trunc", "&", "|", "#", "random", "now",
    "within", "isfinite", "cardinality", "gen_random_uuid",
}  # fmt: skip
_SYNONYMS = {
    "!=": "<>", "@": "abs", "ceiling": "ceil", "mod": "%", "^": "power", "pow": "power",
    "|/": "sqrt", "||/": "cbrt", "log10": "log", "char_length": "length",
    "character_length": "length", "substr": "substring", "position": "strpos",
    "^@": "starts_with", "transaction_timestamp": "now", "current_timestamp": "now",
    "uuid_generate_v4": "gen_random_uuid", "uuidv4": "gen_random_uuid",
    "jsonb_typeof": "json_typeof", "jsonb_array_length": "json_array_length",
}  # fmt: skip
# The overloads that share no code with those for text or numbers, by their first argument.
_OWN_NAMES = {
    Kind.BYTEA: {
        "length": "bytea_length", "octet_length": "bytea_length", "substring": "bytea_substring",
        "md5": "bytea_md5", "||": "bytea_concat",
    },
    Kind.JSONB: {"-": "jsonb_delete", "||": "jsonb_concat"},
}  # fmt: skip
# A copy is open to every rewrite, and a `let` is not, so operands of the usual size are copied.
_LARGEST_COPIED = 32
_FIELD_SCALES = {"second": 6, "millisecond": 3, "epoch": 6}


def resolve_call(name: str, args: Arguments) -> Expression:
    """A call of the overload that PostgreSQL would choose, with its arguments cast."""
    function = _SYNONYMS.get(name, name)
    if function in COMPARISONS and len(args) == 2:
        return Call(function, comparable(args[0], args[1], function), BOOLEAN)
    if name in _POLYMORPHIC and _POLYMORPHIC[name][0] <= len(args) <= _POLYMORPHIC[name][1]:
        return _POLYMORPHIC[name][2](name, args)
    signature = _choose_signature(name, args)
    if len(args) == 1 and name == "+":
        return coerce(args[0], signature.result)
    typed = [_pass_as(arg, type) for arg, type in zip(args, signature.arguments, strict=True)]
    if function in ("octet_length", "bit_length") or (
        function in _MATCHES and not _ignores_padding(function, typed[-1])
    ):
        typed[0] = _output(typed[0]) if typed[0].type.kind is Kind.CHAR else typed[0]
    if signature.result.kind is Kind.NUMERIC:
        return Call(function, tuple(typed), SqlType(Kind.NUMERIC, None, _scale(function, typed)))
    if typed and typed[0].type.kind in _OWN_NAMES:
        function = _OWN_NAMES[typed[0].type.kind].get(function, function)
    return Call(function, tuple(typed), signature.result)


def is_volatile(expression: Expression) -> bool:
    """Whether two evaluations on the same row may differ."""
    return calls_any(expression, VOLATILE)


def needs_coordinator(expression: Expression) -> bool:
    return calls_any(expression, ON_COORDINATOR)


def has_effect(expression: Expression) -> bool:
    """Whether it must be evaluated even if nothing reads its value, like pg_sleep."""
    return calls_any(expression, _WITH_EFFECT)


def may_copy(operand: Expression) -> bool:
    """Copies of a volatile operand would differ; those of a large one double at each nesting."""
    return type(operand) is not Call or not (
        has_more_parts(operand, _LARGEST_COPIED) or is_volatile(operand)
    )


def computing_once(operands: Arguments, build: Callable[..., Expression]) -> Expression:
    """`build(*operands)`, for a `build` that uses some of them several times.

    If `build` calls this too, the inner body cannot read the outer operands.
    """
    values: list[Expression] = []
    args = list(operands)
    for position, operand in enumerate(operands):
        if not may_copy(operand):
            args[position] = placeholder(len(values), operand.type)
            values.append(operand)
    body = build(*args)
    return Call("let", (*values, body), body.type) if values else body


def can_fail(expression: Expression) -> bool:
    """Whether some row might raise an error, so that it must see only the rows it is meant for."""
    return not all(map(never_fails, calls_in(expression)))


def needs_guard(expression: Expression) -> bool:
    """Whether an operand of AND or OR must see only the rows that earlier ones leave open.

    The year of an infinite time is an error too. That is too rare for plans to allow for, but
    `isfinite(d) AND extract(year FROM d) = 2020` must work.
    """
    return can_fail(expression) or calls_any(expression, ("extract",))


def never_fails(call: Call) -> bool:
    function = call.function
    if function in _NEVER_FAILING:
        return True
    if not call.args:
        return False
    first, last = call.args[0], call.args[-1]
    if function == "cast":
        widens = can_coerce(first.type, call.type) and first.type.kind is not Kind.UNKNOWN
        return call.type.is_string or (
            widens and call.type.length is None and not call.type.modified_element
        )
    if function in ("+", "-", "*", "abs"):
        return call.type.scale is not None
    if function == "extract":
        unit = first.value if type(first) is Constant else None
        return unit in ("year", "quarter", "month", "day") and last.type.kind is not Kind.TIME
    if function == "substring" and len(call.args) == 2:
        return last.type.is_integer
    if type(last) is not Constant:
        return False
    if function in _LIKES:
        return not str(last.value).endswith("\\")
    if function == "/" and call.type.kind is Kind.NUMERIC:
        return isinstance(last.value, str) and float(last.value) >= 1
    return function in ("/", "%", "substring") and isinstance(last.value, int) and last.value > 0


def _choose_signature(name: str, args: Arguments) -> Signature:
    kinds = tuple([arg.type.kind for arg in args])
    is_operator = not name[0].isalpha() and 1 <= len(args) <= 2
    if is_operator and len(kinds) == 2:
        kinds = _operand_kinds(name, *kinds)
    signatures = best_signatures(name, kinds)
    if len(signatures) == 1:
        return signatures[0]
    if not signatures and is_operator:
        raise no_such_operator(name, args)
    raise no_such_function(name, args, is_ambiguous=bool(signatures))


def no_such_function(name: str, args: Arguments, is_ambiguous: bool = False) -> SqlError:
    call = f"function {name}({', '.join(arg.type.name for arg in args)})"
    advice = "You might need to add explicit type casts."
    if is_ambiguous:
        hint = f"Could not choose a best candidate function. {advice}"
        return SqlError(SqlState.AMBIGUOUS_FUNCTION, f"{call} is not unique", hint=hint)
    hint = f"No function matches the given name and argument types. {advice}"
    return SqlError(SqlState.UNDEFINED_FUNCTION, f"{call} does not exist", hint=hint)


def _operand_kinds(operator: str, left: Kind, right: Kind) -> tuple[Kind, ...]:
    """An untyped operand takes the other's type if that gives an exact match."""
    if left is not right and left in NUMBERS and right in NUMBERS and Kind.REAL in (left, right):
        return DOUBLE.kind, DOUBLE.kind
    if Kind.UNKNOWN in (left, right):
        known = SqlType(right if left is Kind.UNKNOWN else left)
        if any(each.arguments == (known, known) for each in SIGNATURES.get(operator, ())):
            return known.kind, known.kind
    return left, right


def _pass_as(arg: Expression, type: SqlType) -> Expression:
    if type.is_string:
        return as_text(arg)
    return arg if arg.type.is_integer and type.is_integer else coerce(arg, type)


def _scale(function: str, args: Arguments) -> int | None:
    """The scale of a numeric result, where it is the same for every row."""
    first, last = args[0], args[-1]
    if function == "extract":
        unit = time_unit(str(first.value)) if type(first) is Constant else "julian"
        if last.type.kind is Kind.DATE:
            return 0
        return None if unit == "julian" else _FIELD_SCALES.get(unit, 0)
    if function in ("round", "trunc") and len(args) == 2:
        digits = last.value if type(last) is Constant else None
        return max(digits, 0) if isinstance(digits, int) else None
    if function in ("round", "trunc", "ceil", "floor", "sign", "div", "factorial"):
        return 0
    if first.type.scale is None or last.type.scale is None:
        return None
    if function == "*":
        return first.type.scale + last.type.scale
    return max(first.type.scale, last.type.scale) if function in ("+", "-", "%", "abs") else None


def _ignores_padding(function: str, pattern: Expression) -> bool:
    """Whether a pattern matches a char(n) with its trailing blanks just as it does without."""
    text = str(pattern.value) if type(pattern) is Constant else ""
    is_open = text.endswith("%") and not text.rstrip("%").endswith((" ", "_", "\\"))
    return function in _LIKES and is_open


def _output(arg: Expression) -> Expression:
    """A value as the client would see it, which for boolean and char(n) is not its cast."""
    if arg.type.kind is Kind.BOOLEAN or (arg.type.kind is Kind.CHAR and arg.type.length):
        return Call("output", (arg,), TEXT)
    if arg.type.kind is not Kind.CHAR:
        return as_text(arg)
    # A char is held without its trailing blanks, so only a declared length can restore them.
    match arg:
        case Call("case" | "coalesce" | "let" as function, args):
            last = len(args) - 1
            step = {"case": 2, "coalesce": 1, "let": len(args)}[function]
            parts = [
                _output(part) if at == last or (at + 1) % step == 0 else part
                for at, part in enumerate(args)
            ]
            return Call(function, tuple(parts), TEXT)
        case Constant() | Parameter():
            return arg
    hint = "Cast the value to text, or to char with a length."
    message = "the trailing blanks of a char value of no declared length are not supported"
    raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message, hint=hint)


def _concatenation(name: str, args: Arguments) -> Expression:
    kinds = {arg.type.kind for arg in args} - {Kind.UNKNOWN}
    if len(kinds) == 1 and (kind := kinds.pop()) in _OWN_NAMES:
        type = SqlType(kind)
        return Call(_OWN_NAMES[kind][name], tuple(coerce(arg, type) for arg in args), type)
    if not any(arg.type.is_string for arg in args):
        raise no_such_operator(name, args)
    return Call(name, tuple(map(as_text, args)), TEXT)


def _of_outputs(name: str, args: Arguments) -> Expression:
    return Call(name, tuple(map(_output, args)), TEXT)


def _one_of(name: str, args: Arguments) -> Expression:
    typed, type = unify(args, name.upper())
    if name != "coalesce":
        require_comparable(type, name)
    return Call(name, tuple(typed), type)


def _nullif(name: str, args: Arguments) -> Expression:
    return computing_once(args[:1], lambda value: _null_if_equal(value, args[1]))


def _null_if_equal(*args: Expression) -> Expression:
    left, right = comparable(args[0], args[1])
    # Floats, and dates with timestamps, have an = for each pair of types, which casts neither.
    kinds = {args[0].type.kind, right.type.kind}
    value = args[0] if kinds <= FLOAT_KINDS or kinds <= TIME_KINDS else left
    if value.type.kind is Kind.VARCHAR or (value.type.is_string and right.type.kind is Kind.TEXT):
        value = coerce(value, TEXT)  # the type of the operand of the = that PostgreSQL picks
    test = Call("=", (left, right), BOOLEAN)
    return Call("case", (test, Constant(None, value.type), value), value.type)


def _count_nulls(name: str, args: Arguments) -> Expression:
    total: Expression = Constant(0, INTEGER)
    for arg in args:
        flag = Call("cast", (Call("is_null", (arg,), BOOLEAN),), INTEGER)
        total = Call("+", (total, flag), INTEGER)
    if name == "num_nulls":
        return total
    return Call("-", (Constant(len(args), INTEGER), total), INTEGER)


def _type_name(name: str, args: Arguments) -> Expression:
    return Constant(args[0].type.name, TEXT)


_MOST_ARGUMENTS = 100

# Functions of any type: the least and the most arguments, and what resolves a call.
_POLYMORPHIC: dict[str, tuple[int, int, Callable[[str, Arguments], Expression]]] = {
    "||": (2, 2, _concatenation),
    "concat": (1, _MOST_ARGUMENTS, _of_outputs),
    "concat_ws": (2, _MOST_ARGUMENTS, _of_outputs),
    "format": (1, _MOST_ARGUMENTS, _of_outputs),
    "coalesce": (1, 2**31, _one_of),
    "greatest": (1, 2**31, _one_of),
    "least": (1, 2**31, _one_of),
    "nullif": (2, 2, _nullif),
    "num_nulls": (1, _MOST_ARGUMENTS, _count_nulls),
    "num_nonnulls": (1, _MOST_ARGUMENTS, _count_nulls),
    "pg_typeof": (1, 1, _type_name),
}
