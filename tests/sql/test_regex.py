"""A regular expression gives PostgreSQL's result. Only an unusual one's groups may be refused."""

from random import Random

import psycopg

from tests.generator.compare import connect

CALLS = [
    "substring(t FROM '{0}')",
    "regexp_substr(t, '{0}')",
    "regexp_count(t, '{0}')",
    "regexp_replace(t, '{0}', '<\\&>', 'g')",
    "regexp_replace(t, '{0}', '<\\1>')",
    "regexp_replace(t, '{0}', '\\\\')",
    "t ~ '{0}'",
]
TEXTS = [
    "",
    "a",
    "ab",
    "abc",
    "aab b",
    "ba-ab",
    "b cab",
    " a.5 1.25 ",
    "cat dogs",
    "abab",
    "<a>b</a>",
    "é ab 東0",
]
USUAL = [
    r"^\s+|\s+$", r"\d+\.\d+|\d+", "(cat|dog)s?", "<.*?>", r"\mab\M", "a(b)?", "(ab)+", "(a)|b",
    r"^https?://(?:www\.)?([^/]+)/.*$", "(.+)-(.*)", r"(\w{1,20}) ", "^ *",
]  # fmt: skip
UNUSUAL = [r"\s*", "[0-9]*", ".*", "^a|ab$", r"\.?0*$", "(?i)A|AB", "(.*?)-(.*)", "[^a]|é "]
UNUSUAL += ["a|ab", "a?(ab)?", "b*", r"\m", r".\M", "a.*?b.*", "(a|ab)(b?)", "(b*)?a"]


def generated(random, depth=2):
    def item():
        if depth and random.random() < 0.3:
            atom = f"({random.choice(['', '?:'])}{generated(random, depth - 1)})"
        else:
            atom = random.choice(["a", "a", "b", "b", "c", ".", "[ab]"])
        return atom + random.choice(["", "", "", "", "?", "*", "+", "+?", "{1,2}"])

    branches = range(random.choice([1, 1, 2]))
    return "|".join("".join(item() for _ in range(random.randint(1, 3))) for _ in branches)


def test_results_are_postgresqls_or_refused(cluster, postgres):
    random, rows = Random(0), ", ".join(f"('{text}')" for text in TEXTS)
    with connect(cluster().dsn) as ours:
        differing = []
        for pattern in USUAL + UNUSUAL + [generated(random) for _ in range(25)]:
            for call in CALLS:
                query = f"SELECT t, {call.format(pattern)} FROM (VALUES {rows}) v (t)"
                try:
                    actual = ours.execute(query).fetchall()
                except psycopg.errors.FeatureNotSupported:
                    reads_group = "\\1" in call or ("FROM" in call and "(" in pattern)
                    assert pattern in (r"\m", r".\M") or reads_group, query
                    assert pattern not in USUAL, query
                    continue
                if wrong := set(actual) - set(postgres.execute(query).fetchall()):
                    differing.append((pattern, call, wrong))
        assert not differing, "\n".join(map(str, differing))


def test_the_slower_matcher_takes_linear_time(cluster):
    """From every a, the second branch reads to the end of the text."""
    with connect(cluster().dsn) as ours:
        ours.execute("SET statement_timeout = '1min'")
        assert ours.execute("SELECT regexp_count(repeat('a', 50000), 'a|a*b')").fetchall() == [
            (50000,)
        ]
