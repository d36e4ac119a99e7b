-- What the precompiler runs, the commonest work first. A kernel is compiled for each width of
-- integer that it meets, and columns are stored as narrowly as their values allow. So the ranges of
-- these values matter, and so does having enough rows for the paths that large tables take.

CREATE TABLE shop AS
  SELECT i * 40 AS id, i % 5 AS kind FROM generate_series(1, 3000) i DISTRIBUTED BY (id);
CREATE TABLE sale AS
  SELECT i AS id, i * 13 % 120000 AS shop, i % 50 AS quantity, i * 7 % 9000 AS item
  FROM generate_series(1, 200000) i DISTRIBUTED BY (id);

-- A join, with and without a runtime filter, under a grouping and a sort.
SET optimizer_enable_motion_broadcast = off;
SET anser.runtime_filter = off;
SELECT kind, sum(quantity) FROM sale JOIN shop ON shop = shop.id GROUP BY kind ORDER BY kind;
RESET anser.runtime_filter;
SET netem.link = 'rate 100mbit';
SELECT kind, sum(quantity) FROM sale JOIN shop ON shop = shop.id GROUP BY kind ORDER BY kind;
RESET netem.link;
RESET optimizer_enable_motion_broadcast;
SELECT count(*) FROM sale JOIN shop ON shop = shop.id;

-- Conditions, aggregates and top-N on integers.
SELECT count(*), sum(item), sum(shop), min(id), max(item), avg(quantity) FROM sale WHERE quantity > 5;
SELECT item, count(*), sum(shop) FROM sale WHERE id < 150000 GROUP BY item ORDER BY 2 DESC LIMIT 10;
SELECT count(DISTINCT shop) FROM sale WHERE item BETWEEN 100 AND 5000;

-- The same on the other usual types, and on scattered keys.
CREATE TABLE payment AS
  SELECT i::bigint * 2654435761 AS id, (i % 70000 * 0.01)::numeric(12, 2) AS amount,
    i / 7.0::float8 AS rate, date '2020-01-01' + i % 2000 AS day, 'city ' || i % 20 AS city,
    'note ' || i AS note
  FROM generate_series(1, 100000) i DISTRIBUTED BY (id);
SELECT * FROM payment LIMIT 10;
SELECT city, count(*), sum(amount), avg(amount), sum(rate) FROM payment
  WHERE day >= date '2021-01-01' GROUP BY city ORDER BY city;
SELECT * FROM payment WHERE city = 'city 3' AND note LIKE '%5%' ORDER BY amount DESC LIMIT 10;
SELECT a.day, sum(a.amount * b.amount) FROM payment a JOIN payment b USING (id)
  WHERE b.amount < 50 GROUP BY a.day ORDER BY a.day;
