SELECT kind, status, extract(month FROM happened) AS month, count(*) AS hits, sum(amount) AS spent
FROM events GROUP BY CUBE (1, 2, 3) ORDER BY 1, 2, 3;
