-- Large enough for the cost gates to have something to decide.
CREATE TABLE zone (id int, name text) DISTRIBUTED REPLICATED;
INSERT INTO zone SELECT g, 'zone ' || g FROM generate_series(0, 19) g;
CREATE TABLE day (id int, year int, weekday int) DISTRIBUTED BY (id);
INSERT INTO day SELECT g, 1900 + g / 365, g % 7 FROM generate_series(0, 39999) g;
CREATE TABLE buyer (id int, zone_id int, name text) DISTRIBUTED BY (id);
INSERT INTO buyer SELECT g, g % 20, 'buyer ' || g FROM generate_series(0, 9999) g;
CREATE TABLE product (id int, brand int, code text) DISTRIBUTED BY (id);
INSERT INTO product SELECT g, g * 31 % 200, 'p' || g FROM generate_series(0, 4999) g;
CREATE TABLE basket (id int, buyer_id int, day_id int) DISTRIBUTED BY (id);
INSERT INTO basket
SELECT g, g::bigint * 7919 % 10007 % 9000, 36500 + g * 13 % 1460 FROM generate_series(0, 199999) g;
CREATE TABLE line (basket_id int, product_id int, units int, price numeric(8,2)) DISTRIBUTED BY (basket_id);
INSERT INTO line
SELECT g / 3, g::bigint * 104729 % 5003 % 5000, 1 + g % 9, g % 1000 / 4.0 FROM generate_series(0, 599999) g;
CREATE TABLE scattered (k bigint, v int) DISTRIBUTED RANDOMLY;
INSERT INTO scattered SELECT g::bigint * 2654435761 % 1000000007, g FROM generate_series(1, 100000) g;
CREATE TABLE overlapping (k bigint) DISTRIBUTED RANDOMLY;
INSERT INTO overlapping SELECT g::bigint * 2654435761 % 1000000007 FROM generate_series(98001, 198000) g;
-- Low ids have most of the links, at both ends.
CREATE TABLE link (source int, target int, weight int) DISTRIBUTED BY (source);
INSERT INTO link SELECT floor(2000 * power(g::bigint * 7919 % 4001 / 4001.0::float8, 3)),
  floor(2000 * power(g::bigint * 104729 % 4003 / 4003.0::float8, 3)), g % 7 FROM generate_series(1, 4000) g;
-- Nine in ten visits are to site 1.
CREATE TABLE visit (id int, site int, page int) DISTRIBUTED BY (id);
INSERT INTO visit SELECT g, CASE WHEN g % 10 > 0 THEN 1 ELSE g END, g % 1000 FROM generate_series(1, 50000) g;
-- Too many different texts for a dictionary.
CREATE TABLE review (product_id int, body text) DISTRIBUTED BY (product_id);
INSERT INTO review
SELECT g % 4999, CASE g % 7 WHEN 0 THEN 'good' ELSE 'review ' || g END FROM generate_series(1, 140000) g;
