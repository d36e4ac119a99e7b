-- A condition was pushed into a share that runs before the parameter in it is set.
SELECT id FROM a WHERE (SELECT count(*) FROM b WHERE b.k < a.k) > 0 AND 7 <> ALL (SELECT k FROM r WHERE id < 4);

-- Grouping sets made a column under an id that was in use, which sent the estimator in a circle.
SET enable_eager_aggregate = 'force';
SELECT sum(DISTINCT b.n), grouping(b.k, a.f) FROM a LEFT JOIN b USING (id) GROUP BY GROUPING SETS ((b.k, a.f), a.f, ());

-- NULLIF has the type of the operand of its =.
SELECT nullif(b.s, a.s), nullif(b.s, b.s), nullif(b.s, a.c), nullif(a.c, a.s), nullif(a.c, b.s) FROM a JOIN b USING (id);
