SELECT date_trunc('hour', happened) AS hour, count(*) AS hits,
       count(*) FILTER (WHERE status >= 500) AS failures, avg(seconds) AS mean
FROM events GROUP BY 1 ORDER BY 1;
