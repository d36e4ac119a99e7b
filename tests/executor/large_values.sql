-- Each of these takes well over a gigabyte if a batch is bounded only in rows.
-- {n: text} stands for n copies of the text, with # as 0, 1, ... and commas between them.

-- one long value joined to many rows
SELECT sum(octet_length(s || id)) FROM one JOIN ids USING (k);

-- one long value among short ones, in a join's condition
SELECT count(*) FROM skewed JOIN ids ON skewed.k = ids.k AND octet_length(s || id) > 60003;

-- a scan's condition that widens rows
SELECT count(*) FROM ids WHERE octet_length(repeat(id::text, 12000)) > 50000;

-- the greatest of long values, made from a parameter
SELECT right(max((SELECT s FROM one) || id), 6) FROM ids;

-- a long replacement
SELECT sum(octet_length(replace(id::text, '1', repeat('z', 70000)))) FROM ids;

-- a shared long value that is moved
SELECT count(*), sum(octet_length(s)) FROM (
  SELECT s, row_number() OVER (PARTITION BY id % 9) AS r FROM skewed JOIN ids USING (k)
) x WHERE r > 0;

-- many columns from one
SELECT count(*), sum(greatest({1500: c#})) FROM (
  SELECT {1500: i + # AS c#} FROM generate_series(1::bigint, 70000) i OFFSET 1
) x;

-- many DISTINCT aggregates beside many others
SELECT {300: count(DISTINCT id % (# + 700)), sum(id + #)} FROM ids WHERE id <= 1000;
