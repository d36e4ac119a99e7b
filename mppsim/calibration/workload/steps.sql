-- The prices are fitted to these queries. Most are named after the price that sets them apart from
-- the queries before. They run in one process of each segment, with hash joins, without indexes
-- and with ample memory, unless they say otherwise. A blank line ends a query.

-- statement
SELECT count(*) FROM kinds;

-- node
SELECT count(*) FROM kinds a, kinds b, kinds c, kinds d, kinds e, kinds f
WHERE a.id = b.u AND b.id = c.u AND c.id = d.u AND d.id = e.u AND e.id = f.u AND f.id < 9;

-- scan_row
SELECT count(*) FROM clicks WHERE u < 1;

-- scan_output
SELECT max(u) FROM clicks;

-- read_page
SELECT count(*) FROM visits WHERE kind < 1;

-- scan_byte
SELECT count(*) FROM members WHERE u < 100;

-- read_column
SELECT count(*) FROM visits WHERE z < 1;

-- select_row
SELECT max(w) FROM visits WHERE u < 500;

-- operation
SELECT count(*) FROM clicks WHERE id <> u AND id <> kind AND id <> member AND id <> page AND u <> page;

-- aggregate
SELECT max(id), min(u), max(u), sum(kind), count(member), sum(page) FROM clicks;

-- numeric_aggregate
SELECT sum(price), sum(rate), avg(weight), sum(fee) FROM visits;

-- numeric_comparison
SELECT count(*) FROM clicks WHERE price > 0.5 AND price < 999.5 AND price <> 7.25;

-- numeric_operation
SELECT sum(price * (2.5 - rate) + fee) FROM visits WHERE u < 500;

-- numeric_division
SELECT sum(price / 7.5) FROM clicks WHERE u < 500;

-- text_comparison
SELECT count(*) FROM visits WHERE tag IN ('tag 6', 'tag 7', 'tag 8', 'tag 9');

-- match_pattern
SELECT count(*) FROM visits WHERE note LIKE '%ab%at 1%';

-- text_function
SELECT count(*) FROM pages WHERE substr(title, 3, 2) = '07';

-- text_byte
SELECT sum(length(about)) FROM clicks c JOIN members m ON member = m.id WHERE m.u < 200;

-- probe_cached_table
SELECT count(*) FROM clicks c JOIN kinds k ON kind = k.id WHERE k.u < 20;

-- fetch_match
SELECT max(k.u) FROM clicks c JOIN kinds k ON kind = k.id;

-- pass_column
SELECT max(c.id), max(c.u), max(member), max(page), max(a.u), max(b.u)
FROM clicks c JOIN kinds a ON kind = a.id JOIN kinds b ON c.u = b.id WHERE a.u < 600;

-- output_row
SELECT max(b.id) FROM members m JOIN kinds a ON m.u / 30 = a.u / 30 JOIN kinds b ON a.u = b.id;

-- cache_miss
SELECT max(m.u) FROM clicks c JOIN members m ON member = m.id;

-- probe of a medium table, mostly in vain
SELECT sum(price) FROM visits v JOIN members m ON member = m.id WHERE m.u < 150;

-- probe of a table at the cache's edge
SELECT max(m.u) FROM clicks c JOIN members m ON member = m.id WHERE m.u < 400;

-- memory_miss
SELECT max(p.u) FROM clicks c JOIN pages p ON page = p.id;

-- probe of a large table, mostly in vain
SELECT max(p.kind) FROM clicks c JOIN pages p ON page = p.id WHERE p.u < 200;

-- build_row
SELECT count(*), max(p.u) FROM clicks c JOIN pages p ON c.page + 1 = p.id + 1 WHERE c.u + 0 < 200;

-- hash_column
SELECT count(*) FROM clicks c JOIN kinds k ON kind = k.id AND c.u = k.u AND member = k.id + k.u;

