SELECT user_id, count(*) AS hits, sum(amount) AS spent, max(happened) AS latest
FROM events GROUP BY user_id ORDER BY hits DESC, user_id LIMIT 20;
