SELECT regexp_replace(url, '^https?://([^/]+)/.*$', '\1') AS host, count(*) AS hits
FROM events WHERE status = 404 GROUP BY 1 ORDER BY 1;
