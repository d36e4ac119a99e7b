SELECT count(*) AS only_looked
FROM (
    SELECT user_id, product_id FROM events WHERE kind = 'cart'
    EXCEPT
    SELECT user_id, product_id FROM events WHERE kind = 'buy'
) AS abandoned;
