SELECT kind, count(*) AS hits FROM events
WHERE url LIKE '%/ka%/1%' AND url NOT LIKE '%00' GROUP BY kind ORDER BY kind;
