SELECT count(*) AS squares
FROM follows a JOIN follows b ON b.source = a.target JOIN follows c ON c.source = b.target
JOIN follows d ON d.source = c.target AND d.target = a.source;
