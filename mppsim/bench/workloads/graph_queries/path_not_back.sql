SELECT a.source, count(*) AS paths
FROM follows a JOIN follows b ON b.source = a.target AND b.target <> a.source
GROUP BY a.source ORDER BY paths DESC, a.source LIMIT 10;
