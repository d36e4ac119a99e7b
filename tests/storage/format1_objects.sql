-- What made format1_objects.tar.xz, at commit 3e7bd6d: a cluster of two segments, stopped, less its
-- password and logs. It has the types and objects that came after the first release.
CREATE SCHEMA later;
SET search_path = later;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TABLE typed (n serial PRIMARY KEY, id uuid, raw bytea, doc json, tree jsonb, mood mood,
                    host inet, nothing text);
INSERT INTO typed (id, raw, doc, tree, mood, host)
SELECT md5(g::text)::uuid, ('\x00ff' || md5(g::text))::bytea, ('{"g":  ' || g || '}')::json,
       ('{"b": [' || g % 2 || '], "a": null}')::jsonb,
       (CASE g % 3 WHEN 0 THEN 'sad' WHEN 1 THEN 'glad' END)::mood, ('10.0.0.' || g)::inet
FROM generate_series(1, 40) g ORDER BY g;
DELETE FROM typed WHERE n % 7 = 0;
UPDATE typed SET raw = NULL WHERE n = 1;
CREATE TABLE parted (n int, run bigint, note text) PARTITION BY RANGE (n);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (100);
CREATE TABLE parted_high PARTITION OF parted FOR VALUES FROM (100) TO (1000);
INSERT INTO parted SELECT g, nullif(g / 50, 2), 'the same few words ' || g FROM generate_series(1, 300) g;
INSERT INTO parted VALUES (0, -9223372036854775808, ''), (999, 9223372036854775807, NULL);
CREATE TABLE copies (n int) DISTRIBUTED REPLICATED;
INSERT INTO copies VALUES (1), (2);
INSERT INTO copies VALUES (3);
CREATE MATERIALIZED VIEW moods AS SELECT mood, count(*) FROM typed GROUP BY mood;
