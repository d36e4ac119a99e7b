SELECT status, kind, min(url) AS first_url, max(token) AS last_token
FROM events GROUP BY status, kind ORDER BY status, kind;
