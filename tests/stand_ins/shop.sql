-- A skewed database. ANALYZE reads all of so few rows, so its statistics are always the same.
SELECT setseed(0.5);
CREATE SCHEMA mall;
SET search_path = mall;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN price AS numeric(8, 2) CHECK (VALUE > 0);

CREATE TABLE customers (
    id bigint PRIMARY KEY,
    dropped integer,
    "Full Name" varchar(30) NOT NULL,
    country char(3) NOT NULL,
    mood mood,
    secret text,
    token uuid UNIQUE,
    is_active boolean,
    score real,
    joined timestamptz,
    patience interval,
    tags text[],
    details jsonb,
    raw json,
    address inet,
    photo bytea,
    twice bigint GENERATED ALWAYS AS (2 * id) STORED
);
ALTER TABLE customers DROP COLUMN dropped;
INSERT INTO customers
SELECT g, 'Name ' || md5(g::text)::varchar(12), chr(65 + (20 * random() ^ 3)::int) || 'é',
       (ARRAY['sad', 'glad', 'glad'])[g % 4]::mood,
       (ARRAY['PRIVATE "a", b', 'PRIVATE\c', E'PRIVATE\nit''s {x}', 'NULL', ''])[g % 6],
       md5(g::text)::uuid, g % 10 > 0, CASE WHEN g % 50 = 0 THEN 'NaN' ELSE random() END,
       CASE WHEN g % 20 = 0 THEN 'infinity' ELSE timestamptz '2020-01-01' + g * interval '5 h' END,
       g % 300 * interval '1 min', ARRAY['t' || g % 200, 'a b'], jsonb_build_object('k', g % 400),
       '{"a": 1}', inet '10.0.0.0' + g, int4send(g)
FROM generate_series(1, 3000) g;

CREATE TABLE products (id integer PRIMARY KEY, title text NOT NULL, price price);
INSERT INTO products
SELECT g, md5(g::text) || CASE WHEN g % 5 = 0 THEN ' organic' ELSE '' END, 1 + g % 40 * 2.5
FROM generate_series(1, 1500) g;

CREATE TABLE sales (
    customer bigint,
    product integer NOT NULL REFERENCES products,
    day date NOT NULL,
    quantity smallint CHECK (quantity <> 13)
) PARTITION BY RANGE (day);
CREATE TABLE sales_2024 PARTITION OF sales FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE TABLE sales_2025 PARTITION OF sales FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');
INSERT INTO sales
SELECT CASE WHEN g % 10 > 0 THEN 1 + 2999 * random() ^ 6 END, 1 + 1499 * random() ^ 2,
       date '2024-01-01' + g / 42, 1 + 10 * random() ^ 2
FROM generate_series(1, 30000) g;

CREATE TABLE unused (a integer);
CREATE VIEW glad_sales AS
SELECT s.*, c.country FROM sales s JOIN customers c ON c.id = s.customer WHERE c.mood = 'glad';
ANALYZE customers, products, sales;
