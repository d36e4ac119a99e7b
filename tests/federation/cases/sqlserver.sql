-- a join under an aggregate
SELECT t0.c1 AS c1, t0.c2 AS c2, t0.c3 AS c3, t0.c4 AS c4 FROM (SELECT t5.[tier] AS c1, CAST(SUM(t6.[amount]) AS NUMERIC(22, 2)) AS c2, COUNT_BIG(*) AS c3, CAST(SUM(CAST(t6.[quantity] AS NUMERIC(22, 0))) AS BIGINT) AS c4 FROM [orders] AS t6 JOIN [customers] AS t5 ON (t6.[customer] = t5.[id]) GROUP BY t5.[tier]) AS t0

-- text groups by its bytes, not by case or without trailing blanks
SELECT CAST(t0.[status] AS NVARCHAR(MAX)) AS c1 FROM [orders] AS t0

-- and is equal by its bytes
SELECT CAST(t0.[status] AS NVARCHAR(MAX)) AS c1 FROM [orders] AS t0

-- and sorts by its bytes
SELECT CAST(t0.[status] AS NVARCHAR(MAX)) AS c1 FROM [orders] AS t0

-- a top-N by text
SELECT t0.[id] AS c1, CAST(t0.[status] AS NVARCHAR(MAX)) AS c2 FROM [orders] AS t0

-- NULL sorts last
SELECT t0.c1 AS c1, t0.c2 AS c2 FROM (SELECT TOP 4 t3.[id] AS c1, t3.[quantity] AS c2 FROM [orders] AS t3 ORDER BY CASE WHEN t3.[quantity] IS NULL THEN 1 ELSE 0 END ASC, t3.[quantity] ASC, CASE WHEN t3.[id] IS NULL THEN 1 ELSE 0 END ASC, t3.[id] ASC) AS t0

-- and first when descending
SELECT t0.c1 AS c1, t0.c2 AS c2 FROM (SELECT TOP 5 t3.[id] AS c1, t3.[quantity] AS c2 FROM [orders] AS t3 ORDER BY CASE WHEN t3.[quantity] IS NULL THEN 1 ELSE 0 END DESC, t3.[quantity] DESC, CASE WHEN t3.[id] IS NULL THEN 1 ELSE 0 END ASC, t3.[id] ASC) AS t0

-- integer division truncates towards zero
SELECT t0.c1 AS c1, t0.c2 AS c2, t0.c3 AS c3 FROM (SELECT t4.c1 AS c1, t4.c2 AS c2, COUNT_BIG(*) AS c3 FROM (SELECT CAST(t5.[quantity] AS INTEGER) / 2 AS c1, CAST(t5.[quantity] AS INTEGER) % 2 AS c2 FROM [orders] AS t5) AS t4 GROUP BY t4.c1, t4.c2) AS t0

-- a semi join
SELECT t0.[id] AS c1 FROM [customers] AS t0 WHERE EXISTS(SELECT 1 AS c FROM [orders] AS t2 WHERE (t0.[id] = t2.[customer]) AND (t2.[id] < 9))

-- an anti join
SELECT t0.[id] AS c1 FROM [customers] AS t0 WHERE NOT EXISTS(SELECT 1 AS c FROM [orders] AS t2 WHERE (t0.[id] = t2.[customer]))

-- DISTINCT
SELECT t0.c1 AS c1 FROM (SELECT t2.[customer] AS c1 FROM [orders] AS t2 GROUP BY t2.[customer]) AS t0

-- UNION ALL
SELECT t0.c1 AS c1 FROM (SELECT t2.[customer] AS c1 FROM [orders] AS t2 UNION ALL SELECT t3.[id] AS c1 FROM [customers] AS t3) AS t0

-- a window
SELECT t0.c1 AS c1, t0.c2 AS c2 FROM (SELECT t3.[id] AS c1, t3.[customer] AS c4, t3.[quantity] AS c5, RANK() OVER (PARTITION BY t3.[customer] ORDER BY CASE WHEN t3.[quantity] IS NULL THEN 1 ELSE 0 END ASC, t3.[quantity] ASC, CASE WHEN t3.[id] IS NULL THEN 1 ELSE 0 END ASC, t3.[id] ASC) AS c6, CAST(SUM(CAST(t3.[quantity] AS NUMERIC(22, 0))) OVER (PARTITION BY t3.[customer] ORDER BY CASE WHEN t3.[quantity] IS NULL THEN 1 ELSE 0 END ASC, t3.[quantity] ASC, CASE WHEN t3.[id] IS NULL THEN 1 ELSE 0 END ASC, t3.[id] ASC RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS BIGINT) AS c2 FROM [orders] AS t3) AS t0 WHERE (t0.c6 = 2)

-- a scalar subquery
SELECT t0.[id] AS c1 FROM [orders] AS t0 WHERE (t0.[amount] = (SELECT t2.c3 AS c3 FROM (SELECT MAX(t4.[amount]) AS c3 FROM [orders] AS t4) AS t2))

-- LATERAL
SELECT t0.c1 AS c1 FROM (SELECT CAST(SUM(CAST(t2.c3 AS NUMERIC(31, 0))) AS NUMERIC(31, 0)) AS c1 FROM (SELECT COALESCE(t4.c5, 0) AS c3 FROM [customers] AS t6 LEFT JOIN (SELECT t7.[customer] AS c8, COUNT_BIG(*) AS c5 FROM [orders] AS t7 GROUP BY t7.[customer]) AS t4 ON (t6.[id] = t4.c8)) AS t2) AS t0

-- FULL JOIN
SELECT t0.c1 AS c1 FROM (SELECT COUNT_BIG(*) AS c1 FROM (SELECT t2.[id] AS c3 FROM [customers] AS t2) AS t4 FULL JOIN (SELECT t5.[id] AS c6 FROM [orders] AS t5) AS t7 ON (t4.c3 = t7.c6)) AS t0

-- quotes and backslashes stay text
SELECT CAST(t0.[status] AS NVARCHAR(MAX)) AS c1 FROM [orders] AS t0

-- only it reports an overflow as we do
SELECT t0.[quantity] AS c1, t0.[customer] AS c2 FROM [orders] AS t0

-- a divisor may be zero
SELECT t0.[quantity] AS c1, t0.[id] AS c2 FROM [orders] AS t0 WHERE (t0.[quantity] <> 0)

-- case depends on the locale
SELECT CAST(t0.[status] AS NVARCHAR(MAX)) AS c1 FROM [orders] AS t0

-- more rows would move
SELECT t0.[id] AS c1 FROM [customers] AS t0
SELECT t0.[id] AS c1 FROM [customers] AS t0
