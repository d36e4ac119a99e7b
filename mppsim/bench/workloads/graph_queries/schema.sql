-- A social network. The sizes are for N rows of follows.

-- N / 10 rows
CREATE TABLE people (id int NOT NULL, country text NOT NULL, age int NOT NULL) DISTRIBUTED BY (id);

-- No pair comes twice. Both degrees follow a power law, and the same people have many of each.
CREATE TABLE follows (
    source int NOT NULL,
    target int NOT NULL,
    since date NOT NULL,
    messages int NOT NULL
) DISTRIBUTED BY (source);

-- N / 2 rows. Those with many followers write the most, and topics follow a power law.
CREATE TABLE posts (
    id int NOT NULL,
    author int NOT NULL,
    topic int NOT NULL,
    words int NOT NULL,
    tips numeric(8, 2)  -- 70% NULL
) DISTRIBUTED BY (id);
