SELECT status, corr(seconds, bytes) AS with_size, corr(amount, seconds) AS with_amount
FROM events GROUP BY status ORDER BY status;
