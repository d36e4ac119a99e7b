-- A web shop's log. The sizes are for N events.

-- Roughly in order of time. Users and products follow Zipf's law.
CREATE TABLE events (
    id bigint NOT NULL,
    happened timestamp NOT NULL,
    user_id int NOT NULL,
    token text NOT NULL,  -- of a session
    kind text NOT NULL,
    product_id int,  -- 30% NULL
    url text NOT NULL,  -- most are distinct
    phrase text,  -- 80% NULL
    amount numeric(12, 2),  -- 60% NULL
    seconds double precision NOT NULL,
    status smallint NOT NULL,
    bytes int NOT NULL
) DISTRIBUTED BY (id);

-- N / 8 rows
CREATE TABLE sessions (token text NOT NULL, browser text NOT NULL, campaign text)
DISTRIBUTED BY (token);

-- N / 10 rows
CREATE TABLE users (
    id int NOT NULL,
    email text NOT NULL,
    name text NOT NULL,
    country text NOT NULL,
    born date,
    invited_by int
) DISTRIBUTED BY (id);

-- N / 100 rows
CREATE TABLE products (
    id int NOT NULL,
    title text NOT NULL,
    category text NOT NULL,
    price numeric(12, 2) NOT NULL
) DISTRIBUTED BY (id);

-- N / 10 wide rows
CREATE TABLE readings (
    id bigint NOT NULL,
    device int NOT NULL,
    level0 float8, count0 int, level1 float8, count1 int, level2 float8, count2 int,
    level3 float8, count3 int, level4 float8, count4 int, level5 float8, count5 int,
    level6 float8, count6 int, level7 float8, count7 int, level8 float8, count8 int,
    level9 float8, count9 int,
    place text NOT NULL,
    remark text NOT NULL
) DISTRIBUTED BY (id);

-- 40 ranges of sizes
CREATE TABLE bands (id int NOT NULL, low int NOT NULL, high int NOT NULL) DISTRIBUTED BY (id);
