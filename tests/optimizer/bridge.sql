-- The example in the README of Cloudberry's robust_predicate_transfer, without its text column.
CREATE TABLE campaign AS SELECT i AS id, i % 20 AS cohort, 'c' || i % 20 AS name
FROM generate_series(0, 999) i DISTRIBUTED RANDOMLY;
CREATE TABLE route AS SELECT i AS id, i % 1000 AS campaign_id
FROM generate_series(0, 9999) i DISTRIBUTED RANDOMLY;
CREATE TABLE sale AS SELECT i % 10000 AS account_id, i % 10000 AS route_id, i % 100 AS cents
FROM generate_series(0, 1999999) i DISTRIBUTED BY (account_id);
CREATE TABLE event AS SELECT i % 100000 AS account_id
FROM generate_series(0, 999999) i DISTRIBUTED RANDOMLY;
