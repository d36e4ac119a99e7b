SELECT count(DISTINCT c.target) AS reached
FROM people p JOIN follows a ON a.source = p.id JOIN follows b ON b.source = a.target
JOIN follows c ON c.source = b.target
WHERE p.age = 30;
