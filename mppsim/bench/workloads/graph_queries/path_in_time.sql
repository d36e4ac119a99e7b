SELECT count(*) AS paths, sum(b.messages) AS messages
FROM follows a JOIN follows b ON b.source = a.target AND b.since > a.since;
