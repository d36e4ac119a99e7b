SELECT p.category, count(*) AS hits
FROM events e JOIN products p ON p.id = e.product_id
WHERE p.title ILIKE '%MA%' AND e.phrase ILIKE 'B%'
GROUP BY p.category ORDER BY p.category;
