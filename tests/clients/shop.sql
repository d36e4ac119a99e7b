CREATE SCHEMA shop;
SET search_path = shop;
CREATE TABLE item (
    id integer PRIMARY KEY, name varchar(20) NOT NULL DEFAULT 'none', price numeric(7,2) DEFAULT 0,
    "Added" timestamptz, code char(3), UNIQUE (code, id)
) DISTRIBUTED BY (id);
CREATE TABLE "Odd name" (day date, ok boolean, weight real, note text) DISTRIBUTED RANDOMLY;
CREATE VIEW cheap AS SELECT id, name FROM item WHERE price < 5;
INSERT INTO item (id, name, price) SELECT i, 'item ' || i, i / 4.0 FROM generate_series(1, 100) i;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TABLE typed (
    n integer, small smallint, big bigint, ok boolean, light real, heavy double precision,
    price numeric(9,3), word text, short varchar(5), padded char(3), day date, clock time,
    moment timestamp, instant timestamptz, span interval, token uuid, bytes bytea, written json,
    parsed jsonb, mood mood, numbers integer[], words text[], prices numeric[], tokens uuid[],
    grid bigint[], moods mood[]
);
INSERT INTO typed VALUES (
    1, -2, 5000000000, true, 1.5, -2.25e100, -12345.678, 'é "q" \', 'abc', 'a', '2020-02-29',
    '23:59:58', '1999-12-31 01:02:03.000004', '2020-06-01 12:00+05', '3 days 04:05:06',
    'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '\x00ff5c', '{"b": 1,  "a": [2]}', '{"b": 1, "a": [2]}',
    'glad', '{1,NULL,3}', '{"a,b","",NULL}', '{1.50,-2}', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}',
    '{{1,2},{3,4}}', '{glad,sad}'
);
INSERT INTO typed (n) VALUES (2);
INSERT INTO typed (n, price, word, bytes, parsed, numbers) VALUES (3, 0, '', '', '[]', '{}');
CREATE DOMAIN positive AS integer NOT NULL DEFAULT 1 CHECK (VALUE > 0);
CREATE SEQUENCE ticket AS integer START 10 INCREMENT 5 CYCLE;
CREATE TABLE sale (
    id bigint GENERATED ALWAYS AS IDENTITY, line serial, item integer REFERENCES item ON DELETE CASCADE,
    amount positive, mood mood DEFAULT 'fine', paid integer CHECK (paid >= 0),
    size integer GENERATED ALWAYS AS (abs(paid)) STORED, PRIMARY KEY (id, line)
) DISTRIBUTED BY (id);
CREATE INDEX sale_by_item ON sale (item, paid);
CREATE UNIQUE INDEX sale_once ON sale (id, item);
CREATE TABLE visit (day date, who integer) PARTITION BY RANGE (day);
CREATE TABLE visit_2020 PARTITION OF visit FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
CREATE TABLE visit_other PARTITION OF visit DEFAULT;
CREATE MATERIALIZED VIEW stock AS SELECT count(*) AS items FROM item;
COMMENT ON SCHEMA shop IS 'A small shop';
COMMENT ON TABLE sale IS 'What was sold';
COMMENT ON COLUMN sale.paid IS 'In cents';
COMMENT ON CONSTRAINT sale_paid_check ON sale IS 'No refunds';
COMMENT ON INDEX sale_by_item IS 'For reports';
COMMENT ON TYPE mood IS 'Of a buyer';
COMMENT ON DOMAIN positive IS 'Above zero';
COMMENT ON SEQUENCE ticket IS 'For the queue'
