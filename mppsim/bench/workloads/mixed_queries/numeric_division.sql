SELECT kind, sum(amount / (bytes + 1)) AS per_byte, max(round(amount / 1.19, 2)) AS net
FROM events GROUP BY kind ORDER BY kind;
