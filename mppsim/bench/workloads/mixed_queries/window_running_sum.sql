SELECT count(*) AS over_budget
FROM (
    SELECT sum(amount) OVER (PARTITION BY product_id ORDER BY id) AS running
    FROM events WHERE amount IS NOT NULL
) AS totals
WHERE running > 1000;
