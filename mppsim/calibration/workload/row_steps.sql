-- More of steps.sql, for the nodes that only PostgreSQL and its descendants have.

-- index_lookup
SET enable_indexscan = on;
SET enable_nestloop = on;
SET enable_hashjoin = off;
SELECT max(k.u) FROM clicks c JOIN kinds k ON kind = k.id WHERE c.u < 150;

-- lookups in a medium index
SET enable_indexscan = on;
SET enable_nestloop = on;
SET enable_hashjoin = off;
SELECT max(m.u) FROM clicks c LEFT JOIN members m ON member = m.id WHERE c.u < 100;

-- lookups in a large index, half of them in order
SET enable_indexscan = on;
SET enable_nestloop = on;
SET enable_hashjoin = off;
SELECT max(p.u) FROM clicks c LEFT JOIN pages p ON page = p.id WHERE c.u < 40 UNION ALL
SELECT max(p.u) FROM clicks c LEFT JOIN pages p ON c.id = p.id WHERE c.id < 2 * {members};

-- lookups in a table that exceeds the buffers, half of them in order
SET enable_indexscan = on;
SET enable_nestloop = on;
SET enable_hashjoin = off;
SELECT max(v.w) FROM pages p LEFT JOIN visits v ON p.id::bigint * 48271 % {rows} = v.id WHERE p.u < 60 UNION ALL
SELECT max(v.w) FROM pages p LEFT JOIN visits v ON p.id = v.id WHERE p.u < 60;

-- lookups of many scattered rows
SET enable_indexscan = on;
SET enable_nestloop = on;
SET enable_hashjoin = off;
SELECT max(v.w) FROM members m LEFT JOIN visits v ON m.id = v.member WHERE m.u < 50;

-- index_row
SET enable_indexscan = on;
SET enable_seqscan = off;
SELECT max(u) FROM pages WHERE id >= 0;

-- scattered rows of an index's range
SET enable_indexscan = on;
SET enable_seqscan = off;
SELECT max(w) FROM visits WHERE page < {members};

-- a bitmap scan
SET enable_bitmapscan = on;
SET enable_seqscan = off;
SELECT max(w) FROM visits WHERE page < {members};

-- repeated bitmap scans
SET enable_bitmapscan = on;
SET enable_nestloop = on;
SET enable_hashjoin = off;
SELECT max(v.w) FROM members m LEFT JOIN visits v ON m.id = v.member WHERE m.u >= 950;

-- memoized lookups
SET enable_indexscan = on;
SET enable_nestloop = on;
SET enable_hashjoin = off;
SET enable_memoize = on;
SELECT max(k.u) FROM clicks c JOIN kinds k ON kind = k.id WHERE c.u < 500;

-- restart
SET enable_indexscan = on;
SELECT count(*) FROM clicks c WHERE u < 100 AND page > (SELECT sum(k.u) FROM kinds k WHERE k.id = c.kind);

-- a subplan that scans
SELECT count(*) FROM kinds k WHERE id < 40 AND u < (SELECT count(*) FROM members m WHERE m.u = k.id);

-- a hashed subplan
SELECT count(*) FROM clicks WHERE kind NOT IN (SELECT u FROM kinds);

-- a merge join
SET enable_indexscan = on;
SET enable_mergejoin = on;
SET enable_hashjoin = off;
SET enable_seqscan = off;
SELECT max(p.u + v.u) FROM pages p JOIN visits v ON p.id = v.id;

-- sorted groups
SET enable_hashagg = off;
SELECT max(s) FROM (SELECT kind, slot, sum(price) AS s FROM visits WHERE u < 200 GROUP BY 1, 2) g;

-- sorted groups of text
SET enable_hashagg = off;
SELECT max(s) FROM (
    SELECT town, family, m.code, sum(price) AS s
    FROM clicks c JOIN members m ON member = m.id JOIN kinds k ON kind = k.id
    WHERE m.u < 100 GROUP BY 1, 2, 3
) g;

-- dispatch
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT max(u) FROM members;

-- motion
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT (SELECT max(u) FROM members), (SELECT min(u) FROM members), (SELECT sum(u) FROM members),
    (SELECT count(u) FROM members);

