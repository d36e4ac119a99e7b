CREATE TABLE a (id int, k int, v int) DISTRIBUTED BY (id);
CREATE TABLE b (id int, k int, v int) DISTRIBUTED BY (k);
CREATE TABLE c (id int, k bigint, v int) DISTRIBUTED RANDOMLY;
CREATE TABLE r (id int, k int, v int) DISTRIBUTED REPLICATED;
CREATE TABLE few (id int, k int, v int) DISTRIBUTED BY (k);
INSERT INTO a SELECT g, nullif(g % 13, 12), g % 4 FROM generate_series(1, 90) g;
INSERT INTO b SELECT g, nullif(g % 17, 3), g % 3 FROM generate_series(1, 60) g;
INSERT INTO c SELECT g, nullif(g * 7 % 23, 5), g % 5 FROM generate_series(1, 40) g;
INSERT INTO r SELECT g, nullif(g % 11, 0), g % 2 FROM generate_series(1, 20) g;
INSERT INTO few VALUES (1, 2, 1), (2, 7, 0), (3, NULL, 1), (4, -1, 2), (5, 9, 1);

-- case: a replicated build side that one segment's filter thinned would filter for the others too
-- set: join_collapse_limit = 1
SELECT x.k, x.n, r.id FROM (SELECT k, v, count(DISTINCT id) AS n FROM a GROUP BY k, v) x
JOIN r ON r.v = x.v % 2 AND r.k = x.k JOIN few f ON f.k = r.k;

-- case: a filter from the nullable side must not reach the preserved one
SELECT a.id, f.id, b.id FROM a LEFT JOIN few f ON f.k = a.k JOIN b ON b.id = a.id;

-- case: nor pass through a full join
SELECT a.id, b.id, f.id FROM a FULL JOIN b ON b.id = a.id JOIN few f ON f.k = coalesce(b.k, -1);

-- case: a padded row's key is in no scan
SELECT a.id, c.id FROM (a LEFT JOIN few f ON f.k = a.k) JOIN c ON c.k = coalesce(f.v, 4);

-- case: a union's keys are in no one scan
SELECT u.k, a.id, b.id FROM (SELECT k FROM few UNION ALL SELECT k FROM r) u
JOIN a ON a.k = u.k JOIN b ON b.id = a.id;

-- case: NULLs match through a grouping and a second join
SELECT g.k, g.n, r.id FROM (SELECT k, count(*) AS n FROM a GROUP BY k) g
JOIN few f ON f.k IS NOT DISTINCT FROM g.k JOIN r ON r.k IS NOT DISTINCT FROM g.k;

-- case: a filter on an aggregate's result stays above it
SELECT g.k, f.id FROM (SELECT k, min(v) AS v FROM a GROUP BY k) g JOIN few f ON f.v = g.v + 1
JOIN r ON r.id = f.id;

-- case: a subtotal needs the rows of every key
SELECT g.k, g.n FROM (SELECT k, count(*) AS n FROM a GROUP BY ROLLUP (k)) g
JOIN few f ON f.k IS NOT DISTINCT FROM g.k JOIN r ON r.id = f.id;

-- case: top rows are chosen before any filter
SELECT t.id, f.id FROM (SELECT id, k FROM a ORDER BY id LIMIT 10) t JOIN few f ON f.k = t.k
JOIN b ON b.k = t.k;

-- case: a window sees the rows of other keys
SELECT w.id, w.n FROM (SELECT id, k, count(*) OVER (PARTITION BY v) AS n FROM a) w
JOIN few f ON f.k = w.k JOIN r ON r.k = f.k;

-- case: a key that can fail is not computed for rows that a lower join removes
-- set: join_collapse_limit = 1
SELECT a.id, c.id FROM (a JOIN few f ON f.v = a.v AND f.v > 0) JOIN c ON c.k = 6 / a.v;

-- case: an anti join's rows must not come back to an expression that they would make fail
SELECT s.q, f.id FROM (
  SELECT k, 12 / (k - 4) AS q FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.v = 1) OFFSET 0
) s JOIN few f ON f.k = s.k;

