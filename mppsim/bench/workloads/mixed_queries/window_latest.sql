SELECT kind, count(*) AS users
FROM (
    SELECT kind, row_number() OVER (PARTITION BY user_id ORDER BY happened DESC, id) AS age
    FROM events
) AS history
WHERE age = 1 GROUP BY kind ORDER BY kind;
