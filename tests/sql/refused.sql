WITH RECURSIVE s AS (SELECT * FROM u), u AS (SELECT 1) SELECT * FROM s; -- a WITH query that reads a later one
CREATE RECURSIVE VIEW s (n) AS SELECT 1; -- CREATE RECURSIVE VIEW
WITH s AS (DELETE FROM t) SELECT 1; -- data-modifying
INSERT INTO t VALUES (1) RETURNING a; -- RETURNING
DELETE FROM t RETURNING a; -- RETURNING
INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING; -- ON CONFLICT
MERGE INTO t USING t u ON true WHEN MATCHED THEN DELETE; -- MERGE
SELECT * FROM t FOR UPDATE; -- FOR UPDATE
SELECT * FROM t TABLESAMPLE SYSTEM (1); -- TABLESAMPLE
SELECT * FROM generate_series(1.5, 2) WITH ORDINALITY; -- WITH ORDINALITY
SELECT generate_series(1, 2), generate_series(1, 3); -- more than one set-returning
SELECT t FROM t; -- whole row
SELECT (1, 2); -- row value
SELECT b COLLATE "en_US" FROM t; -- en_US
SELECT (SELECT 1 LIMIT a) FROM t; -- outer query in LIMIT
CREATE TEMP TABLE u (a int) ON COMMIT DROP; -- ON COMMIT
ALTER TABLE t ADD COLUMN z int; -- ADD COLUMN
BEGIN ISOLATION LEVEL SERIALIZABLE; -- SERIALIZABLE
COPY t FROM PROGRAM 'true'; -- PROGRAM
EXPLAIN (FORMAT XML) SELECT 1; -- XML
CREATE VIEW v AS SELECT 'now'::timestamptz; -- now
CREATE TABLE u (d date DEFAULT 'today'); -- today
SELECT (WITH r AS (SELECT random() + a AS v) SELECT x.v - y.v FROM r x, r y) FROM t; -- volatile
SELECT * FROM t FULL JOIN t u ON (SELECT t.a + u.a > random()); -- volatile
SELECT c LIKE '%x' FROM (SELECT 'x'::char(2) UNION SELECT 'y'::char(3)) s (c); -- trailing blanks
SELECT '{{1},{2}}'::integer[] = '[0:1]={1,2}'; -- subscripts
SELECT '::1'::inet = '::1/128'; -- inet
SELECT a FROM (VALUES ('::1'::inet)) v (a) ORDER BY a; -- inet
SELECT max('(1,2)'::point); -- point
SELECT ARRAY['1 day'::interval] UNION SELECT '{24:00}'; -- interval[]
CREATE TABLE u (a int CHECK (a > (SELECT 1))); -- subquery
CREATE DATABASE other; -- CREATE DATABASE
CREATE RULE r AS ON SELECT TO t DO INSTEAD SELECT 1; -- ON SELECT
CREATE TABLE u AS SELECT NULL::int2vector; -- a column of type int2vector
