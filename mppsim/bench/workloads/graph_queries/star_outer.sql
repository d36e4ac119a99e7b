SELECT p.age, count(*) AS combinations, count(s.tips) AS tipped, sum(f.messages) AS messages
FROM people p LEFT JOIN posts s ON s.author = p.id LEFT JOIN follows f ON f.source = p.id
GROUP BY p.age ORDER BY p.age;
