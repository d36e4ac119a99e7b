SELECT kind, count(DISTINCT user_id) AS users, count(DISTINCT token) AS sessions, count(*) AS hits
FROM events GROUP BY kind ORDER BY kind;
