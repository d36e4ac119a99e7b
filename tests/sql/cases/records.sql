-- WITH ORDINALITY, and the functions of the catalog that return records.
CREATE TABLE listed (id integer, numbers integer[]);
INSERT INTO listed VALUES (1, '{7,NULL,5}'), (2, '{}'), (3, NULL), (4, '{9}');
SELECT * FROM unnest(ARRAY['b', 'a']) WITH ORDINALITY;
SELECT id, x, n FROM listed, unnest(numbers) WITH ORDINALITY u (x, n);
SELECT id, u, ordinality FROM listed LEFT JOIN unnest(numbers) WITH ORDINALITY u ON true;
SELECT * FROM generate_series(10, 1, -4) WITH ORDINALITY;
SELECT id, s.* FROM listed, generate_series(id, 4, 2) WITH ORDINALITY s;
SELECT * FROM lower('A') WITH ORDINALITY;
SELECT id, (pair).x, (pair).n FROM (SELECT id, information_schema._pg_expandarray(numbers) pair FROM listed) pairs;
SELECT * FROM information_schema._pg_expandarray(ARRAY[4, 2]) WITH ORDINALITY;
SELECT (information_schema._pg_expandarray(ARRAY[1])).y;
SELECT word, catcode::text FROM pg_get_keywords() WHERE word IN ('abort', 'between', 'left', 'null', 'ident');
SELECT current_schemas(false) = ARRAY[current_schema], 'pg_catalog' = ANY (current_schemas(true));
SELECT typname::text, typinput::text, typreceive::text, typsend::text, typlen, typarray, typcategory FROM pg_type WHERE oid IN (16, 23, 26, 114, 1007, 1043, 1184, 1700, 2950);
SELECT 5::oid, 5::oid::integer, 'r'::"char", 'r'::"char"::text, '{1}'::oid[], typtype || 'x' FROM (SELECT typtype::text FROM pg_type WHERE oid = 23) t;
SELECT max(oid), min(typtype::text), count(DISTINCT typtype), array_agg(oid ORDER BY oid) FROM pg_type WHERE oid IN (20, 21) AND typtype = 'b';
SELECT name::regtype::text FROM unnest(ARRAY['int[]', '"char"', 'char', 'varchar(3)[]', 'pg_catalog.int4', 'timestamp with time zone[]', '_uuid', 'inet', 'Time', '"numeric"']) name;
DROP TABLE listed;
