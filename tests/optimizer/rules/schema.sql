CREATE TABLE a (id int NOT NULL, k int, x int, s text);
CREATE TABLE b (id int NOT NULL, k int, y int, f float8);
CREATE TABLE c (id int NOT NULL, k int, z numeric(7, 2));
