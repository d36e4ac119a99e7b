-- Anser's join benchmark, driven by variables. Every build row lands on one segment.
CREATE TEMP TABLE bench_build (id bigint, pad text) DISTRIBUTED BY (pad);
CREATE TEMP TABLE bench_probe (id bigint, pad text) DISTRIBUTED BY (id);
INSERT INTO bench_build SELECT g, repeat('b', 16) FROM generate_series(1, :BUILD_KEYS) g;
INSERT INTO bench_probe
    SELECT (g % :KEY_SPACE) + 1, repeat('p', 16) FROM generate_series(1, :PROBE_ROWS) g;
ANALYZE bench_build; ANALYZE bench_probe;
SET enable_nestloop = off; SET enable_mergejoin = off;
\timing on
SET anser.runtime_filter = off;  -- first without
SELECT count(*) FROM bench_build b JOIN bench_probe p ON b.id = p.id;
SET anser.runtime_filter = on;
SELECT count(*) FROM bench_build b JOIN bench_probe p ON b.id = p.id;
