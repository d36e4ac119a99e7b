SELECT s.browser, count(*) AS hits, sum(e.bytes) AS bytes
FROM events e JOIN sessions s ON s.token = e.token
GROUP BY s.browser ORDER BY s.browser;
