-- MiniRepro 1.13
-- Database: shop (an invented one, in the form that Cloudberry's minirepro writes)
-- CmdLine:  minirepro shop -q revenue.sql -f minirepro.sql

\connect shop

set optimizer to off;

CREATE SCHEMA retail;

SET gp_default_storage_options = '';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;

SET default_table_access_method = heap;

CREATE TABLE retail.customers (
    id bigint NOT NULL,
    country character(2) NOT NULL,
    tier text
) DISTRIBUTED BY (id);

SET default_table_access_method = ao_column;

CREATE TABLE retail.sales (
    id bigint NOT NULL,
    customer_id bigint,
    sold_on date NOT NULL,
    amount numeric(9,2) NOT NULL,
    COLUMN amount ENCODING (compresstype=zstd,compresslevel=5,blocksize=32768)
)
WITH (compresstype=zstd, compresslevel='5') DISTRIBUTED BY (id);

ALTER TABLE ONLY retail.customers
    ADD CONSTRAINT customers_pkey PRIMARY KEY (id);

--
-- Allow system table modifications
--
set allow_system_table_mods=true;

-- Table: customers
UPDATE pg_class
SET
	relpages = 91600::int,
	reltuples = 60000000.0::real,
	relallvisible = 0::int
WHERE relname = 'customers' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'retail');

-- Table: sales
UPDATE pg_class
SET
	relpages = 1210000::int,
	reltuples = 2400000000.0::real,
	relallvisible = 0::int
WHERE relname = 'sales' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'retail');

--
-- Table: customers, Attribute: id
--
-- DELETE FROM pg_statistic WHERE starelid='retail.customers'::regclass AND staattnum=1;
INSERT INTO pg_statistic VALUES (
	'retail.customers'::regclass,
	1::smallint,
	False::boolean,
	0.0::real,
	8::integer,
	-1.0::real,
	2::smallint,
	3::smallint,
	0::smallint,
	0::smallint,
	0::smallint,
	412::oid,
	412::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	NULL::real[],
	'{0.9998}'::real[],
	NULL::real[],
	NULL::real[],
	NULL::real[],
	E'{"1870","12004113","23981540","36020771","47995208","59998412"}'::int8[],
	NULL::int8[],
	NULL::int8[],
	NULL::int8[],
	NULL::int8[]);

--
-- Table: customers, Attribute: country
--
-- DELETE FROM pg_statistic WHERE starelid='retail.customers'::regclass AND staattnum=2;
INSERT INTO pg_statistic VALUES (
	'retail.customers'::regclass,
	2::smallint,
	False::boolean,
	0.0::real,
	3::integer,
	31.0::real,
	1::smallint,
	2::smallint,
	3::smallint,
	0::smallint,
	0::smallint,
	1054::oid,
	1058::oid,
	1058::oid,
	0::oid,
	0::oid,
	100::oid,
	100::oid,
	100::oid,
	0::oid,
	0::oid,
	'{0.27, 0.21, 0.15, 0.11, 0.07, 0.04, 0.03}'::real[],
	NULL::real[],
	'{0.17}'::real[],
	NULL::real[],
	NULL::real[],
	E'{"DE","FR","IT","ES","PL","NL","PT"}'::bpchar[],
	E'{"AT","CZ","FI","HU","NO","SK"}'::bpchar[],
	NULL::bpchar[],
	NULL::bpchar[],
	NULL::bpchar[]);

--
-- Table: customers, Attribute: tier
--
-- DELETE FROM pg_statistic WHERE starelid='retail.customers'::regclass AND staattnum=3;
INSERT INTO pg_statistic VALUES (
	'retail.customers'::regclass,
	3::smallint,
	False::boolean,
	0.12::real,
	6::integer,
	3.0::real,
	1::smallint,
	3::smallint,
	0::smallint,
	0::smallint,
	0::smallint,
	98::oid,
	664::oid,
	0::oid,
	0::oid,
	0::oid,
	100::oid,
	100::oid,
	0::oid,
	0::oid,
	0::oid,
	'{0.7, 0.15, 0.03}'::real[],
	'{0.66}'::real[],
	NULL::real[],
	NULL::real[],
	NULL::real[],
	E'{"basic","plus","gold"}'::text[],
	NULL::text[],
	NULL::text[],
	NULL::text[],
	NULL::text[]);

