-- Two redistributions in one pipeline.
SELECT count(*) AS n, sum(c.m) AS total
FROM moved a JOIN moved b ON a.k = b.id JOIN moved c ON b.k + a.m = c.id;

-- The second branch starts a build while the first still feeds the motion above both.
SELECT count(*) AS n FROM (
    SELECT id FROM moved WHERE m < 9
    UNION
    SELECT a.id + 1000000 FROM moved a JOIN moved b ON a.id = b.k
) u;

-- The coordinator stops its senders early, and the next branch still runs.
SELECT count(*) AS n FROM (
    (SELECT a.id FROM moved a JOIN moved b ON a.k = b.id LIMIT 5)
    UNION ALL
    (SELECT id FROM moved LIMIT 70000)
) u;

-- Rows go up to the coordinator and down again.
SELECT count(*) AS n, sum(b.m) AS total
FROM (SELECT id FROM moved ORDER BY id LIMIT 100000) a JOIN moved b ON a.id = b.k;

-- Every row goes to one segment.
SELECT max(r) AS last
FROM (SELECT row_number() OVER (PARTITION BY m * 0 ORDER BY id) AS r FROM moved) w;
