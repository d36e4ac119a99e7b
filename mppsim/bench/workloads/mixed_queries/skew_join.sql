SELECT u.country, count(*) AS hits, sum(e.amount) AS spent
FROM events e JOIN users u ON u.id = e.user_id
GROUP BY u.country ORDER BY u.country;