-- parallel workers
SET max_parallel_workers_per_gather = 2;
SELECT sum(price * rate), max(z) FROM visits;

-- more parallel workers
SET max_parallel_workers_per_gather = 8;
SET min_parallel_table_scan_size = '1MB';
SELECT sum(price * rate), max(z) FROM visits;

-- a parallel scan
SET max_parallel_workers_per_gather = 2;
SELECT count(*) FROM visits WHERE kind < 1;

-- a parallel join
SET max_parallel_workers_per_gather = 2;
SELECT max(p.u) FROM visits v JOIN pages p ON page = p.id WHERE p.u < 300;

-- a parallel join that spills
SET max_parallel_workers_per_gather = 2;
SET work_mem = '4MB';
SELECT max(p.u), max(v.w) FROM visits v JOIN pages p ON page = p.id;

-- parallel groups
SET max_parallel_workers_per_gather = 2;
SET parallel_tuple_cost = 0;
SELECT member, sum(price), avg(fee) FROM visits WHERE u < 500 GROUP BY 1;

-- move_row
SET max_parallel_workers_per_gather = 2;
SET parallel_tuple_cost = 0;
SET parallel_setup_cost = 0;
SELECT id, page FROM clicks WHERE u < 900;

-- move_byte
SET max_parallel_workers_per_gather = 2;
SET parallel_tuple_cost = 0;
SET parallel_setup_cost = 0;
SELECT * FROM visits WHERE u < 600;

-- compile_function
SET jit = on;
SET jit_above_cost = 0;
SET jit_inline_above_cost = -1;
SET jit_optimize_above_cost = -1;
SET enable_indexscan = on;
SELECT family, town, sum(v.price * v.rate), avg(v.fee), max(z), count(*) FROM visits v, kinds k, members m, pages p
WHERE v.id < 1000 AND v.kind = k.id AND member = m.id AND v.id = p.id AND p.id < 1000 AND m.id < 1000
    AND tag <> 'tag 1' AND weight > 0.5 GROUP BY 1, 2 ORDER BY 3;

-- start_compiler
SET jit = on;
SET jit_above_cost = 0;
SET jit_inline_above_cost = -1;
SET jit_optimize_above_cost = -1;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT (SELECT max(credit) FROM members WHERE town <> ''), (SELECT min(u) FROM members WHERE credit > 9),
    (SELECT sum(credit) FROM members WHERE u > 9);

-- a compiled parallel join
SET jit = on;
SET jit_above_cost = 0;
SET jit_inline_above_cost = -1;
SET jit_optimize_above_cost = -1;
SET max_parallel_workers_per_gather = 2;
SELECT family, town, sum(price), avg(fee) FROM visits v, kinds k, members m
WHERE kind = k.id AND member = m.id AND k.u < 50 AND m.u < 500 GROUP BY 1, 2 ORDER BY 3;

-- optimize_function
SET jit = on;
SET jit_above_cost = 0;
SET jit_inline_above_cost = 0;
SET jit_optimize_above_cost = 0;
SET enable_indexscan = on;
SELECT family, town, sum(v.price * v.rate), avg(v.fee), max(z), count(*) FROM visits v, kinds k, members m, pages p
WHERE v.id < 1000 AND v.kind = k.id AND member = m.id AND v.id = p.id AND p.id < 1000 AND m.id < 1000
    AND tag <> 'tag 1' AND weight > 0.5 GROUP BY 1, 2 ORDER BY 3;

-- start_optimizer
SET jit = on;
SET jit_above_cost = 0;
SET jit_inline_above_cost = 0;
SET jit_optimize_above_cost = 0;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT (SELECT max(credit) FROM members WHERE town <> ''), (SELECT min(u) FROM members WHERE credit > 9),
    (SELECT sum(credit) FROM members WHERE u > 9);

-- an optimized parallel join
SET jit = on;
SET jit_above_cost = 0;
SET jit_inline_above_cost = 0;
SET jit_optimize_above_cost = 0;
SET max_parallel_workers_per_gather = 2;
SELECT family, town, sum(price), avg(fee) FROM visits v, kinds k, members m
WHERE kind = k.id AND member = m.id AND k.u < 50 AND m.u < 500 GROUP BY 1, 2 ORDER BY 3;
