-- Expressions over samples.sql, several to a line.

-- Integers
s + s; s - s; s * s; -s; +s; abs(s); s / s; s % s; s + i; s * 2; i + j; i - j; i * j; i / j; i % j
-i; @ i; i + 1; 1 - i; i / 2; i % 3; i % -3; i / -1; 100 / j; mod(i, 4); i % 1000; id % 4; id / 4
big + i; big - 1; big * j; big / j; big % j; -big; abs(big); big / 7; big % 7; id * 3000000000
i & j; i | j; i # j; ~i; i << 3; i >> 1; big << 4; s << 2; big & 255; gcd(i, j); lcm(i, j)
i / nullif(j, 0); i + '5'; i + NULL; sign(i); round(i); round(i, -1); i ^ 2; sqrt(id); div(i, j)

-- Numerics
price + rate; price - rate; price * rate; price / rate; price % rate; price * (1 - rate) * (1 + rate)
price * price * price; -price; abs(price); price + i; price * big; price / 3; 100 / price; i / 7.0
n + m; n - m; n * m; n / m; n % m; div(n, m); -n; abs(n); sign(n); n / 3; 1 / n; n / m / m
n / m * price; (price / 7) / (rate / 3); big / 3.0; big + 0.5; n * n; price / 7 + rate / 3
round(price); round(price, 1); round(price, 4); round(price, -2); round(n); round(n, 2); round(n, -3)
round(n, j); round(n / m, 2); trunc(price); trunc(price, 1); trunc(n, 1); trunc(n, -1); ceil(price)
floor(price); ceil(n); floor(m); scale(n); scale(price); sqrt(price); sqrt(n); sqrt(m); sqrt(rate / 3)
sqrt(price / 7 / 11 * (rate / 3)); exp(rate); ln(price); ln(n); log(m); log(2, price); log10(rate)
power(price, 2); rate ^ 3; power(rate, 0.5); power(2.0, j); power(rate, -2); factorial(j)
width_bucket(price, 0, 20, 4); width_bucket(n, 5, -30, 7); width_bucket(price, 0, rate, j)
price + '1.234'; 1e3 * price; 1.5e-3 + price; 0.1 + 0.2; 23 / 40.0; 99999999999999999999 + id

-- Floats
f + g; f - g; f * g; f / g; -f; abs(f); r + r; r * r; r / r; r + f; r + i; r * 2; r + price; f + n
f * f; g * 1e-320; sign(f); round(f); trunc(f); ceil(f); floor(f); sqrt(f); cbrt(f); exp(f); ln(f)
log(f); f ^ 2; power(f, g); degrees(g); radians(g); sin(g); cos(g); tan(g); cot(g); asin(g); acos(g)
atan(g); atan2(f, g); sinh(g); cosh(g); tanh(g); asinh(g); acosh(g); atanh(g); pi(); |/ f
width_bucket(g, 0, 1, 10); random() < 1; floor(random() * 1) + id

