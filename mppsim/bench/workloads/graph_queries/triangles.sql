SELECT count(*) AS triangles
FROM follows a JOIN follows b ON b.source = a.target
JOIN follows c ON c.source = b.target AND c.target = a.source;
