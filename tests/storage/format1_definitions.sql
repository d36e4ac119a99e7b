-- What made format1_definitions.tar.xz: a cluster of one segment, stopped, less its password and
-- logs. The release that wrote it stored views and defaults as they were typed. Two sessions also
-- committed `CREATE OR REPLACE VIEW hen AS TABLE egg` and `... egg AS TABLE hen` side by side.
CREATE TABLE base AS SELECT 1 AS a;
CREATE TABLE stamped (n int, at timestamptz DEFAULT '2020-06-01 12:00');
CREATE VIEW noon AS SELECT '2020-06-01 12:00'::timestamptz AS at;
CREATE VIEW low AS SELECT a FROM base;
CREATE VIEW high AS SELECT * FROM low NATURAL JOIN (SELECT 1 AS a, 4 AS c) other;
CREATE VIEW widened AS SELECT a FROM base;
CREATE VIEW broken AS SELECT * FROM widened;
CREATE OR REPLACE VIEW widened AS SELECT a, 5 AS c FROM base;
CREATE VIEW hen AS SELECT 1 AS a;
CREATE VIEW egg AS SELECT 1 AS a;
