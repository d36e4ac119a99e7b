-- Nothing is fitted to these queries: they show how well the prices predict. They run under the
-- server's own settings.

-- a star join
SELECT family, town, sum(price), count(*) FROM visits v, kinds k, members m
WHERE kind = k.id AND member = m.id AND k.u < 200 AND m.u < 300 AND seen < DATE '2022-06-01'
GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 20;

-- a chain of joins
SELECT family, avg(c.price * p.fee) FROM clicks c, pages p, kinds k
WHERE page = p.id AND p.kind = k.id AND k.u < 100 GROUP BY 1;

-- two large tables
SELECT tag, count(*), sum(c.price - v.weight) FROM visits v JOIN clicks c ON v.id = c.id
WHERE v.slot < 6 AND c.u < 700 GROUP BY 1;

-- arithmetic
SELECT slot, sum(fee * rate), avg(weight + price), min(seen) FROM visits WHERE v < 12 GROUP BY 1;

-- conditions
SELECT count(*), sum(weight) FROM visits
WHERE tag = 'tag 1' AND price BETWEEN 100 AND 300 OR tag = 'tag 2' AND rate > 0.2 OR note LIKE 'ff%';

-- a semi-join
SELECT town, count(*) FROM members m
WHERE EXISTS (SELECT 1 FROM clicks c WHERE c.member = m.id AND c.price > 950) GROUP BY 1;

-- an anti-join
SELECT count(*) FROM pages p
WHERE p.u < 500 AND NOT EXISTS (SELECT 1 FROM clicks c WHERE c.page = p.id AND c.u < 300);

-- an outer join
SELECT n, count(*) FROM (
    SELECT m.id, count(v.id) AS n FROM members m LEFT JOIN visits v ON member = m.id AND z < 400 GROUP BY 1
) g GROUP BY 1;

-- ranking
SELECT * FROM (
    SELECT kind, member, rank() OVER (PARTITION BY kind ORDER BY sum(price) DESC) AS place
    FROM clicks WHERE u < 100 GROUP BY 1, 2
) r WHERE place = 1 ORDER BY 1 LIMIT 50;

-- a shared subquery
WITH spent AS (SELECT member, sum(fee) AS total FROM visits WHERE slot < 8 GROUP BY 1)
SELECT code, total FROM spent JOIN members m ON member = m.id
WHERE total > (SELECT 1.5 * avg(total) FROM spent) ORDER BY 2 DESC LIMIT 10;

-- a union
SELECT family, sum(price) FROM (
    SELECT kind, price FROM clicks WHERE u < 300 UNION ALL SELECT kind, weight FROM visits WHERE w < 200
) both_kinds JOIN kinds k ON kind = k.id GROUP BY 1;

-- a selective join
SELECT p.title, v.note, v.price FROM pages p JOIN visits v ON page = p.id
WHERE p.u < 30 AND p.kind < 100 ORDER BY 3 DESC LIMIT 10;

-- distinct rows
SELECT count(*) FROM (SELECT DISTINCT code, tag FROM visits WHERE u < 200) d;

-- subtotals
SELECT family, town, avg(price) FROM clicks c, kinds k, members m
WHERE kind = k.id AND member = m.id AND c.u < 250 GROUP BY ROLLUP (1, 2);