--
-- Table: sales, Attribute: id
--
-- DELETE FROM pg_statistic WHERE starelid='retail.sales'::regclass AND staattnum=1;
INSERT INTO pg_statistic VALUES (
	'retail.sales'::regclass,
	1::smallint,
	False::boolean,
	0.0::real,
	8::integer,
	-1.0::real,
	2::smallint,
	3::smallint,
	0::smallint,
	0::smallint,
	0::smallint,
	412::oid,
	412::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	NULL::real[],
	'{1.0}'::real[],
	NULL::real[],
	NULL::real[],
	NULL::real[],
	E'{"70211","480950112","958204377","1441007530","1919480016","2399931204"}'::int8[],
	NULL::int8[],
	NULL::int8[],
	NULL::int8[],
	NULL::int8[]);

--
-- Table: sales, Attribute: customer_id
--
-- DELETE FROM pg_statistic WHERE starelid='retail.sales'::regclass AND staattnum=2;
INSERT INTO pg_statistic VALUES (
	'retail.sales'::regclass,
	2::smallint,
	False::boolean,
	0.08::real,
	8::integer,
	41500000.0::real,
	1::smallint,
	2::smallint,
	3::smallint,
	0::smallint,
	0::smallint,
	410::oid,
	412::oid,
	412::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	'{0.002, 0.0011}'::real[],
	NULL::real[],
	'{0.02}'::real[],
	NULL::real[],
	NULL::real[],
	E'{"4711","20881305"}'::int8[],
	E'{"402","7120988","16950420","29004761","43516009","59991730"}'::int8[],
	NULL::int8[],
	NULL::int8[],
	NULL::int8[]);

--
-- Table: sales, Attribute: sold_on
--
-- DELETE FROM pg_statistic WHERE starelid='retail.sales'::regclass AND staattnum=3;
INSERT INTO pg_statistic VALUES (
	'retail.sales'::regclass,
	3::smallint,
	False::boolean,
	0.0::real,
	4::integer,
	1826.0::real,
	1::smallint,
	2::smallint,
	3::smallint,
	0::smallint,
	0::smallint,
	1093::oid,
	1095::oid,
	1095::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	'{0.004, 0.0033}'::real[],
	NULL::real[],
	'{0.9996}'::real[],
	NULL::real[],
	NULL::real[],
	E'{"2025-11-28","2024-11-29"}'::date[],
	E'{"2021-01-01","2022-06-19","2023-08-07","2024-07-11","2025-04-24","2025-12-31"}'::date[],
	NULL::date[],
	NULL::date[],
	NULL::date[]);

--
-- Table: sales, Attribute: amount
--
-- DELETE FROM pg_statistic WHERE starelid='retail.sales'::regclass AND staattnum=4;
INSERT INTO pg_statistic VALUES (
	'retail.sales'::regclass,
	4::smallint,
	False::boolean,
	0.0::real,
	6::integer,
	48000.0::real,
	1::smallint,
	2::smallint,
	3::smallint,
	0::smallint,
	0::smallint,
	1752::oid,
	1754::oid,
	1754::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	0::oid,
	'{0.05, 0.03}'::real[],
	NULL::real[],
	'{0.004}'::real[],
	NULL::real[],
	NULL::real[],
	E'{"9.99","19.99"}'::numeric[],
	E'{"0.49","7.90","18.45","39.00","88.20","4999.00"}'::numeric[],
	NULL::numeric[],
	NULL::numeric[],
	NULL::numeric[]);

--
-- Query text
--

-- set optimizer_segments = 48;
-- SELECT c.tier, count(*) AS sales, sum(s.amount) AS revenue
-- FROM retail.sales s
-- JOIN retail.customers c ON c.id = s.customer_id
-- WHERE c.country = 'PT' AND s.sold_on >= date '2021-07-01'
-- GROUP BY c.tier;

-- MiniRepro completed.
