SELECT CASE WHEN amount IS NULL THEN 'free' WHEN amount < 20 THEN 'cheap' ELSE 'dear' END AS class,
       product_id IS NULL AS no_product, count(nullif(status, 200)) AS odd,
       sum(CASE WHEN phrase IS NULL THEN bytes END) AS bytes
FROM events GROUP BY 1, 2 ORDER BY 1, 2;
