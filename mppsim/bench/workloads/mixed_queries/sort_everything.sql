SELECT id, place
FROM (SELECT id, row_number() OVER (ORDER BY bytes, happened DESC, id) AS place FROM events) AS ranked
WHERE place % 10000 = 1 ORDER BY place;
