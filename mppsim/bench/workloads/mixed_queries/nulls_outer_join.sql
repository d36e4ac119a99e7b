SELECT coalesce(p.category, 'none') AS category, count(*) AS hits, count(e.phrase) AS searches,
       sum(coalesce(e.amount, p.price, 0)) AS worth
FROM events e LEFT JOIN products p ON p.id = e.product_id
GROUP BY 1 ORDER BY 1;
