-- Each call of random() is drawn as often as the query says: no more and no less.
CREATE TABLE many AS SELECT g AS n, g % 3 AS k FROM generate_series(1, 300) g;
WITH d AS NOT MATERIALIZED (SELECT n, random() v FROM many) SELECT count(*) FROM d a JOIN d b USING (n, v);
WITH d AS (SELECT random() v), e AS NOT MATERIALIZED (TABLE d) SELECT count(*) FROM e a JOIN e b USING (v);
WITH d AS NOT MATERIALIZED (SELECT (SELECT random()) v) SELECT count(*) FROM d a JOIN d b USING (v);
WITH d AS (SELECT random() v) SELECT count(DISTINCT (SELECT v + 0 * n FROM d)) FROM many;
WITH d AS (SELECT n, random() v FROM many UNION ALL SELECT -n, random() FROM many) SELECT count(*) FROM d a, d b WHERE a.n = b.n AND a.v = b.v AND a.n > 0;
SELECT count(DISTINCT (WITH d AS (SELECT random() + 0 * a.k v), e AS (TABLE d) TABLE e)) FROM many a;
CREATE VIEW drawn AS SELECT n, k, random() v, floor(random() * 2)::int coin FROM many;
SELECT count(*) FROM drawn a JOIN drawn b USING (n, v);
SELECT count(*) FROM drawn WHERE v = v AND coin IN (coin, 7) AND (coin = 0 OR coin = 1);
SELECT count(*) FROM (SELECT coin FROM drawn WHERE coin = 1) s WHERE coin + 0 = 0;
SELECT count(DISTINCT v) FROM many a, LATERAL (SELECT random() + 0 * a.k v) s;
SELECT count(DISTINCT v) FROM many a, (SELECT random() v) s;
SELECT count(DISTINCT v) FROM many a, LATERAL (SELECT v FROM drawn WHERE n = 1) s;
SELECT count(DISTINCT (SELECT random())) FROM many;
SELECT count(DISTINCT (SELECT (SELECT random()) + 0 * a.n)) FROM many a;
SELECT count(DISTINCT (SELECT v FROM (SELECT random() v) q WHERE a.n > 0)) FROM many a;
SELECT count(DISTINCT CASE WHEN k > 0 THEN (SELECT 1 / (random() + 1)) END) FROM many;
SELECT count(DISTINCT (SELECT 0 * a.n + (SELECT 1 / (random() + 1)))) FROM many a;
SELECT count(DISTINCT (SELECT max(random()) FROM many b WHERE b.k = a.k)) FROM many a;
SELECT count(*) FROM many WHERE floor(random() * 2) IN (0, 1);
SELECT count(*) FROM many WHERE floor(random() * 2) = ANY (ARRAY[0, 1]);
SELECT count(*) FROM many WHERE floor(random() * 2) = ANY ('{0,1}');
SELECT count(*) FROM many WHERE floor(random() * 2) IN (SELECT k FROM many);
SELECT count(*) FROM many WHERE floor(random() * 2) NOT IN (0, 1);
SELECT count(*) FROM many WHERE (floor(random() * 2), 0) < (1, 1);
SELECT count(*) FROM many WHERE nullif(floor(random() * 2), 1) = 1;
SELECT count(*) FROM many WHERE coalesce(nullif(floor(random() * 2), 1), 0) = 0;
SELECT count(DISTINCT x) FROM (SELECT CASE floor(random() * 2) WHEN 0 THEN 1 WHEN 1 THEN (SELECT 1) END IS NULL x FROM many) s;
SELECT count(*) FROM many WHERE (ARRAY[0] || floor(random() * 2)::int)[2] IN (0, 1);
SELECT count(*) FROM many WHERE array_length(CASE WHEN random() < 0.5 THEN '{}' ELSE '{1}'::int[] END, 1) = 0;
SELECT count(*) FROM many WHERE (1 = ANY (CASE WHEN random() < 0.5 THEN '{1}' ELSE '{2,1}'::int[] END)) IS NOT TRUE;
SELECT count(*) FROM (SELECT unnest(CASE WHEN random() < 0.5 THEN '{1}' ELSE '{2,1}'::int[] END) e FROM many) s WHERE e IS NULL;
-- Aggregates and window functions.
SELECT avg(CASE WHEN random() < 0.5 THEN 1 END), var_pop(CASE WHEN random() < 0.5 THEN 1 END), avg(1) FILTER (WHERE random() < 0.5) FROM many;
SELECT DISTINCT avg(CASE WHEN random() < 0.5 THEN 1 ELSE nullif(n, n * sign(n - 1)) END) OVER (ORDER BY n) FROM many;
SELECT sum(random()) = sum(random()), abs(corr(random(), random())) < 0.9, max(random()) = max(random()) FROM many;
SELECT DISTINCT sum(random()) OVER () = sum(random()) OVER () FROM many;
SELECT bool_and(s >= coalesce(p, 0)) FROM (SELECT s, lag(s) OVER () p FROM (SELECT sum(random()) s FROM many GROUP BY n ORDER BY sum(random()) LIMIT 300) o) w;
SELECT count(*) FROM (SELECT DISTINCT sum(random()) FROM many GROUP BY k ORDER BY sum(random())) s;
SELECT string_agg(DISTINCT floor(random() * 3)::text, '' ORDER BY floor(random() * 3)::text) FROM many;
SELECT count(DISTINCT s) FROM (SELECT round(sum(v)::numeric, 6) s FROM drawn GROUP BY GROUPING SETS ((), ())) r;
SELECT sum(c) FROM (SELECT count(*) c FROM many GROUP BY floor(random() * 3)) s;
SELECT count(*) FROM (SELECT floor(random() * 2) f FROM many GROUP BY 1) s;
-- What is not reached is not evaluated.
SELECT count(CASE WHEN k > 0 THEN nullif(floor(random() * 3)::int / k, 9) END) FROM many;
SELECT count(CASE WHEN k > 0 THEN (floor(random() * 3)::int / k) IN (SELECT k FROM many) END) FROM many;
SELECT sum(floor(random())::int / k) FILTER (WHERE k > 0) FROM many;
SELECT count(CASE WHEN random() < 2 THEN 1 ELSE (SELECT 1 / a.k) END) FROM many a;
SELECT count(coalesce(random(), (SELECT n FROM many))), count(random() < 2 OR (SELECT 1 / a.k) > 0) FROM many a;
-- A join's condition is drawn for each pair.
SELECT count(*) > 1 FROM (SELECT count(b.n) FROM many a LEFT JOIN many b ON nullif(floor(random() * 2), 0) = 1 GROUP BY a.n HAVING count(b.n) BETWEEN 1 AND 299) s;
-- A call with an effect is made even if nothing reads its value.
BEGIN;
SELECT count(*) FROM pg_sleep(0.2);
SELECT clock_timestamp() - now() > '0.2 s';
COMMIT;
DROP TABLE many CASCADE;