-- Comparisons
i = j; i <> j; i < j; i <= big; s > j; i >= 4; 4 > i; s < 100000; s > -100000; big = 3; i = 7.0
i < 4.5; i = 4.5; i BETWEEN 0 AND 7; i NOT BETWEEN -7 AND 4; i > 5 AND i < 3; id BETWEEN 0 AND 99
big BETWEEN -9000000000000000000 AND 9000000000000000000; big >= 9223372036854775807; id > 99
price = rate; price < rate; price > 2.499; price BETWEEN 0.05 AND 2.5; price = 0.050; n < m; n = 2
n > price; n / 3 > 0.5; price * price * price > 15; price * price * price BETWEEN -1 AND 16
price < 1e30; f = f; f < g; f > 1; f <> g; r = f; r = 0.1; r < i; f >= 'NaN'; f = price
t = u; t < u; t >= 'a'; t <> ''; 'b' > t; c = v; c = 'ab  '; c = t; c < 'abd'; v = 'ab'; v = 'ab '
d < e; d = ts; d <= '1998-09-02'; d <= date '1998-12-01' - interval '90 days'; ts < tz; tz > d
d < timestamp '1998-09-02 00:00:01'; d = timestamp '1998-09-02 01:00'; tz >= '2021-07-02'
tm < '12:00'; iv = iv2; iv < iv2; iv > '1 day'; a = b; a < b; i IS DISTINCT FROM j
t IS NOT DISTINCT FROM u; n IS DISTINCT FROM NULL; f IS NOT DISTINCT FROM f; (i, j) < (7, 3)
i IN (7, 4); i IN (0, 1, 2); i IN (7, 4, 100, -7, 55); i NOT IN (7, 0, NULL); i IN (j, 7)
big IN (3, 255, 10000000000, -5, 77, 9223372036854775807); i IN (7.0, 4.5); price IN (2.5, 0.05, 7)
n IN (2, 1.50); f IN (0.5, 'NaN'); t IN ('42', ''); t NOT IN ('a', 'b', 'c', 'd', '42'); c IN ('ab', 'Z ')
t IN (u, NULL); d IN ('2020-02-29', '1998-09-02'); iv IN ('30 days', '0'); 4 IN (i, j)
price * price * price IN (15.625, 0); s IN (3, 100000); NULL::integer IN (id, id + 1)

-- Logic and branches
a AND b; a OR b; NOT a; a IS TRUE; a IS NOT FALSE; a IS UNKNOWN; i IS NULL; t IS NOT NULL; a AND NULL
a OR b OR i > 5; NOT (a AND i > 0 AND i < 50); j <> 0 AND id / j > 1; j = 0 OR id / j > 1
id > 1 AND t LIKE '%o%' AND j < 5; (a AND id > 3) OR (NOT b AND t <> ''); t = '42' OR t IS NULL
t ~ '^\d+$' AND t::integer > 5; id < 100 AND true; id > 100 OR a
CASE WHEN a THEN i ELSE j END; CASE WHEN a THEN price END; CASE WHEN a THEN NULL ELSE t END
CASE WHEN a THEN 1 ELSE 0 END; CASE WHEN b THEN f ELSE 1 END; CASE WHEN b THEN t ELSE 'none' END
CASE WHEN j = 0 THEN -1 ELSE id / j END; CASE WHEN j <> 0 THEN id / j WHEN a THEN 5 END
CASE WHEN id > 100 THEN 1 / (id - id) ELSE 2 END; CASE id WHEN 1 THEN 'x' WHEN 2 THEN u ELSE t END
CASE WHEN a THEN n WHEN b THEN price ELSE 0 END; CASE WHEN m <> 0 THEN n / m END
CASE WHEN a THEN iv ELSE iv2 END; CASE WHEN a THEN d ELSE ts END; CASE WHEN a THEN b ELSE NOT b END
CASE WHEN t = '42' THEN t::integer ELSE 0 END; CASE WHEN t IS NULL THEN 'null' ELSE upper(t) END
CASE WHEN a THEN price * 2 ELSE price + 1 END; CASE WHEN id > 0 THEN 1 ELSE id END
coalesce(i, j); coalesce(i, j, 0); coalesce(t, u, 'z'); coalesce(n, price, 1); coalesce(id, 1 / (id - id))
coalesce(f, g * 2); coalesce(t, 'x') = 'x'; coalesce(iv, iv2); coalesce(NULL, d); nullif(i, j)
nullif(t, ''); nullif(price, 0); greatest(i, j); least(i, j, 3); greatest(t, u); least(f, g)
greatest(n, m); least(d, e); greatest(iv, iv2); greatest(NULL, i); num_nulls(i, j, t); num_nonnulls(i, a)

