-- The query of minirepro.sql.
SELECT c.tier, count(*) AS sales, sum(s.amount) AS revenue
FROM retail.sales s
JOIN retail.customers c ON c.id = s.customer_id
WHERE c.country = 'PT' AND s.sold_on >= date '2021-07-01'
GROUP BY c.tier;
