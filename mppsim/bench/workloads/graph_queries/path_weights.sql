SELECT count(*) AS paths, sum(a.messages * c.messages) AS weight, max(a.messages + b.messages) AS most
FROM follows a JOIN follows b ON b.source = a.target JOIN follows c ON c.source = b.target
WHERE a.since < DATE '2020-07-01';
