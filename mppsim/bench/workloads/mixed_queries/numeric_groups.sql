SELECT amount % 1 AS cents, count(*) AS hits, sum(bytes) AS bytes FROM events GROUP BY 1 ORDER BY 1;
