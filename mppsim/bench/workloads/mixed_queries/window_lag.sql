SELECT before, kind, count(*) AS steps
FROM (
    SELECT kind, lag(kind) OVER (PARTITION BY token ORDER BY happened, id) AS before FROM events
) AS steps
GROUP BY before, kind ORDER BY before, kind;
