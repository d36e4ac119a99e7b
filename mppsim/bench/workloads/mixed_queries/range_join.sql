SELECT b.id, count(*) AS hits, avg(e.seconds) AS mean
FROM events e JOIN bands b ON e.bytes >= b.low AND e.bytes < b.high
GROUP BY b.id ORDER BY b.id;
