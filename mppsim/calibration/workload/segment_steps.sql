-- More of steps.sql, for motions and runtime filters. Every table is hashed on its first column.

-- motion
SELECT max(n) FROM (SELECT m, count(*) AS n FROM (SELECT u, count(*) AS m FROM kinds GROUP BY 1) a GROUP BY 1) b;

-- a join without a motion
SELECT max(p.u + c.u) FROM clicks c JOIN pages p ON c.id = p.id;

-- move_row
SELECT max(p.u + c.u) FROM clicks c JOIN pages p ON c.page = p.id;

-- move_byte
SELECT max(note), max(code), max(price), max(p.u) FROM visits v JOIN pages p ON v.page = p.id;

-- filter_node
SET anser.runtime_filter = on;
SET anser.filter_every_join = on;
SELECT count(*) FROM kinds a, kinds b, kinds c WHERE a.id = b.id AND b.id = c.id AND c.u < 100;

-- a filter of a few keys
SET anser.runtime_filter = on;
SELECT max(k.u) FROM clicks c JOIN kinds k ON kind = k.id WHERE k.u < 100;

-- probe_bloom
SET anser.runtime_filter = on;
SET anser.filter_type = bf_only;
SET anser.filter_every_join = on;
SELECT max(m.u) FROM clicks c JOIN members m ON member = m.id WHERE m.u < 20;

-- add_key
SET anser.runtime_filter = on;
SET anser.filter_type = bf_only;
SET anser.filter_every_join = on;
SELECT max(p.kind) FROM clicks c JOIN pages p ON c.id = p.id WHERE p.u < 700;

-- a filter that is exchanged
SET anser.runtime_filter = on;
SET anser.filter_every_join = on;
SELECT max(p.kind), max(price) FROM clicks c JOIN pages p ON page = p.id WHERE p.u < 200;
