SELECT country, count(*) AS idle, count(born) AS with_birthday
FROM users
WHERE id NOT IN (SELECT user_id FROM events WHERE amount IS NOT NULL)
GROUP BY country ORDER BY country;