-- Casts
i::smallint; big::integer; s::bigint; i::real; big::float8; i::numeric(6, 1); i::text; i::boolean
a::integer; a::text; price::integer; n::bigint; n::numeric(10, 2); price::numeric(4, 1); n::float8
price::float8; price::real; (n / 3)::float8; n::text; price::text; f::integer; g::bigint; f::real
r::float8; f::text; g::text; r::text; (id / 7::float8)::numeric; (id / 7::real)::numeric
(id * 1e20::float8 / 3)::numeric; (id / 8::float8)::numeric(5, 2); (id * 1e-9::float8)::numeric
t::integer; v::smallint; v::numeric; v::float8; t::boolean; p::date; t::varchar(3); t::char(3)
c::text; c::varchar(2); v::char(5); i::char(2); d::timestamp; d::timestamptz; ts::date; ts::time
ts::timestamptz; tz::timestamp; tz::date; tz::time; tm::interval; iv::time; d::text; ts::text; iv::text
d::texp::date; ts::text::timestamp; tz::text::timestamptz; iv::text::interval; tm::text::time
n::text::numeric; price::text::numeric; f::text::float8; r::text::real; big::text::bigint
(id || '.5e1')::numeric; ts2::text::timestamptz; (id / 4.0)::text::float8; (id * 5000)::text::smallint
date(ts); text(i); float8(price); int4(v); date('2020-01-05')

-- Literals
' 12 '::integer; '1.5'::integer; '99999999999'::integer; '+7'::smallint; '1e400'::float8; '.5'::numeric
'1e-2'::numeric; '-0.0'::numeric; '-0'::float8; 'inf'::real; '1e-50'::real; 'abc'::numeric; 'yes'::boolean
'OFF'::boolean; 'o'::boolean; 1e15::float8; 123456789012345::float8; 0.0001::float8; 1234567::real
'2020-1-5'::date; '20200105'::date; '1/5/2020'::date; 'Jan 5, 2020'::date; '5 January 2020'::date
'2020-Jan-05'::date; '2021-02-29'::date; '2020-13-01'::date; 'soon'::date; '1/5/69'::date; 'epoch'::timestamp
'2020-01-05T10:11:12Z'::timestamptz; '2020-01-05 10:11:12-0330'::timestamptz; '2020-01-05 1:02 pm'::timestamp
'2020-07-05 10:00 America/New_York'::timestamptz; '2020-01-05 10:00 PST'::timestamptz; '25:00'::time
'2021-03-28 02:30'::timestamptz; '2021-10-31 02:30'::timestamptz; '2020-01-05 10:00+05'::timestamp
'2020-01-05 24:00'::timestamp; '12:00:00.1234567'::time; '12:30 am'::time; '2020-01-05 10:61'::timestamp
interval '1.5 years'; interval '1.5 months'; interval '1.5 weeks'; interval '90'; interval '1-2'
interval '3 4:05:06'; interval '2 hours ago'; interval 'P1Y2M3DT4H5M6.5S'; interval '1h30m'; interval 'x'
interval '-1 day +2 hours'; interval '1 day 1 day'; interval '90' day; interval '3' month; interval '1 century'

-- Text
t || u; c || v; t || i; price || 'x'; a || t; d || ''; concat(t, i, a, c); concat_ws('-', t, NULL, j, u)
concat_ws(u, 'a', 'b'); length(t); length(c); char_length(v); octet_length(t); octet_length(c)
bit_length(t); upper(t); lower(t); initcap(t); reverse(t); md5(t); md5(repeat('ab', 25 + id * 3)); ascii(t)
chr(id + 64); chr(j); to_hex(i); to_hex(big); substring(t FROM 2 FOR 3); substr(t, j); substr(t, -1, 4)
substr(t, 2, j); substr('constant', id, 2); substr(c, 1, 4); left(t, j); right(t, j); left(t, -2)
right(t, 3); lpad(t, 8); rpad(t, 15, 'xy'); lpad(u, j, '€a'); rpad(t, 20, u); trim(t); ltrim(t); rtrim(t)
trim(BOTH 'Hd' FROM t); btrim(t, u); ltrim(t, ''); position(u IN t); strpos(t, 'b'); replace(t, u, '<>')
replace(t, 'o', ''); translate(t, 'lo€', '01'); split_part(t, ',', 2); split_part(t, u, j); repeat(u, j)
split_part(t, ' ', -1); overlay(t PLACING 'XY' FROM 2); overlay(t PLACING u FROM 3 FOR 4)
starts_with(t, 'He'); t ^@ u; quote_literal(t); quote_ident(v); format('%s is %s%%', t, i)
format('%2$L %1$I', 'a b', t); format('[%5s|%-5s]', u, j); format('%s %s', t); format(u, i)
upper(substr(t, 1, 2)) = 'HE'; length(t) > 3; quote_ident('order'); quote_ident('year'); lower(t) || lower(t)

