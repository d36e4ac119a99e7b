SELECT * FROM readings WHERE count3 > 2 ORDER BY level0 DESC, id LIMIT 1000;
