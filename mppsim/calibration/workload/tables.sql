-- The workload's tables, for {rows} rows in the largest. `numbers` holds i = 0, 1, ... with a
-- pseudo-random r. Column `u` is uniform over 0 to 999. `kind`, `member` and `page` are keys of a
-- small, a medium and a large table, in random order.

CREATE TABLE visits AS SELECT
    i::int AS id,
    (r % 1000)::int AS kind,
    (r * 48271 % 2147483647 % {members})::int AS member,
    (r * 69621 % 2147483647 % {pages})::int AS page,
    (r * 16807 % 2147483647 % 1000)::int AS u,
    DATE '2020-01-01' + (r % 1499)::int AS seen,
    (r % 23)::int AS slot,
    nullif(r % 19, 0)::int AS v,
    (r % 997)::int AS w,
    (r % 99991 * 0.01)::numeric(12, 2) AS price,
    (r % 29 * 0.01)::numeric(12, 2) AS rate,
    (r % 9973 * 0.01)::numeric(12, 2) AS weight,
    (r % 999983 * 0.01)::numeric(12, 2) AS fee,
    'tag ' || r % 7 AS tag,
    'member ' || (100000000 + r * 48271 % 2147483647 % {members}) AS code,
    md5(r::text) || ' at ' || r % 1009 AS note,
    (r % 991)::int AS z
FROM numbers;

CREATE TABLE clicks AS SELECT
    i::int AS id,
    (r * 40692 % 2147483647 % 1000)::int AS u,
    (r % 1000)::int AS kind,
    (r * 39373 % 2147483647 % {members})::int AS member,
    (r * 40014 % 2147483647 % {pages})::int AS page,
    (r % 99991 * 0.01)::numeric(12, 2) AS price
FROM numbers;

CREATE TABLE kinds AS SELECT
    i::int AS id, (r % 1000)::int AS u, 'family ' || r % 13 AS family, 'kind of ' || i AS title
FROM numbers WHERE i < 1000;

CREATE TABLE members AS SELECT
    i::int AS id,
    (r % 1000)::int AS u,
    ('member ' || (100000000 + i))::varchar AS code,
    'town number ' || r % 211 AS town,
    (r % 9973 * 0.01)::numeric(12, 2) AS credit,
    repeat(md5(r::text), 5) AS about
FROM numbers WHERE i < {members};

CREATE TABLE pages AS SELECT
    i::int AS id,
    (r % 1000)::int AS u,
    (r * 48271 % 2147483647 % 1000)::int AS kind,
    (r % 9973 * 0.01)::numeric(12, 2) AS fee,
    md5(r::text) AS title
FROM numbers WHERE i < {pages};

CREATE INDEX ON visits (id);

CREATE INDEX ON visits (page);

CREATE INDEX ON visits (member);

CREATE INDEX ON kinds (id);

CREATE INDEX ON members (id);

CREATE INDEX ON pages (id);
