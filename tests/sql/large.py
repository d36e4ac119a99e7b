"""Statements of a given size that are nested, chained or long. Each returns one row."""

TABLES = "CREATE TABLE t AS SELECT n, n % 7 AS k, 'w' || n % 5 AS w FROM generate_series(1, 50) n"


def nested(template, seed):
    def statement(size):
        before, after = template.split("@")
        expression = before * size + seed + after * size
        return f"SELECT count(x), count(DISTINCT x) FROM (SELECT {expression} AS x FROM t) s"

    return statement


def subqueries(template, top="SELECT count(*), sum(n) FROM (@) s WHERE n > 2"):
    def statement(size):
        before, after = template.split("@")
        return top.replace("@", before * size + "SELECT n, k FROM t" + after * size)

    return statement


def with_chain(link, how=""):
    def statement(size):
        links = [f"c{i + 1} AS {how} ({link.replace('@', f'c{i}')})" for i in range(size)]
        return f"WITH c0 AS (TABLE t), {', '.join(links)} SELECT count(*) FROM c{size} WHERE n > 2"

    return statement


def view_chain(link):
    def statement(size):
        links = [f"CREATE VIEW v{i + 1} AS {link.replace('@', f'v{i}')};" for i in range(size)]
        return f"CREATE VIEW v0 AS TABLE t; {' '.join(links)} SELECT count(*) FROM v{size}"

    return statement


def listed(template, item, separator):
    return lambda size: template.replace("@", separator.join(map(item.format, range(size))))


# Were an operand or a query copied, these would double with each level.
DOUBLING = {
    "nullif": nested("nullif(@, 5)", "n"),
    "nullif of text": nested("nullif(@, 'w1')", "w"),
    "nullif of a constant": nested("nullif(@, 5)", "4"),
    "simple case": nested("CASE @ WHEN 1 THEN 2 WHEN 2 THEN 3 ELSE k END", "n"),
    "between": nested("(@ BETWEEN 1 AND k)::int", "n"),
    "not between": nested("(@ NOT BETWEEN true AND (n > 9))", "(k > 2)"),
    "symmetric bound": nested("(k BETWEEN SYMMETRIC @ AND 3)::int", "n"),
    "in": nested("(@ IN (k, n, 1))::int", "n"),
    "row in": nested("((@, k) IN ((1, 2), (0, 3)))::int", "n"),
    "row order": nested("((@, n) < (k, 20))::int", "n"),
    "row between": nested("((k, n) BETWEEN (@, 9) AND (4, 4))::int", "n"),
    "any": nested("(@ = ANY (ARRAY[k, 1]))::int", "n"),
    "any of array": nested("(@ = ANY ('{1,2}'))::int", "n"),
    "array": nested("(ARRAY[@])[1]", "w"),
    "array length": nested("array_length(ARRAY[@], 1)", "n"),
    "array concatenation": lambda size: (
        f"SELECT cardinality(ARRAY[n]{' || ARRAY[k]' * size}) FROM t LIMIT 1"
    ),
    "projections": subqueries("SELECT (n + n) / 2 AS n, k FROM (@) s"),
    "filtered projections": subqueries("SELECT nullif(n, 5) AS n, k FROM (@) s WHERE n > 1"),
    "projections under a join": subqueries(
        "SELECT greatest(n, n - k) AS n, k FROM (@) s",
        "SELECT count(*) FROM (@) s JOIN t USING (n) WHERE t.k = 1",
    ),
    "projections in a subquery": subqueries(
        "SELECT greatest(n, n - k) AS n, k FROM (@) s",
        "SELECT count(*) FROM t WHERE EXISTS (SELECT 1 FROM (@) s WHERE s.n = t.n + 1)",
    ),
    "shared queries": with_chain("SELECT a.n, b.k FROM @ a JOIN @ b USING (n)"),
    "shifted shared queries": with_chain(
        "SELECT n + 1 AS n, k FROM @ UNION SELECT n - k, k FROM @"
    ),
}
# PostgreSQL copies these too.
DOUBLING_QUERIES = {
    "not materialized": with_chain("SELECT a.n FROM @ a JOIN @ b USING (n)", "NOT MATERIALIZED"),
    "nested with": subqueries("WITH c AS NOT MATERIALIZED (@) TABLE c"),
    "joined views": view_chain("SELECT a.n FROM @ a JOIN @ b USING (n)"),
    "united views": view_chain("SELECT n FROM @ UNION SELECT n FROM @"),
    "queried array": nested("(k = ANY ((SELECT ARRAY[@])::int[]))::int", "1"),
    "full joins": subqueries("SELECT t.n, t.k FROM (@) s FULL JOIN t ON (SELECT s.n = t.n)"),
}
LONG = {
    "union all": listed(
        "SELECT count(*), sum(x) FROM (@) s", "SELECT {0} AS x, 'a' AS y", " UNION ALL "
    ),
    "union all of scans": listed(
        "SELECT count(*) FROM (@) s", "SELECT n FROM t WHERE k = {0}", " UNION ALL "
    ),
    "union": listed("SELECT count(*) FROM (@) s", "SELECT {0} % 500", " UNION "),
    "except": listed("SELECT count(*) FROM (SELECT -1 EXCEPT @) s", "SELECT {0}", " EXCEPT "),
    "and": listed("SELECT count(*) FROM t WHERE @", "n + k <> {0} * 2", " AND "),
    "or": listed("SELECT count(*) FROM t WHERE @", "(n = {0} AND k < {0})", " OR "),
    "or of ranges": listed("SELECT count(*) FROM t WHERE @", "n BETWEEN {0} AND k + 9", " OR "),
    "sum": listed("SELECT sum(@) FROM t", "n", " + "),
    "concatenation": listed("SELECT max(length(@)) FROM t", "w", " || "),
    "case": listed("SELECT sum(CASE n @ END) FROM t", "WHEN {0} THEN k + {0}", " "),
    "values": listed("SELECT count(*), sum(a) FROM (VALUES @) v (a, b)", "({0}, 'x')", ", "),
    "in": listed("SELECT count(*) FROM t WHERE n IN (@)", "{0} * 3", ", "),
    "row in": listed("SELECT count(*) FROM t WHERE (n, k) IN (@)", "({0}, 1)", ", "),
    "coalesce": listed("SELECT sum(coalesce(@)) FROM t", "nullif(k, {0} % 2)", ", "),
}
