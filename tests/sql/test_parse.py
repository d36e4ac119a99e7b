import pytest

from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import Policy
from mppsim.sql.parse import parse


def failure(text):
    with pytest.raises(SqlError) as caught:
        parse(text)
    return caught.value


def test_each_statement_has_its_own_text_and_clauses():
    first, second, third = parse(
        "CREATE TABLE é (a int) DISTRIBUTED RANDOMLY;; SELECT ';' ;"
        'CREATE TABLE t (a int, "B" int) distributed /* ; */ by (A, "B")'
    )
    assert first.text == "CREATE TABLE é (a int) DISTRIBUTED RANDOMLY"
    assert first.clauses.policy is Policy.RANDOM
    assert (second.text, second.clauses.policy) == ("SELECT ';'", None)
    assert [name for name, _ in third.clauses.key] == ["a", "B"]


def test_comments_alone_are_no_statement():
    assert parse(" -- nothing\n/* at all */ ;") == []


@pytest.mark.parametrize(
    "marked",
    [
        "SELECT 'é' FROM a,^, b",
        "CREATE TABLE t (é int) DISTRIBUTED BY (é); SELECT 1 ^1",
        "CREATE TABLE t (a int) DISTRIBUTED BY (^)",
        "CREATE TABLE t (a int) DISTRIBUTED BY (a^",
        "CREATE TABLE t (a int) DISTRIBUTED BY ^a",
        "CREATE TABLE t (a int) DISTRIBUTED RANDOMLY ^DISTRIBUTED REPLICATED",
        "CREATE TABLE t (a int) PARTITION BY ^size (a) DISTRIBUTED RANDOMLY",
        "ALTER TABLE t SET DISTRIBUTED RANDOMLY ^now",
        "SELECT * FROM t x ^DISTRIBUTED RANDOMLY",
    ],
)
def test_syntax_error_points_at_the_fault(marked):
    error = failure(marked.replace("^", ""))
    assert (error.state, error.position) == (SqlState.SYNTAX_ERROR, marked.index("^") + 1)


def test_a_long_sum_is_within_protobufs_limit():
    assert len(parse("SELECT " + "+".join(["1"] * 1000))) == 1


@pytest.mark.parametrize(
    "link",
    ["+1", "::int", " UNION SELECT 1, 2", "+CASE WHEN a AND b THEN 1 END", "+t.and", "+f(1, 2)"],
)
def test_a_chain_that_would_crash_the_parser_is_refused(link):
    assert failure("SELECT 1" + link * 12_000).state is SqlState.STATEMENT_TOO_COMPLEX


@pytest.mark.parametrize("link", [", (1, 2)", " OR a = 1"])
def test_a_flat_list_may_be_long(link):
    assert len(parse("SELECT a" + link * 12_000)) == 1


def test_nul_does_not_cut_a_statement_short():
    assert failure("DELETE FROM t\0 WHERE a = 1").state is SqlState.CHARACTER_NOT_IN_REPERTOIRE
