SELECT p.category, extract(year FROM u.born)::int / 10 AS decade, sum(e.amount - p.price) AS margin
FROM events e JOIN users u ON u.id = e.user_id JOIN products p ON p.id = e.product_id
WHERE e.kind IN ('buy', 'cart')
GROUP BY 1, 2 ORDER BY 1, 2;
