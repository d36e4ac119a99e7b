SELECT floor(ln(seconds))::int AS magnitude, count(*) AS hits, avg(sqrt(bytes)) AS size,
       exp(avg(ln(amount + 1))) AS typical_amount
FROM events GROUP BY 1 ORDER BY 1;
