-- A condition was pushed into a share that runs before the parameter in it is set.
SELECT id FROM a WHERE (SELECT count(*) FROM b WHERE b.k < a.k) > 0 AND 7 <> ALL (SELECT k FROM r WHERE id < 4);

-- Grouping sets made a column under an id that was in use, which sent the estimator in a circle.
SET enable_eager_aggregate = 'force';
SELECT sum(DISTINCT b.n), grouping(b.k, a.f) FROM a LEFT JOIN b USING (id) GROUP BY GROUPING SETS ((b.k, a.f), a.f, ());

-- NULLIF has the type of the operand of its =.
SELECT nullif(b.s, a.s), nullif(b.s, b.s), nullif(b.s, a.c), nullif(a.c, a.s), nullif(a.c, b.s) FROM a JOIN b USING (id);

-- In a batch of one row, the divisor's upper bound was taken for its value.
SELECT 100 / k, 100 % k FROM b WHERE id = 3;

-- A subquery in the ON of a FULL JOIN may read both sides.
SELECT a.id, b.id FROM a FULL JOIN b ON a.k = b.k AND a.id > ANY (SELECT k FROM r WHERE r.id >= b.id);

-- A parameter's column kept the id that it had in the subquery, which confused the estimator.
WITH w AS (
    SELECT least((SELECT min(f) FROM b), 6.5) AS m, CASE WHEN k <> 0 THEN (SELECT max(id / a.k) FROM r) END AS q FROM a
)
SELECT one.m, count(*) FROM w one JOIN w other ON one.q <= other.q GROUP BY ROLLUP (one.m);

-- The correlated condition keeps away the row that would divide by zero.
SELECT (SELECT max(b.id) FROM b WHERE b.k = a.k AND 1 / (b.k - 9) = 0) FROM a;

-- So does EXCEPT.
SELECT * FROM (SELECT k FROM a EXCEPT SELECT 0) kept WHERE 6 / k > 1;

-- A volatile subquery is drawn anew for outer rows with equal values.
SELECT count(DISTINCT (SELECT random() FROM r WHERE r.id = a.k)) FROM a;

-- Dates and timestamps are compared without a cast, so NULLIF keeps its first argument's type.
SELECT nullif(d, d::timestamp), nullif(d::timestamp, now()), nullif(d, now()), nullif(d::timestamptz, d) FROM b;

-- A comoment whose weight one input has taken over is still a comoment in the other.
SET enable_eager_aggregate = force;
SELECT covar_pop(b.k, b.id) FROM a JOIN r ON r.k = a.k JOIN r s ON s.k = r.k RIGHT JOIN b ON b.k = a.k;
