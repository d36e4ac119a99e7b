-- A condition was pushed into a share that runs before the parameter in it is set.
SELECT id FROM a WHERE (SELECT count(*) FROM b WHERE b.k < a.k) > 0 AND 7 <> ALL (SELECT k FROM r WHERE id < 4);