-- Patterns
t LIKE p; t NOT LIKE p; t LIKE 'H%'; t LIKE '%d'; t LIKE '%quick%fox%'; t LIKE '%o_o%'; t LIKE '_ñ__b%'
t LIKE ''; t LIKE '%'; t LIKE '__'; t LIKE '%_b%'; t LIKE '%\_'; t LIKE '%50!%%' ESCAPE '!'; t ILIKE '%WORLD'
t LIKE '%\ %' ESCAPE ''; t NOT ILIKE 'h%'; c LIKE 'ab'; c LIKE 'ab%'; c LIKE 'ab    '; c LIKE '%f'; c LIKE 'ab_%'
'Hello' LIKE p; t LIKE '%%o%%'; t ~ 'o.*o'; t ~* '^h'; t !~ '[0-9]'; t ~ '\yfox\y'; t ~ '[[:upper:]]'
t ~ '('; c ~ 'b$'; t SIMILAR TO '%(fox|World)%'; t SIMILAR TO '[0-9]+'; t NOT SIMILAR TO 'a,_,,c'
regexp_like(t, 'HELLO', 'i'); regexp_replace(t, 'o', '0'); regexp_replace(t, '\s+', '_', 'g')
regexp_replace(t, '(\w+), (\w+)', '\2 \1 [\&]'); regexp_replace(t, '^.', '', 'g'); regexp_replace(t, 'x+', '-', 'g')
regexp_replace(t, 'L', '\\', 'gi'); substring(t FROM '[a-z]+'); substring(t FROM ', (\w)'); regexp_count(t, 'o')
substring(t SIMILAR '%#"o_#"%' ESCAPE '#'); regexp_substr(t, '(\w)\w', 3); regexp_count(t, '^.')

