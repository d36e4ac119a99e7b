SELECT user_id, product_id, count(*) AS hits, sum(bytes) AS bytes
FROM events GROUP BY user_id, product_id ORDER BY hits DESC, user_id, product_id LIMIT 20;
