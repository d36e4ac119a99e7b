"""Families of types that can be mixed in an expression, and literals of each."""

from random import Random

TYPES = {
    "int": ["smallint", "integer", "integer", "bigint"],
    "numeric": ["numeric(7,2)", "numeric(15,2)", "numeric(30,4)", "numeric"],
    "float": ["real", "double precision"],
    "text": ["text", "text", "varchar(12)", "char(10)"],
    "bool": ["boolean"],
    "date": ["date"],
    "time": ["time"],
    "timestamp": ["timestamp", "timestamptz"],
    "interval": ["interval"],
    "uuid": ["uuid"],
    "bytea": ["bytea"],
    "jsonb": ["jsonb"],
    "ints": ["integer[]"],
    "numerics": ["numeric[]"],
    "texts": ["text[]"],
}
_WEIGHTS = [12, 4, 2, 5, 2, 2, 0.5, 1, 0.7, 1, 0.7, 1.5, 1.5, 0.7, 1.5]

_WORDS = [
    "",
    "a",
    "A",
    "ab",
    "abc",
    "b",
    "b c",
    "ba",
    "zebra",
    "10",
    "7",
    "%",
    "é",
    "naïve",
    "long words",
]
_INTERVALS = [
    "0",
    "1 day",
    "24 hours",
    "-3 days",
    "1 mon",
    "1 year 2 mons",
    "90 minutes",
    "0.5 sec",
]
# Each # is a number, which may be spelled in several ways.
_DOCUMENTS = [
    "#", '{"a": #}', "[#, 2]", '{"s": "é\\"", "a": [#]}', '"b c"', "[]", "null", "true", "{}",
    '{"bb": {"a": #}, "a": null, "s": "a"}', '["a", {"a": #}, [#]]',
]  # fmt: skip
_ELEMENTS = {"ints": "int", "numerics": "numeric", "texts": "text"}


def any_family(random: Random) -> str:
    return random.choices(list(TYPES), _WEIGHTS)[0]


def value(random: Random, family: str, spread: int = 8) -> str:
    """The text of a value. There are about `spread` of them, so that joins find partners."""
    number = random.randrange(spread) - 1
    match family:
        case "int":
            return str(number)
        case "numeric":
            return random.choice([str(number), f"{number}.0", f"{number}.5", f"{number}.07"])
        case "float":
            # Quarters are exact, so the order in which they are added makes no difference.
            return str(number + random.choice([0, 0, 0.25, 0.5]))
        case "text":
            return _WORDS[number] if number < len(_WORDS) else f"w{number}"
        case "bool":
            return random.choice(["true", "false"])
        case "date":
            return f"{1999 + number // 24}-{number % 12 + 1:02}-{random.choice([1, 28]):02}"
        case "time":
            return f"{number % 24:02}:{random.choice(['00:00', '30:15.25'])}"
        case "timestamp":
            return f"{value(random, 'date', spread)} {random.choice(['00:00', '13:45:10.5'])}"
        case "uuid":
            return f"{number * 0x3D % 256:02X}000000-0000-4000-8000-{number % 3:012}"
        case "bytea":
            return "\\x" + f"{number * 0x55 % 256:02x}00ff"[: number % 4 * 2]
        case "jsonb":
            spelled = random.choice(["{}", "{}", "{}.0"]).format(number // 4 * 9)
            return _DOCUMENTS[number % len(_DOCUMENTS)].replace("#", spelled)
        case "ints" | "numerics" | "texts":
            items = [f'"{value(random, _ELEMENTS[family], spread)}"' for _ in range(number % 3)]
            return "{" + ",".join(items + ["NULL"] * (number % 5 == 4)) + "}"
    return _INTERVALS[number % len(_INTERVALS)]


def literal(random: Random, family: str) -> str:
    text = value(random, family, 16 if family == "text" else 8)
    if family in ("int", "bool"):
        return f"({text})" if text.startswith("-") else text
    return f"'{text}'::{'text' if family == 'text' else TYPES[family][-1]}"
