SELECT kind, stddev_samp(seconds) AS seconds, var_pop(bytes) AS bytes, stddev_pop(amount) AS amount
FROM events GROUP BY kind ORDER BY kind;
