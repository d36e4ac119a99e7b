SELECT count(*) AS squares
FROM follows a JOIN follows b ON b.source = a.target JOIN follows c ON c.source = b.target
JOIN follows d ON d.source = c.target AND d.target = a.source
WHERE a.source < b.source AND a.source < c.source AND a.source < d.source AND b.source <> d.source;
