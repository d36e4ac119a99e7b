SELECT phrase, count(*) AS hits, avg(seconds) AS mean
FROM events WHERE phrase IS NOT NULL
GROUP BY phrase ORDER BY hits DESC, phrase LIMIT 20;
