SELECT p.country, count(*) AS triangles
FROM follows a JOIN follows b ON b.source = a.target
JOIN follows c ON c.source = b.target AND c.target = a.source
JOIN people p ON p.id = a.source JOIN people q ON q.id = b.source AND q.country = p.country
GROUP BY p.country ORDER BY p.country;