-- hash_text
SELECT max(m.u) FROM visits v JOIN members m ON v.code = m.code WHERE v.u < 500 AND m.u < 200;

-- find_group
SELECT max(n) FROM (SELECT kind, count(*) AS n FROM clicks GROUP BY 1) g;

-- group by several columns
SELECT max(n) FROM (SELECT slot, v, tag, count(*) AS n FROM visits GROUP BY 1, 2, 3) g;

-- group by long text
SELECT max(n) FROM (SELECT code, count(*) AS n FROM visits WHERE u < 500 GROUP BY 1) g;

-- new_group
SELECT max(n) FROM (SELECT page, count(*) AS n FROM clicks WHERE u < 400 GROUP BY 1) g;

-- numeric_state
SELECT max(s) FROM (SELECT page, sum(price) AS s FROM clicks WHERE u < 150 GROUP BY 1) g;

-- groups with numeric states
SELECT max(s + t) FROM (SELECT member, sum(price) AS s, sum(fee) AS t FROM visits WHERE u < 400 GROUP BY 1) g;

-- top of a sort
SELECT id, page FROM clicks ORDER BY page LIMIT 10;

-- sort_comparison
SELECT page FROM clicks WHERE u < 500 ORDER BY page OFFSET 1000000000;

-- sort_tie
SELECT slot, v, w, u, id FROM visits WHERE kind < 150 ORDER BY 1, 2, 3, 4 OFFSET 1000000000;

-- sort by text
SELECT tag, code, seen, price FROM visits WHERE u < 100 ORDER BY 1, 2, 3 OFFSET 1000000000;

-- sort by several texts
SELECT family, town, m.code, c.price FROM clicks c, members m, kinds k
WHERE member = m.id AND kind = k.id AND c.u < 100 ORDER BY 1, 2, 3 OFFSET 1000000000;

-- copy_byte
SELECT * FROM visits WHERE u < 150 ORDER BY page OFFSET 1000000000;

-- window_row
SELECT max(n) FROM (SELECT rank() OVER (PARTITION BY kind ORDER BY page) AS n FROM clicks WHERE u < 200) w;

-- window with a numeric aggregate
SELECT max(s) FROM (SELECT sum(price) OVER (PARTITION BY member) AS s FROM clicks WHERE u < 200) w;

-- store_row
WITH kept AS (SELECT u, kind, page FROM clicks WHERE u < 500)
SELECT max(page) FROM kept UNION ALL SELECT max(kind) FROM kept;

-- read_stored_row
WITH kept AS (SELECT u, kind, page FROM clicks WHERE u < 250)
SELECT max(page) FROM kept WHERE kind < 5 UNION ALL SELECT max(kind) FROM kept WHERE u < 5
UNION ALL SELECT min(u) FROM kept WHERE page < 5 UNION ALL SELECT min(page) FROM kept WHERE kind > 995
UNION ALL SELECT min(kind) FROM kept WHERE u > 245 UNION ALL SELECT max(u) FROM kept WHERE kind = 9;

-- compare_pair
SET enable_nestloop = on;
SELECT count(*) FROM members m JOIN kinds k ON m.id < k.id WHERE k.u < 60;

-- spill_row
SET work_mem = '2MB';
SET statement_mem = '8MB';
SELECT max(p.u) FROM clicks c JOIN pages p ON page = p.id;

-- spill_byte
SET work_mem = '2MB';
SET statement_mem = '8MB';
SELECT * FROM visits WHERE u < 150 ORDER BY page OFFSET 1000000000;

-- a narrow sort that spills
SET work_mem = '2MB';
SET statement_mem = '8MB';
SELECT kind, page, price FROM clicks WHERE u < 250 ORDER BY 1, 2 OFFSET 1000000000;

-- groups that spill
SET work_mem = '2MB';
SET statement_mem = '8MB';
SET enable_sort = off;
SELECT max(s) FROM (SELECT page, sum(price) AS s FROM clicks WHERE u < 300 GROUP BY 1) g;
