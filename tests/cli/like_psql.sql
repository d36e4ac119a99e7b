select 1 as a, 'x' as long_name, null as n, 2.5::numeric as m;
select E'a\nbcd\n' as "two
lines", 12 as num, E'tab\there\r\x01' t, '日本語é' as wide, E'l1\nl2' as last, 5 "x
y" from generate_series(1,2);
select 1 where false;
\x
select 1 as a, 'x' as long_name, null as n;
select E'a\nbcd\n' as "two
lines", 12 as num, '日本語é' as wide, E'l1\nl2 long enough to go past' as last, 5 "x
y" from generate_series(1,2);
select E'a\nbcd long enough to go past' as t, 'q' as u;
select 1 where false;
\x off
\set a 'it''s\tok' b :a
\echo :a :'a' :"a" :nope 'x  y' "q r"
\set q 'select 1; select 2'
:q;
select :'a' as :"a", ':a', $$;:a$$, $t$ $$ ; $t$, /* ; /* ; */ */ 1::int, E'\';'; -- c ;
select (1;2);
-- lead
select 1,
  nope from generate_series(1,2);
drop table if exists zzz;
set client_min_messages = warning;
create temp table t(a int);
copy t from stdin;
1
2
\.
copy (select * from t order by a) to stdout;
select 3 \g
select 4