-- case: an anti join's inner side does not filter its outer one
SELECT a.id FROM a JOIN b ON b.id = a.id WHERE NOT EXISTS (SELECT 1 FROM few f WHERE f.k = a.k);

-- case: nor does a subquery whose answer is only one arm of an OR
SELECT a.id FROM a JOIN b ON b.id = a.id WHERE a.v = 0 OR a.k IN (SELECT k FROM few);

-- case: NOT IN keeps its NULL under transfer
SELECT a.id FROM a JOIN few f ON f.k = a.k WHERE a.k NOT IN (SELECT k FROM c WHERE v = 4);

-- case: two columns of one table in one class of keys
SELECT a.id, b.id, c.id FROM a, b, c WHERE a.k = b.k AND b.k = c.k AND c.k = a.v;

-- case: a cycle with a composite edge
SELECT a.id, b.id, c.id FROM a, b, c, r
WHERE a.k = b.k AND a.v = b.v AND b.id = c.id AND c.v = r.v AND r.id = a.id;

-- case: a join on the coordinator filters the segments
SELECT t.k, a.id, b.id FROM (SELECT k FROM few ORDER BY id LIMIT 2) t
JOIN (SELECT k, min(id) AS id FROM a GROUP BY k) a ON a.k = t.k JOIN b ON b.id = a.id;

-- case: a join of replicated tables runs on one segment
SELECT x.id, y.id, z.id FROM r x JOIN r y ON y.k = x.id JOIN r z ON z.k = y.id WHERE z.v = 1;

-- case: a replicated table is preserved once
SELECT r.id, f.id FROM r LEFT JOIN few f ON f.k = r.k;

-- case: early groups count once for each partner
SELECT b.v, count(*), sum(a.v), min(a.id), count(a.k) FROM a JOIN b ON b.k = a.k GROUP BY b.v;

-- case: a padded row counts for count(*) alone
SELECT f.id, count(*), count(a.v), sum(a.v), max(a.id) FROM few f LEFT JOIN a ON a.k = f.k GROUP BY f.id;

-- case: early groups keep the columns that the join's condition reads
SELECT f.id, sum(a.id) FROM few f JOIN a ON a.k = f.k AND a.v > f.v GROUP BY f.id;

-- case: an empty join still counts zero
SELECT count(*), sum(a.v) FROM a JOIN few f ON f.k = a.k AND f.id > 5;

-- case: a key is not computed ahead of the condition that keeps it from failing
SELECT a.id, f.id FROM a JOIN few f ON f.k = 6 / a.v WHERE a.v <> 0 AND a.id::text || 'x' LIKE '%x';

-- case: a CTE keeps the rows that any of its readers wants
WITH w AS (SELECT k, v, sum(id) AS s FROM a GROUP BY k, v)
SELECT x.s, y.s FROM w x JOIN few f ON f.k = x.k JOIN w y ON y.v = x.v JOIN r ON r.id + 1 = y.k
WHERE f.v = 1 AND r.v = 0 UNION ALL SELECT z.s, b.id FROM b LEFT JOIN w z ON z.k = b.k WHERE b.id < 3;

-- case: readers that are joined by different columns of a CTE
WITH w AS (SELECT id, k FROM a)
SELECT x.id FROM w x JOIN few f ON f.k = x.k UNION ALL SELECT y.id FROM w y JOIN few g ON g.k = y.id;

-- case: a reader's table has a condition that is known only after the CTE has run
WITH w AS (SELECT id, k FROM a)
SELECT x.id FROM w x JOIN b ON b.k = x.k
WHERE b.id > (SELECT max(y.id) - 35 FROM w y JOIN few f ON f.k = y.k);

-- case: a reader wants a CTE's NULL keys
WITH w AS (SELECT id, k FROM a)
SELECT x.id FROM w x JOIN few f ON f.k IS NOT DISTINCT FROM x.k
UNION ALL SELECT y.id FROM w y JOIN few g ON g.k = y.k;
