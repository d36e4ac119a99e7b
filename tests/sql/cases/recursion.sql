CREATE TABLE part (id integer, whole integer, name text);
INSERT INTO part SELECT i, nullif(i / 2, 0), 'p' || i FROM generate_series(1, 40) i;
CREATE TABLE road (a integer, b integer);
INSERT INTO road VALUES (1, 2), (2, 3), (3, 1), (3, 4), (4, NULL), (7, 8), (1, 2);
WITH RECURSIVE s AS (SELECT 1) SELECT * FROM s;
WITH RECURSIVE s AS (SELECT 1 UNION SELECT 1.5), u AS (SELECT * FROM s) SELECT * FROM u;
WITH RECURSIVE s (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM s WHERE n < 20) SELECT sum(n) FROM s;
WITH RECURSIVE s (n) AS (SELECT 1 WHERE false UNION ALL SELECT n FROM s) SELECT * FROM s;
-- A condition that no early level meets does not end the search.
WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 7) SELECT n FROM s WHERE n = 6;
WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 7) SELECT count(*) FROM s;
WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 7)
SELECT a, b FROM road JOIN s ON n = a WHERE a > 5;
WITH RECURSIVE s (x) AS (SELECT 1.0 UNION ALL SELECT x * 1.5 FROM s WHERE x < 5) SELECT x FROM s;
WITH RECURSIVE below AS (
    SELECT id, name AS path, 0 AS depth FROM part WHERE whole IS NULL
    UNION ALL SELECT p.id, path || '/' || name, depth + 1 FROM part p JOIN below b ON p.whole = b.id
) SELECT * FROM below ORDER BY path;
-- UNION ends at a cycle, and takes NULLs as equal.
WITH RECURSIVE reach (town) AS (VALUES (1), (1) UNION SELECT b FROM road, reach WHERE a = town)
SELECT * FROM reach;
SELECT id, (
    WITH RECURSIVE above (id) AS (
        SELECT p.whole UNION ALL SELECT q.whole FROM part q JOIN above USING (id)
    ) SELECT count(id) FROM above
) FROM part p;
CREATE VIEW countdown AS
WITH RECURSIVE c (n) AS (SELECT 5 UNION ALL SELECT n - 1 FROM c WHERE n > 0) SELECT * FROM c;
CREATE TABLE counted AS SELECT * FROM countdown;
BEGIN;
INSERT INTO counted SELECT n + 10 FROM countdown;
DECLARE down CURSOR FOR SELECT * FROM countdown ORDER BY n;
FETCH 4 FROM down;
COMMIT;
SELECT * FROM counted;
WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 0.5 FROM s WHERE n < 3) SELECT * FROM s;
WITH RECURSIVE s (n) AS (SELECT n FROM s UNION ALL SELECT 1) SELECT * FROM s;
WITH RECURSIVE s (n) AS (SELECT n FROM s) SELECT * FROM s;
WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT a.n FROM s a, s b) SELECT * FROM s;
WITH RECURSIVE s (n) AS (SELECT 3 UNION ALL SELECT n - 1 + 0 / n FROM s) SELECT * FROM s;
DROP VIEW countdown;
DROP TABLE part, road, counted;
