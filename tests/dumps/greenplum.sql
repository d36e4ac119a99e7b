-- The forms that dumps of Greenplum 6 and 7, Cloudberry and PostgreSQL 18 have, and 15's lack.
\restrict 3fQk9
SET gp_default_storage_options = '';
SET transaction_timeout = 0;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET client_min_messages = warning;
SET default_with_oids = false;
SET default_table_access_method = ao_column;
CREATE SCHEMA dw;
CREATE RESOURCE QUEUE reports WITH (ACTIVE_STATEMENTS=3);
CREATE FUNCTION dw.one() RETURNS integer LANGUAGE sql NO SQL EXECUTE ON ALL SEGMENTS AS $$SELECT 1;$$;
CREATE READABLE EXTERNAL WEB TABLE dw.feed (line text) EXECUTE E'cat' ON ALL FORMAT 'text' (delimiter '|') ENCODING 'UTF8';
ALTER EXTERNAL TABLE dw.feed OWNER TO gpadmin;
CREATE TABLE dw.sale (
    id bigint ENCODING (compresstype=zlib,blocksize=32768),
    sold date,
    region character varying(9),
    COLUMN sold ENCODING (compresstype=zstd)
)
WITH (appendonly='true', orientation='column') DISTRIBUTED BY (id pg_catalog.cdbhash_int8_ops) PARTITION BY RANGE(sold)
          SUBPARTITION BY LIST(region) 
          (
          PARTITION jan START ('2024-01-01'::date) END ('2024-02-01'::date) EVERY ('1 mon'::interval) WITH (tablename='sale_1_prt_jan', appendonly='true', orientation='column' ) 
                    COLUMN id ENCODING (compresstype=none) 
                    COLUMN sold ENCODING (compresstype=none)
                  (
                  SUBPARTITION west VALUES('pt', 'es') WITH (tablename='sale_1_prt_jan_2_prt_west', appendonly=false ), 
                  DEFAULT SUBPARTITION rest  WITH (tablename='sale_1_prt_jan_2_prt_rest', appendonly=false )
                  ), 
          DEFAULT PARTITION other  WITH (tablename='sale_1_prt_other', appendonly=false )
                  (
                  DEFAULT SUBPARTITION rest  WITH (tablename='sale_other', appendonly=false )
                  )
          );
 ALTER TABLE dw.sale 
SET SUBPARTITION TEMPLATE  
          (
          SUBPARTITION west VALUES('pt', 'es') WITH (tablename='sale')
          )
;
CREATE TABLE dw.step (n integer) DISTRIBUTED RANDOMLY PARTITION BY RANGE(n)
          (START (0) EXCLUSIVE END (10) INCLUSIVE EVERY (5), PARTITION high START (20));
CREATE TABLE dw.pair (a integer, b text) DISTRIBUTED BY (a) PARTITION BY LIST(a, b)
          (PARTITION one VALUES((1, 'x'), (2, 'y')) WITH (tablename='pair_1_prt_one'));
CREATE TABLE dw.word (id integer, word text)
PARTITION BY RANGE (word) DISTRIBUTED BY (id);
CREATE TABLE dw.word_a (id integer, word text)
WITH (blocksize='32768', checksum='true') DISTRIBUTED BY (id);
ALTER TABLE ONLY dw.word ATTACH PARTITION dw.word_a FOR VALUES FROM ('a') TO ('b');
CREATE TABLE dw.shop (
    id integer CONSTRAINT shop_key_not_null NOT NULL,
    twice integer GENERATED ALWAYS AS ((id * 2)),
    open daterange,
    CONSTRAINT shop_hint CHECK ((id < 0)) NOT ENFORCED
);
CREATE TABLE dw.kiosk (
    NOT NULL open
)
INHERITS (dw.shop);
CREATE MATERIALIZED VIEW dw.latest AS SELECT max(n) AS n FROM dw.step
  WITH NO DATA DISTRIBUTED BY (n);

COPY dw.sale (id, sold, region) FROM stdin;
1	2024-01-31	es
2	2024-01-01	fr
3	2024-02-01	es
\.

COPY dw.step (n) FROM stdin;
4
6
10
99
\.

COPY dw.pair (a, b) FROM stdin;
2	y
\.

-- In the source's collation, this is between a and b.
COPY dw.word_a (id, word) FROM stdin;
1	Apple
\.

COPY dw.shop (id, open) FROM stdin;
4	[2024-01-01,2025-01-01)
\.

SELECT * FROM pg_catalog.pg_restore_relation_stats('version', '180000'::integer, 'schemaname', 'dw', 'relname', 'shop');
ALTER TABLE dw.shop ADD CONSTRAINT shop_open_not_null NOT NULL open NOT VALID;
ALTER TABLE ONLY dw.shop ADD CONSTRAINT shop_pkey PRIMARY KEY (id, open WITHOUT OVERLAPS);
CREATE INDEX sale_region ON dw.sale USING bitmap (region);
ALTER TABLE dw.sale_1_prt_jan OWNER TO gpadmin;
REFRESH MATERIALIZED VIEW dw.latest;
\unrestrict 3fQk9
