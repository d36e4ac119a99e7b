SELECT a.source, count(*) AS triangles, sum(b.messages) AS messages
FROM follows a JOIN follows b ON b.source = a.target
JOIN follows c ON c.source = a.source AND c.target = b.target
GROUP BY a.source ORDER BY triangles DESC, a.source LIMIT 10;
