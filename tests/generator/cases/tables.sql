CREATE TABLE a (id int NOT NULL, k smallint, n numeric, f float8, s text, c char(4), b boolean) DISTRIBUTED BY (id);
CREATE TABLE b (id bigint NOT NULL, k int, n numeric(7, 2), f real, s varchar(9), d date, v interval) DISTRIBUTED RANDOMLY;
CREATE TABLE r (id int NOT NULL, k int, s text) DISTRIBUTED REPLICATED;
CREATE TABLE empty (id int NOT NULL, k int, n numeric, s text) DISTRIBUTED BY (k);
INSERT INTO a VALUES
    (1, 1, 1.0, 0.5, 'p', 'p', true),
    (2, 1, 1.00, 'NaN', 'q ', 'q', false),
    (3, 2, NULL, '-0', NULL, NULL, NULL),
    (4, NULL, 123456789012345678901.5, 2, '', '', true),
    (5, 0, -2.5, NULL, 'é', 'é', NULL),
    (6, 3, 3, 3, 'p', 'r', false);
INSERT INTO b VALUES
    (1, 1, 1, 0.5, 'p', '1999-01-28', '1 day'),
    (2, 1, NULL, 1.5, 'q', NULL, '24 hours'),
    (3, 2, 2.07, NULL, NULL, '1998-12-01', NULL),
    (4, NULL, 3, 4, '', '1999-01-28', '1 mon'),
    (5000000000, 9, 0, 2, 'r', '2000-02-29', '-3 days');
INSERT INTO r VALUES (1, 1, 'p'), (2, 2, NULL), (3, 2, 'q'), (4, NULL, 'r');
