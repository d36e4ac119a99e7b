SELECT s.topic, count(*) AS deliveries, sum(s.tips) AS tips, min(f.since) AS earliest
FROM posts s JOIN follows f ON f.target = s.author
GROUP BY s.topic ORDER BY deliveries DESC, s.topic LIMIT 10;
