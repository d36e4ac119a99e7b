SELECT id, url, seconds FROM events ORDER BY seconds DESC, id LIMIT 100;
