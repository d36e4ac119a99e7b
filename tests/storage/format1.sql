-- What made format1.tar.xz: a cluster of two segments, stopped, less its password and logs.
-- The archive is never made again; it stands for the directories that users have.
CREATE SCHEMA old;
CREATE TABLE old.everything (
    id int PRIMARY KEY, flag boolean, small smallint, big bigint DEFAULT 7, single real,
    double double precision, money numeric(12, 2), wide numeric(50, 10), free numeric, words text,
    short varchar(9) NOT NULL, padded char(4), day date, clock time, moment timestamp,
    instant timestamptz, span interval
) DISTRIBUTED BY (id);
INSERT INTO old.everything
SELECT g, g % 2 = 0, -g, g * 10000000000, g / 4.0, g / 8.0, g * 1.25, g * 1e30 + 0.5, g * 0.001,
       'naïve ' || g, 'kind ' || g % 2, 'c' || g % 3, date '1999-12-25' + g,
       time '01:02:03' + g * interval '1 min', timestamp '2001-02-03' + g * interval '1.5 s',
       timestamptz '2010-06-07 08:09+02' + g * interval '1 hour', g * interval '1 mon 2 days 3 s'
FROM generate_series(1, 24) g;
INSERT INTO old.everything (id, short) VALUES (0, '');
CREATE TABLE old.paired AS SELECT words, day, money FROM old.everything
DISTRIBUTED BY (words, day, money);
CREATE TABLE old.copied AS SELECT id, short FROM old.everything DISTRIBUTED REPLICATED;
CREATE TABLE old.scattered AS SELECT id, span FROM old.everything DISTRIBUTED RANDOMLY;
CREATE VIEW old.kinds AS SELECT short, count(*) AS n FROM old.copied JOIN old.scattered USING (id)
GROUP BY short;
