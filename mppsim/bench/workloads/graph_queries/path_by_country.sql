SELECT p.country, count(*) AS paths, avg(b.messages) AS messages
FROM people p JOIN follows a ON a.source = p.id JOIN follows b ON b.source = a.target
GROUP BY p.country ORDER BY p.country;
