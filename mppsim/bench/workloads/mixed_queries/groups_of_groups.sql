SELECT hits, count(*) AS sessions, max(span) AS longest
FROM (
    SELECT token, count(*) AS hits, extract(epoch FROM max(happened) - min(happened)) AS span
    FROM events GROUP BY token
) AS visits
GROUP BY hits ORDER BY hits;
