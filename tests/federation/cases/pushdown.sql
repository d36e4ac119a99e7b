-- Each case: the sources that must run all of it as one query, then the query.
-- In the others some of it must stay local. Tables with "r." are attached.

-- postgres mariadb duckdb sqlserver: a join under an aggregate
SELECT c.tier, sum(o.amount), count(*), sum(o.quantity)
FROM r.orders o JOIN r.customers c ON o.customer = c.id GROUP BY c.tier

-- postgres mariadb duckdb: text groups by its bytes, not by case or without trailing blanks
SELECT status, count(*) FROM r.orders GROUP BY status

-- postgres mariadb duckdb: and is equal by its bytes
SELECT count(*) FROM r.orders WHERE status = 'paid' OR status LIKE 'o%'

-- postgres mariadb duckdb: and sorts by its bytes
SELECT min(status), max(status), count(*) FILTER (WHERE status < 'a') FROM r.orders

-- postgres mariadb duckdb: a top-N by text
SELECT id, status FROM r.orders ORDER BY status DESC NULLS LAST, id LIMIT 3

-- postgres mariadb duckdb sqlserver: NULL sorts last
SELECT id, quantity FROM r.orders ORDER BY quantity, id LIMIT 4

-- postgres mariadb duckdb sqlserver: and first when descending
SELECT id, quantity FROM r.orders ORDER BY quantity DESC, id LIMIT 4 OFFSET 1

-- postgres mariadb duckdb sqlserver: integer division truncates towards zero
SELECT quantity / 2, quantity % 2, count(*) FROM r.orders GROUP BY 1, 2

-- postgres mariadb duckdb sqlserver: a semi join
SELECT id FROM r.customers c WHERE EXISTS (SELECT FROM r.orders WHERE customer = c.id AND id < 9)

-- postgres mariadb duckdb sqlserver: an anti join
SELECT id FROM r.customers c WHERE NOT EXISTS (SELECT FROM r.orders WHERE customer = c.id)

-- postgres mariadb duckdb sqlserver: DISTINCT
SELECT DISTINCT customer FROM r.orders

-- postgres mariadb duckdb sqlserver: UNION ALL
SELECT customer FROM r.orders UNION ALL SELECT id FROM r.customers

-- postgres mariadb duckdb sqlserver: a window
SELECT id, total FROM (
    SELECT id, rank() OVER w AS place, sum(quantity) OVER w AS total FROM r.orders
    WINDOW w AS (PARTITION BY customer ORDER BY quantity, id)
) ranked WHERE place = 2

-- postgres mariadb duckdb sqlserver: a scalar subquery
SELECT id FROM r.orders WHERE amount = (SELECT max(amount) FROM r.orders)

-- postgres mariadb duckdb sqlserver: LATERAL
SELECT sum(n) FROM r.customers c, LATERAL (SELECT count(*) AS n FROM r.orders WHERE customer = c.id) l

-- postgres duckdb sqlserver: FULL JOIN
SELECT count(*) FROM r.customers c FULL JOIN r.orders o ON o.id = c.id

-- postgres mariadb duckdb: quotes and backslashes stay text
SELECT count(*) FROM r.orders WHERE status IN ('it''s \', '%s'') --')

-- postgres: only it reports an overflow as we do
SELECT sum(quantity * customer) FROM r.orders

-- : a divisor may be zero
SELECT count(*) FROM r.orders WHERE quantity <> 0 AND id / quantity > 3

-- : case depends on the locale
SELECT count(*) FROM r.orders WHERE upper(status) = 'PAID'

-- : more rows would move
SELECT a.id, b.id FROM r.customers a, r.customers b
