SELECT count(*) AS combinations, sum(s.words) AS words
FROM follows a JOIN follows b ON b.source = a.target
JOIN follows c ON c.source = b.target AND c.target = a.source
JOIN posts s ON s.author = a.source;
