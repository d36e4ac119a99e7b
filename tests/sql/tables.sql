CREATE TABLE dept (id int PRIMARY KEY, name varchar(12), region char(5), budget numeric(9,2)) DISTRIBUTED BY (id);
CREATE TABLE emp (id int NOT NULL, dept int, name text, pay numeric(7,2), age smallint, hired date, score float8, boss bigint) DISTRIBUTED BY (id);
CREATE TABLE l (a int, b int) DISTRIBUTED RANDOMLY;
CREATE TABLE r (a bigint, c int) DISTRIBUTED BY (c);
CREATE TABLE codes (a smallint, label text) DISTRIBUTED REPLICATED;
CREATE TABLE nobody (a int, b int) DISTRIBUTED BY (a);
INSERT INTO dept VALUES (1, 'tools', 'north', 1000.50), (2, 'toys', 'east', 200), (3, 'tea', 'east', NULL), (4, 'empty', NULL, 0);
INSERT INTO emp VALUES
  (1, 1, 'ann', 900.00, 51, '2001-02-03', 1.5, NULL), (2, 1, 'bob', 450.25, 33, '2010-06-30', 2.25, 1),
  (3, 1, 'cy', 450.25, 28, '2010-07-01', NULL, 1), (4, 2, 'di', 300.10, NULL, '2015-12-31', -4, 1),
  (5, 2, 'ed', NULL, 45, NULL, 8, 4), (6, 3, 'flo', 120.00, 19, '2020-02-29', 0.5, 4),
  (7, NULL, 'gus', 50.75, 33, '2020-03-01', 3, 6), (8, NULL, NULL, 50.75, 60, '2020-03-01', 3, NULL);
INSERT INTO l VALUES (1, 1), (1, 1), (1, 2), (2, NULL), (3, 3), (NULL, 4), (NULL, NULL), (NULL, NULL), (5, 0);
INSERT INTO r VALUES (1, 1), (2, NULL), (2, 5), (4, 3), (NULL, NULL), (5, 7);
INSERT INTO codes VALUES (1, 'one'), (2, 'two'), (3, NULL);