-- Dates and times
d + j; j + d; d - 30; d - e; d + tm; d + iv; d - iv; iv + d; e + interval '1 month'; ts + iv; ts - iv2
ts - ts2; tz + iv; tz + interval '1 day'; tz - interval '24 hours'; tz - ts; tm + iv; tm - iv; tm - tm
iv + iv2; iv - iv2; -iv; iv * 2; iv * 1.37; j * iv; iv / 7; iv / j; justify_days(iv); justify_hours(iv)
justify_interval(iv); justify_interval(iv2); justify_interval(iv - iv2); age(ts, ts2); age(d, e); age(ts2, ts)
d - '2020-01-01'; ts + '1 hour'; ts AT TIME ZONE 'Asia/Tokyo'; tz AT TIME ZONE 'America/New_York'
tz AT TIME ZONE 'utc'; tz AT TIME ZONE 'nowhere'; date_bin('15 minutes', ts, '2001-01-01')
extract(year FROM d); extract(month FROM d); extract(day FROM d); extract(quarter FROM d); extract(week FROM d)
extract(dow FROM d); extract(isodow FROM d); extract(doy FROM d); extract(isoyear FROM d); extract(epoch FROM d)
extract(decade FROM d); extract(century FROM d); extract(millennium FROM d); extract(julian FROM d)
extract(hour FROM d); extract(hour FROM ts); extract(minute FROM ts); extract(second FROM ts)
extract(milliseconds FROM ts); extract(microseconds FROM tm); extract(epoch FROM ts); extract(epoch FROM tm)
extract(hour FROM tz); extract(day FROM tz); extract(timezone FROM tz); extract(timezone_hour FROM tz)
extract(year FROM iv); extract(month FROM iv); extract(day FROM iv); extract(hour FROM iv); extract(second FROM iv)
extract(epoch FROM iv); extract(quarter FROM iv); extract(dow FROM iv); extract(year FROM d) = 2020
date_part('year', d); date_part('hour', d); date_part('second', ts); date_part('epoch', tz); date_part('eon', ts)
date_trunc('year', ts); date_trunc('quarter', ts); date_trunc('month', e); date_trunc('week', ts)
date_trunc('day', tz); date_trunc('hour', tz); date_trunc('minute', ts); date_trunc('century', ts)
date_trunc('decade', ts); date_trunc('day', tz, 'Asia/Tokyo'); date_trunc('hour', iv); date_trunc('year', iv)
date_trunc(CASE WHEN a THEN 'month' ELSE 'day' END, ts); make_date(2020, j, 29); make_date(-44, 3, id)
make_time(id, j, 1.5); make_timestamp(2020, 1, id, 1, 2, 3.25); make_interval(1, j, 0, id); to_timestamp(id * 1e8 + 0.5)
to_char(ts, 'YYYY-MM-DD HH24:MI:SS.MS US'); to_char(ts, 'FMDay, FMMonth FMDDth YYYY BC'); to_char(ts, 'Dy Mon MONTH day')
to_char(ts, 'HH12:MI am "Q"Q WW IW IYYY DDD D ID W YY J'); to_char(tz, 'HH24 TZ OF'); to_char(e, 'yyyymm')
to_char(iv, 'DD HH24:MI:SS'); to_char(ts, ''); to_date(to_char(e, 'DD Mon YYYY'), 'DD Mon YYYY')
to_date('20200229', 'YYYYMMDD'); to_date('2020-2-3', 'YYYY-MM-DD'); to_date('2021-02-30', 'YYYY-MM-DD')
to_date('2020', 'YYYY-MM'); to_date('x', 'YYYY'); to_date('03/04/21', 'MM/DD/YY'); to_date('2020 060', 'YYYY DDD')
to_timestamp('2020-07-01 01:02:03.5 PM', 'YYYY-MM-DD HH12:MI:SS.MS AM'); to_timestamp('5 march 2020', 'DD Month YYYY')
to_char(price, '9,999.99'); to_char(price, 'FM999,990.00'); to_char(price, 'FM9999.99'); to_char(i, '000')
to_char(price, 'S9999.9'); to_char(price, '9999.9MI'); to_char(price, '9999PR'); to_char(price, '$9990.99')
to_char(i, 'FM9G999'); to_char(id / 8::float8, '0.00%'); current_date - current_date; now() = current_timestamp

-- The session, and calls that do not exist
current_setting('TimeZone'); current_setting('nothing', true); current_setting('nothing'); pg_typeof(i + 1.0)::text
i + t; t = i; d + d; lower(i); nothing(i); round(f, 2); a + 1; d::integer; coalesce(i, t); i || j; f % 2

-- Arguments that are refused, and rare forms
log(1, price); width_bucket(f, 0, 1, j); width_bucket(f, 0, g, 3)
'H' LIKE 'H%' ESCAPE 'ab'; regexp_like(t, 'o', 'z'); regexp_count(t, 'L', j, 'i'); regexp_substr(t, '\w', j)
format('%I', t); overlay(t PLACING u FROM j); overlay('abcdef' PLACING u FROM 2 FOR j); rtrim(t, u)
substr('\x0102030405'::bytea, j); substr('\x0102030405'::bytea, j, 3); substr('\x010203'::bytea, 2, j)
decode(u, 'base64'); date_trunc('dow', ts); date_trunc('eon', iv); date_trunc('day', iv)
date_bin(iv2, ts2, '2001-01-01'); to_char(iv, 'Day'); to_char(ts, 'TZ OF'); to_char(i, '"none"')
to_timestamp('13', 'HH12'); iv * 1e30; jsonb_set('1', '{a}', '2'); jsonb_set('[1]', '{a}', '2')
jsonb_set('{"a": 1}', '{NULL}', '2'); '1'::jsonb - 'a'; factorial(j - 9)
date_trunc('julian', tz); date_trunc('isoyear', ts); date_trunc('doy', iv); date_trunc('week', iv)
date_trunc('timezone', ts); date_trunc('epoch', ts)
