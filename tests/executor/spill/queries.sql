-- Each case names the nodes that must spill. `a` and `b` have a frequent key, 7, and NULL keys.

-- inner join: Hash Join
SELECT count(*), sum(a.id), sum(b.id), max(b.t) FROM a JOIN b ON a.u = b.u;

-- computed, text and numeric keys: Hash Join
SELECT count(*), sum(a.id - b.id) FROM a JOIN b ON a.t || '!' = b.t || '!' AND a.n = b.n + 0.000;

-- outer join: Hash (Left|Right) Join
SELECT count(*), count(b.id), sum(b.id), min(b.t) FROM a LEFT JOIN b ON a.u = b.k AND a.id > b.id;

-- full join: Hash Full Join
SELECT count(*), count(a.id), count(b.id), sum(a.id), sum(b.id), min(a.t), max(b.t)
FROM a FULL JOIN b ON a.u = b.k;

-- semi join: Hash .*Semi Join
SELECT count(*), sum(id) FROM a WHERE EXISTS (SELECT FROM b WHERE b.k = a.u AND b.id < a.id);

-- anti join: Hash .*Anti Join
SELECT count(*), sum(id) FROM a WHERE NOT EXISTS (SELECT FROM b WHERE b.k = a.u AND b.id < a.id);

-- mark join: Hash Mark Join
SELECT count(*), sum(id) FROM a WHERE id % 10 = 0 OR EXISTS (SELECT FROM b WHERE b.k = a.u);

-- scalar subquery: Hash Left Join
SELECT sum((SELECT b.id FROM b WHERE b.u = a.k)) FROM a;

-- join without keys: Nested Loop
SELECT count(*), sum(x.id - y.id) FROM (SELECT id FROM a WHERE id % 200 = 0) x
JOIN (SELECT id FROM b WHERE id % 200 = 1) y ON (x.id + y.id) % 7 = 0;

-- plain aggregates: HashAggregate
SELECT k, count(*), count(n), sum(id), sum(n), sum(n * 1e30), min(t), max(t), min(n), max(id),
       bool_and(id % 3 > 0), bool_or(id % 5 = 0), bit_and(id), bit_or(id),
       sum(id * interval '1 second'), sum(id::float8), sum(id) FILTER (WHERE id > 200000)
FROM a GROUP BY k ORDER BY k OFFSET 60000;

-- moments: HashAggregate
SELECT count(*), round(sum(v)::numeric / 1e9), round(sum(c)::numeric / 1e9), round(sum(m), 2)
FROM (SELECT var_pop(id::float8) v, covar_pop(id, u) c, avg(id) m FROM a GROUP BY k) g;

-- groups by text and numeric: HashAggregate
SELECT count(*), sum(c * c), sum(n * c), max(t) FROM (SELECT t, n, count(*) c FROM a GROUP BY 1, 2) g;

-- distinct: HashAggregate
SELECT count(DISTINCT t), count(DISTINCT k) FROM a;

-- ordered aggregates: HashAggregate
SELECT k, md5(string_agg(t, ',' ORDER BY id DESC)), percentile_disc(0.3) WITHIN GROUP (ORDER BY n),
       percentile_cont(0.5) WITHIN GROUP (ORDER BY id), mode() WITHIN GROUP (ORDER BY id % 4)
FROM a GROUP BY k ORDER BY k NULLS FIRST LIMIT 3000;

-- sort: Sort
SELECT id, t FROM a ORDER BY k DESC NULLS LAST, t, n NULLS FIRST, id;

-- sort with a large limit: Sort
SELECT id FROM a ORDER BY t DESC, id LIMIT 5000 OFFSET 150000;

-- windows: WindowAgg
SELECT sum(r * id), sum(s), max(l), sum(c) FROM (
  SELECT id, rank() OVER w r, sum(n) OVER (w ROWS 2 PRECEDING) s, lag(t) OVER w l,
         count(*) OVER (PARTITION BY k) c
  FROM a WINDOW w AS (PARTITION BY k ORDER BY id)) x;

-- shared CTE: Share
WITH c AS MATERIALIZED (SELECT id, t FROM a WHERE id % 3 > 0)
SELECT count(*), min(t) FROM c WHERE id % 2 = 0 UNION ALL SELECT sum(id), max(t) FROM c ORDER BY 1;

-- a window without partitions: Window
SELECT count(*), sum(r * (id % 5)), sum(s * (id % 3)), sum(length(l) * (id % 7)), sum(c), max(top)
FROM (
  SELECT id, rank() OVER (ORDER BY k) r, sum(n) OVER (ORDER BY k RANGE 400 PRECEDING) s,
         lag(t || '!', 5) OVER (ORDER BY k, id) l, count(*) OVER () c, max(t) OVER () top
  FROM a WHERE id < 100000) w;

-- strings over a moving frame: Window
SELECT count(s), sum(ascii(md5(s)) * (id % 5))
FROM (
  SELECT id, string_agg(t, '-' || n) OVER (PARTITION BY id < 100 ORDER BY u ROWS 2 PRECEDING) s
  FROM b) w;

-- one ordered group: Aggregate
SELECT md5(string_agg(t || id, ',' ORDER BY k DESC, id)), md5(array_agg(k ORDER BY u)::text),
       percentile_cont(0.375) WITHIN GROUP (ORDER BY u), mode() WITHIN GROUP (ORDER BY n DESC),
       percentile_disc(0.9) WITHIN GROUP (ORDER BY k DESC) FILTER (WHERE id > 9), sum(n),
       length(string_agg((1 / (id / 20000))::text, '') FILTER (WHERE id >= 20000)),
       percentile_disc(NULL::float8) WITHIN GROUP (ORDER BY u)
FROM b;

-- a large ordered group among small ones: Aggregate
SELECT CASE WHEN id % 10 = 0 THEN id % 70 END g, md5(string_agg(t, n::text ORDER BY u)), count(*),
       percentile_disc(0.5) WITHIN GROUP (ORDER BY u), mode() WITHIN GROUP (ORDER BY k)
FROM b GROUP BY 1 ORDER BY 1;

-- a sort of a few long strings among short ones: Sort
SELECT id, md5(s) FROM (
  SELECT id, repeat(t, CASE WHEN id % 100 = 0 THEN 5000 ELSE 1 END) s FROM b WHERE id < 20000
  ORDER BY id % 100, id LIMIT 3000) sorted ORDER BY id;
